#pragma once

#include <span>
#include <string>
#include <vector>

#include "ego/ops/loss.hpp"

// Online talking-to-me: for every frame, from the past alone, who is talking to whom.
namespace ego::ttm {

/// The speaking states, as labels and as positions among the four probabilities.
inline constexpr Index kBackground = 0, kSelf = 1, kToOthers = 2, kToMe = 3, kStates = 4;
/// A frame that is an input like any other, but is neither learned from nor scored.
inline constexpr Index kUnlabelled = kIgnored;

inline const std::vector<std::string>& state_names() {
  static const std::vector<std::string> names{"BG", "SELF", "TTO", "TTM"};
  return names;
}

/// The longest stretches of one label, in order.
inline std::vector<Range> runs_of(std::span<const Index> labels) {
  std::vector<Range> runs;
  for (Index i = 0; i < std::ssize(labels); ++i) {
    if (i == 0 || labels[i] != labels[i - 1]) runs.push_back({i, i});
    ++runs.back().end;
  }
  return runs;
}

}  // namespace ego::ttm
