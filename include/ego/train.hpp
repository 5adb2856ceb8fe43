#pragma once

#include "ego/train/optimizer.hpp"
#include "ego/train/schedule.hpp"
