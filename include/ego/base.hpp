#pragma once

#include "ego/base/cpu_quota.hpp"
#include "ego/base/error.hpp"
#include "ego/base/floats.hpp"
#include "ego/base/index.hpp"
#include "ego/base/parallel.hpp"
#include "ego/base/pool.hpp"
#include "ego/base/profile.hpp"
#include "ego/base/random.hpp"
