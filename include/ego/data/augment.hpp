#pragma once

#include <algorithm>
#include <cstdint>

#include "ego/tensor/create.hpp"

namespace ego {

/// Moves each clip of `clips` [batch, ..., height, width] by up to `reach` pixels along both axes. The edge
/// fills the gap.
inline Tensor<std::uint8_t> shifted_at_random(const Tensor<std::uint8_t>& clips, Index reach,
                                              Rng& rng = default_rng()) {
  if (clips.rank() < 3 || reach < 0)
    fail<ShapeError>("shifted_at_random", "cannot move clips ", clips.shape(), " by ", reach);
  const Tensor<std::uint8_t> x = raw::contiguous(clips), y = empty<std::uint8_t>(clips.shape());
  if (x.numel() == 0) return y;
  const Index height = x.dim(-2), width = x.dim(-1), size = x.numel() / x.dim(0);
  const Tensor<Index> moves = randint(-reach, reach + 1, {x.dim(0), 2}, rng);
  parallel_for(x.dim(0), size / 4, [&, out = y.mutable_data()](Range some) {
    for (Index clip = some.begin; clip < some.end; ++clip) {
      const Index down = moves.at({clip, 0}), right = std::clamp(moves.at({clip, 1}), -width, width);
      for (Index plane = clip * size; plane < (clip + 1) * size; plane += height * width) {
        for (Index row = 0; row < height; ++row) {
          const std::uint8_t* from = x.data() + plane + std::clamp<Index>(row - down, 0, height - 1) * width;
          std::uint8_t* to = std::fill_n(out + plane + row * width, std::max<Index>(right, 0), from[0]);
          to = std::copy_n(from + std::max<Index>(-right, 0), width - std::abs(right), to);
          std::fill_n(to, std::max<Index>(-right, 0), from[width - 1]);
        }
      }
    }
  });
  return y;
}

}  // namespace ego
