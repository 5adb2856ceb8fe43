#pragma once

#include "ego/train/ablator.hpp"
#include "ego/train/chart.hpp"
#include "ego/train/drawing.hpp"
#include "ego/train/loop.hpp"
#include "ego/train/metrics.hpp"
#include "ego/train/optimizer.hpp"
#include "ego/train/progress.hpp"
#include "ego/train/report.hpp"
#include "ego/train/schedule.hpp"
#include "ego/train/settings.hpp"
#include "ego/train/table.hpp"
