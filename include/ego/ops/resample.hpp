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

namespace detail {

/// Linear resampling along one axis: each entry is a blend of two neighbours.
template <class T>
class Blend {
 public:
  Blend(Index from, Index to) : from_(from) {
    for (Index i = 0; i < to; ++i) {
      const double at = std::max(
          (static_cast<double>(i) + 0.5) * static_cast<double>(from) / static_cast<double>(to) - 0.5, 0.0);
      const auto first = static_cast<Index>(at);
      taps_.push_back({first, std::min(first + 1, from - 1), static_cast<T>(at - std::floor(at))});
    }
  }

  Tensor<T> forward(const Tensor<T>& x, Index axis) const {
    const Tensor<T> in = raw::dense(x, x.order()),
                    y = empty<T>(x.shape().with(axis, std::ssize(taps_)), x.order());
    each(y.shape(), x.order(), axis, nullptr,
         [from = in.data(), to = y.mutable_data()](Index out, Index a, Index b, T share, Index n) {
           in_lanes(n, to + out, [&](Index j, T) { return (1 - share) * from[a + j] + share * from[b + j]; });
         });
    return y;
  }

  Tensor<T> backward(const Tensor<T>& dy, Index axis) const {
    const Tensor<T> g = raw::dense(dy, dy.order()), dx = empty<T>(dy.shape().with(axis, from_), dy.order());
    each(dy.shape(), dy.order(), axis, dx.mutable_data(),
         [from = g.data(), to = dx.mutable_data()](Index out, Index a, Index b, T share, Index n) {
           in_lanes(n, to + a, [&](Index j, T sum) { return sum + (1 - share) * from[out + j]; });
           in_lanes(n, to + b, [&](Index j, T sum) { return sum + share * from[out + j]; });
         });
    return dx;
  }

 private:
  struct Tap {
    Index first, second;
    T share;  // of the second
  };

  /// to[j] = f(j, to[j]), in runs of a constant length, which compilers vectorise.
  template <class F>
  static void in_lanes(Index n, T* __restrict to, const F& f) {
    Index j = 0;
    for (; j + 8 <= n; j += 8) {
      for (Index lane = 0; lane < 8; ++lane) to[j + lane] = f(j + lane, to[j + lane]);
    }
    for (; j < n; ++j) to[j] = f(j, to[j]);
  }

  /// Calls visit(offset in the dense result, those of its two sources, share, length) for each run. Each
  /// block of the sources in `cleared` is first set to zero, which leaves it in the cache.
  template <class Visit>
  void each(const Shape& result, const Dims& order, Index axis, T* cleared, const Visit& visit) const {
    if (result.numel() == 0) return;
    const Index inner = dense_strides(result, order)[axis], count = std::ssize(taps_);
    parallel_for(
        result.numel() / (count * inner), 2 * count * (inner + 2), [&] [[gnu::flatten]] (Range blocks) {
          for (Index block = blocks.begin, out = block * count * inner; block < blocks.end; ++block) {
            const Index base = block * from_ * inner;
            if (cleared != nullptr) std::fill_n(cleared + base, from_ * inner, T{0});
            for (const Tap& tap : taps_) {
              inner == 1 ? visit(out, base + tap.first, base + tap.second, tap.share, 1)
                         : visit(out, base + tap.first * inner, base + tap.second * inner, tap.share, inner);
              out += inner;
            }
          }
        });
  }

  Index from_;
  pool::Vector<Tap> taps_;
};

}  // namespace detail

/// Resizes the last axes to `size`, as PyTorch's interpolate does without align_corners or antialias.
template <std::floating_point T>
Tensor<T> resize(Tensor<T> x, const Shape& size, Interpolation mode = Interpolation::linear) {
  for (Index axis = -size.rank(); axis < 0; ++axis) {
    const Index from = x.shape()[checked_axis("resize", axis, x.shape())], to = size[axis];
    if (from < 1 || to < 1) fail<ShapeError>("resize", "cannot resize x ", x.shape(), " to ", size);
    if (from == to) continue;
    if (mode == Interpolation::nearest || from == 1) {
      x = index_select(x, axis, generate<Index>({to}, [&](Index i) { return i * from / to; }));
      continue;
    }
    const OpScope scope("resize", {.bytes = x.bytes() / from * (from + to)});
    const detail::Blend<T> blend(from, to);
    x = detail::recorded(
        "resize", blend.forward(x, axis), x,
        [blend, axis](const Tensor<T>& dy, Grads<T>& grads) { grads.add(0, blend.backward(dy, axis)); });
  }
  return x;
}

}  // namespace ego
