#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "ego/ops/index.hpp"

// Ops that depend on the order of values along an axis. NaN ranks above every number, and of equal values
// the first comes first.
namespace ego {
namespace detail {

/// Maps each run along an axis to one of `length` values of type Out: work(out, in).
template <class Out, class T, class Work>
Tensor<Out> map_runs(const char* op, const Tensor<T>& x, Index axis, Index length, const Work& work) {
  const OpScope scope(op, {.bytes = x.bytes()});
  const Tensor<T> runs = raw::contiguous(movedim(x.detach(), checked_axis(op, axis, x.shape()), -1));
  const Tensor<Out> y = empty<Out>(runs.shape().with(-1, length));
  Out* out = y.mutable_data();
  const Index size = runs.dim(-1);
  parallel_for(length > 0 ? y.numel() / length : 0, 8 * size, [&](Range rows) {
    for (Index i = rows.begin; i < rows.end; ++i) {
      work(std::span(out + i * length, length), std::span(runs.data() + i * size, size));
    }
  });
  return movedim(y, -1, axis);
}

template <class T>
bool ranks_below(T a, T b) {
  return a < b || (std::isnan(b) && !std::isnan(a));
}

/// The positions of the best values, best first.
template <bool Largest, class T>
void rank_run(std::span<Index> best, std::span<const T> in) {
  const auto beats = [](T a, T b) { return Largest ? ranks_below(b, a) : ranks_below(a, b); };
  constexpr Index kFew = 32;
  const Index k = std::ssize(best), size = std::ssize(in);
  if (k > kFew) {
    pool::Vector<Index> order(size);
    std::iota(order.begin(), order.end(), 0);
    const auto better = [&](Index a, Index b) {
      return beats(in[a], in[b]) || (a < b && !beats(in[b], in[a]));
    };
    std::nth_element(order.begin(), order.begin() + k, order.end(), better);
    std::sort(order.begin(), order.begin() + k, better);
    std::copy_n(order.begin(), k, best.begin());
    return;
  }
  std::array<T, kFew> kept;  // in order, as `best` is
  for (Index i = 0; i < size; ++i) {
    if (i >= k) {
      const T worst = kept[k - 1];
      while (i < size && (Largest ? in[i] <= worst : in[i] >= worst)) ++i;  // most are no better
      if (i == size || !beats(in[i], worst)) continue;
    }
    Index at = std::min(i, k - 1);
    for (; at > 0 && beats(in[i], kept[at - 1]); --at) kept[at] = kept[at - 1], best[at] = best[at - 1];
    kept[at] = in[i], best[at] = i;
  }
}

template <class T>
Tensor<Index> arg_extreme(const char* op, const Tensor<T>& x, Index axis, bool largest) {
  if (x.shape()[checked_axis(op, axis, x.shape())] == 0) {
    fail<ShapeError>(op, "x ", x.shape(), " is empty along axis ", axis);
  }
  const auto find = [largest](std::span<Index> out, std::span<const T> in) {
    T best = in[0];
    out[0] = 0;
    for (Index i = 1; i < std::ssize(in) && !std::isnan(best); ++i) {
      if (!(largest ? in[i] <= best : in[i] >= best)) best = in[i], out[0] = i;
    }
  };
  return squeeze(map_runs<Index>(op, x, axis, 1, find), axis);
}

}  // namespace detail

/// The axis is dropped.
template <class T>
Tensor<Index> argmax(const Tensor<T>& x, Index axis = -1) {
  return detail::arg_extreme("argmax", x, axis, true);
}

template <class T>
Tensor<Index> argmin(const Tensor<T>& x, Index axis = -1) {
  return detail::arg_extreme("argmin", x, axis, false);
}

template <class T>
struct Ranked {
  Tensor<T> values;  // differentiable
  Tensor<Index> indices;
};

/// The k largest, or smallest, values along an axis, best first.
template <class T>
Ranked<T> topk(const Tensor<T>& x, Index k, Index axis = -1, bool largest = true) {
  if (k < 0 || k > x.shape()[checked_axis("topk", axis, x.shape())]) {
    fail<ShapeError>("topk", "axis ", axis, " of x ", x.shape(), " does not have ", k, " entries");
  }
  const auto rank = largest ? detail::rank_run<true, T> : detail::rank_run<false, T>;
  const Tensor<Index> indices = detail::map_runs<Index>("topk", x, axis, k, rank);
  return {gather(x, axis, indices), indices};
}

template <class T>
Ranked<T> sort(const Tensor<T>& x, Index axis = -1, bool descending = false) {
  return topk(x, x.shape()[checked_axis("sort", axis, x.shape())], axis, descending);
}

/// Running sums along an axis, from its start or its end.
template <class T>
Tensor<T> cumsum(const Tensor<T>& x, Index axis = -1, bool from_end = false) {
  const Index size = x.shape()[checked_axis("cumsum", axis, x.shape())];
  const auto add_up = [=](std::span<T> out, std::span<const T> in) {
    std::conditional_t<std::is_floating_point_v<T>, double, T> total = 0;
    for (Index step = 0, i = from_end ? size - 1 : 0; step < size; ++step, i += from_end ? -1 : 1) {
      out[i] = static_cast<T>(total += in[i]);
    }
  };
  const Tensor<T> y = detail::map_runs<T>("cumsum", x, axis, size, add_up);
  return detail::recorded("cumsum", y, x,
                          [=](const auto& dy, auto& grads) { grads.add(0, cumsum(dy, axis, !from_end)); });
}

}  // namespace ego
