#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "ego/ops/reduce.hpp"

namespace ego::front {

/// Attention weights [heads, tokens, frames] -> the frame at which each token starts. It is the path through
/// all tokens and frames, in order, that gathers the most attention: dynamic time warping.
inline std::vector<Index> token_starts(const Tensor<float>& weights) {
  const Index tokens = weights.dim(1), frames = weights.dim(2);
  const Tensor<float> centred = weights - mean(weights, 1, true),
                      scores = contiguous(centred * rsqrt(mean(square(centred), 1, true) + 1e-20F));
  std::vector<float> gain(tokens * frames);  // a median over 7 frames, summed over the heads
  for (Index i = 0; i < scores.numel(); ++i) {
    std::array<float, 7> near{};
    for (Index j = 0, frame = i % frames; j < 7; ++j)
      near[j] = scores.data()[i - frame + std::clamp<Index>(frame + j - 3, 0, frames - 1)];
    std::ranges::nth_element(near, near.begin() + 3);
    gain[i % (tokens * frames)] += near[3];
  }

  using Cell = std::array<Index, 2>;
  const auto total = [&](Cell at) { return at[0] < 0 || at[1] < 0 ? -1e30F : gain[at[0] * frames + at[1]]; };
  const auto before = [&](Index token, Index frame) {
    return std::ranges::max({Cell{token, frame - 1}, Cell{token - 1, frame - 1}, Cell{token - 1, frame}}, {},
                            total);
  };
  for (Index i = 1; i < tokens * frames; ++i) gain[i] += total(before(i / frames, i % frames));
  std::vector<Index> starts(tokens);
  for (Cell at{tokens - 1, frames - 1}; at[0] > 0 && at[1] >= 0; at = before(at[0], at[1]))
    starts[at[0]] = at[1];
  return starts;
}

}  // namespace ego::front
