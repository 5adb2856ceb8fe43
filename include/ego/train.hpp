#pragma once

#include "ego/train/loop.hpp"
#include "ego/train/optimizer.hpp"
#include "ego/train/progress.hpp"
#include "ego/train/report.hpp"
#include "ego/train/schedule.hpp"
#include "ego/train/settings.hpp"
#include "ego/train/table.hpp"
