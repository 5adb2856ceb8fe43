#pragma once

#include <algorithm>
#include <cmath>

#include "ego/ops/index.hpp"
#include "ego/ops/join.hpp"

// Padding and resizing, one axis at a time.
namespace ego {

enum class Padding { constant, replicate, reflect };

template <class T>
struct PadOptions {
  Padding mode = Padding::constant;
  T value = 0;
};

/// Adds entries before and after an axis. `reflect` mirrors without repeating the edge.
template <class T>
Tensor<T> pad(const Tensor<T>& x, Index axis, Index before, Index after, PadOptions<Scalar<T>> options = {}) {
  const Index size = x.shape()[checked_axis("pad", axis, x.shape())];
  const Index needed = options.mode == Padding::reflect     ? std::max(before, after) + 1
                       : options.mode == Padding::replicate ? 1
                                                            : 0;
  if (before < 0 || after < 0 || size < needed) {
    fail<ShapeError>("pad", "cannot pad axis ", axis, " of x ", x.shape(), " by ", before, " and ", after,
                     " in this mode");
  }
  const auto margin = [&](Index first, Index count) {
    if (options.mode == Padding::constant) {
      const Tensor<T> filler = empty<T>(x.shape().with(axis, count), x.order());
      raw::fill(filler, options.value);
      return filler;
    }
    const Tensor<Index> sources = generate<Index>({count}, [&](Index i) {
      const Index edge = std::clamp<Index>(first + i, 0, size - 1);
      return options.mode == Padding::reflect ? 2 * edge - first - i : edge;
    });
    return index_select(x, axis, sources);
  };
  return cat({margin(-before, before), x, margin(size, after)}, axis);
}

enum class Interpolation { nearest, linear };

/// Resizes the last axes to `size`, as PyTorch's interpolate does without align_corners or antialias.
template <class T>
Tensor<T> resize(Tensor<T> x, const Shape& size, Interpolation mode = Interpolation::linear) {
  for (Index axis = -1; axis >= -size.rank(); --axis) {
    const Index from = x.shape()[checked_axis("resize", axis, x.shape())], to = size[axis];
    if (from < 1 || to < 1) fail<ShapeError>("resize", "cannot resize x ", x.shape(), " to ", size);
    if (from == to) continue;
    const auto pick = [&](const auto& position) {
      return index_select(x, axis, generate<Index>({to}, position));
    };
    if (mode == Interpolation::nearest) {
      x = pick([&](Index i) { return i * from / to; });
      continue;
    }
    const auto source = [&](Index i) {
      return std::max(
          (static_cast<double>(i) + 0.5) * static_cast<double>(from) / static_cast<double>(to) - 0.5, 0.0);
    };
    Shape along{to};
    while (along.rank() < -axis) along.push_back(1);
    const Tensor<T> share = generate<T>(along, [&](Index i) { return source(i) - std::floor(source(i)); });
    x = pick(source) * (1 - share) +
        pick([&](Index i) { return std::min(static_cast<Index>(source(i)) + 1, from - 1); }) * share;
  }
  return x;
}

}  // namespace ego
