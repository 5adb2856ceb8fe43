#pragma once

#include <algorithm>
#include <cstdint>

#include "ego/tensor/create.hpp"
#include "ego/tensor/views.hpp"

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

/// Cuts up to `share` off the width and height of each clip of `clips` [batch, ..., height, width], stretches
/// the rest back, and with chance `mirror` swaps left and right.
inline Tensor<std::uint8_t> cropped_at_random(const Tensor<std::uint8_t>& clips, double share, double mirror,
                                              Rng& rng = default_rng()) {
  if (clips.rank() < 3 || !(share >= 0 && share < 1))
    fail<ShapeError>("cropped_at_random", "cannot cut ", share, " off clips ", clips.shape());
  const Tensor<std::uint8_t> x = raw::contiguous(clips), y = empty<std::uint8_t>(clips.shape());
  if (x.numel() == 0) return y;
  const Index height = x.dim(-2), width = x.dim(-1), size = x.numel() / x.dim(0);
  const Rng all(rng.bits());
  parallel_for(x.dim(0), size, [&, out = y.mutable_data()](Range some) {
    for (Index clip = some.begin; clip < some.end; ++clip) {
      Rng own = all.fork(clip);
      const double kept = 1 - own.uniform(0, share);
      const auto sources = [&](Index count) {  // the nearest pixels
        pool::Vector<Index> at;
        const double first = own.uniform(0, 1 - kept) * static_cast<double>(count);
        for (Index i = 0; i < count; ++i)
          at.push_back(
              std::min(static_cast<Index>(first + (static_cast<double>(i) + 0.5) * kept), count - 1));
        return at;
      };
      pool::Vector<Index> rows = sources(height), cols = sources(width);
      if (own.uniform() < mirror) std::ranges::reverse(cols);
      std::uint8_t* to = out + clip * size;
      for (const std::uint8_t *plane = x.data() + clip * size, *end = plane + size; plane != end;
           plane += height * width) {
        for (const Index row : rows)
          to = std::ranges::transform(cols, to, [from = plane + row * width](Index col) {
                 return from[col];
               }).out;
      }
    }
  });
  return y;
}

/// Silences a stretch of up to `share` of each sound of `sounds` [batch, samples, channels].
inline Tensor<float> masked_at_random(const Tensor<float>& sounds, double share, Rng& rng = default_rng()) {
  const Tensor<float> y = clone(sounds);
  for (Index i = 0; i < y.dim(0); ++i) {
    const auto count =
        static_cast<Index>(rng.uniform(0, std::clamp(share, 0.0, 1.0)) * static_cast<double>(y.dim(1)));
    raw::fill(narrow(select(y, 0, i), 0, rng.below(y.dim(1) - count + 1), count), 0);
  }
  return y;
}

}  // namespace ego
