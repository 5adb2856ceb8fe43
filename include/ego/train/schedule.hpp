#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ego/base/index.hpp"

// Factors of the learning rate at a step, counted from 0, for Optimizer::step(). They hold no state, so a
// resumed run needs none, and they combine by multiplying.
namespace ego::schedule {

/// Rises evenly to 1, which step `steps - 1` reaches.
inline double warmup(Index step, Index steps) {
  return step < steps ? static_cast<double>(step + 1) / static_cast<double>(steps) : 1;
}

/// Half a cosine, from 1 down to `floor` at step `steps`, where it stays.
inline double cosine(Index step, Index steps, double floor = 0) {
  const double done =
      std::clamp(static_cast<double>(step) / static_cast<double>(std::max<Index>(steps, 1)), 0.0, 1.0);
  return floor + (1 - floor) * (1 + std::cos(std::numbers::pi * done)) / 2;
}

/// Multiplied by `factor` after every `period` steps.
inline double stepped(Index step, Index period, double factor = 0.1) {
  const Index drops = step / std::max<Index>(period, 1);
  return std::pow(factor, static_cast<double>(drops));
}

}  // namespace ego::schedule
