#pragma once

#include <algorithm>
#include <limits>
#include <optional>
#include <vector>

#include "ego/tensor/sums.hpp"
#include "ego/tensor/tape.hpp"

// Other ways to see the same memory. All are differentiable and take any element type.
namespace ego {
namespace detail {

/// record(), for an op with one input that may also be of a type without gradients.
template <class T, class Backward>
Tensor<T> recorded(const char* op, Tensor<T> y, const Tensor<T>& x, Backward backward) {
  if constexpr (std::is_floating_point_v<T>) {
    if (needs_grad(x)) record(op, y, {x}, std::move(backward));
  }
  return y;
}

/// The strides that show the same elements, in row-major order, under `shape`, if there are any.
inline std::optional<Strides> reshaped_strides(const AnyTensor& x, const Shape& shape) {
  Strides strides = dense_strides(shape);
  if (x.numel() == 0) return strides;
  Index from = x.rank(), run = 1, stride = 1;  // `run` elements, `stride` apart, wait to be given an axis
  for (Index axis = shape.rank() - 1; axis >= 0; --axis) {
    while (run % shape[axis] != 0) {
      if (x.shape()[--from] == 1) continue;
      if (run == 1) stride = x.strides()[from];
      if (x.strides()[from] != run * stride) return std::nullopt;
      run *= x.shape()[from];
    }
    strides[axis] = stride;
    stride *= shape[axis];
    run /= shape[axis];
  }
  return strides;
}

/// Fills in a size of -1.
inline Shape resolved_shape(const Shape& from, const Shape& wanted) {
  const Index open = std::ranges::find(wanted, -1) - wanted.begin();
  Shape shape = wanted;
  if (open < shape.rank()) {
    const Index known = checked_numel("reshape", shape.without(open));
    if (known == 0) fail<ShapeError>("reshape", "the -1 in ", wanted, " could be any size");
    shape[open] = from.numel() / known;
  }
  if (checked_numel("reshape", shape) != from.numel()) {
    fail<ShapeError>("reshape", "x ", from, " does not fit ", wanted);
  }
  return shape;
}

}  // namespace detail

/// A copy in the same stride order.
template <class T>
Tensor<T> clone(const Tensor<T>& x) {
  const OpScope scope("copy", {.bytes = 2 * x.bytes()});
  return detail::recorded("copy", raw::clone(x, x.order()), x,
                          [](const auto& dy, auto& grads) { grads.add(0, dy); });
}

/// x itself if its axes lie in `order`, outermost first, with no gaps; else such a copy.
template <class T>
Tensor<T> contiguous(const Tensor<T>& x, const Dims& order) {
  if (same_layout(x.shape(), x.strides(), dense_strides(x.shape(), order))) return x;
  const OpScope scope("copy", {.bytes = 2 * x.bytes()});
  return detail::recorded("copy", raw::clone(x, order), x,
                          [](const auto& dy, auto& grads) { grads.add(0, dy); });
}

/// Row-major.
template <class T>
Tensor<T> contiguous(const Tensor<T>& x) {
  return contiguous(x, all_axes(x.rank()));
}

/// One size may be -1. Copies only if no strides give that shape.
template <class T>
Tensor<T> reshape(const Tensor<T>& x, const Shape& wanted) {
  const Shape shape = detail::resolved_shape(x.shape(), wanted);
  const std::optional<Strides> strides = detail::reshaped_strides(x, shape);
  if (!strides) return reshape(contiguous(x), shape);
  return detail::recorded(
      "reshape", x.view(shape, *strides), x,
      [before = x.shape()](const auto& dy, auto& grads) { grads.add(0, reshape(dy, before)); });
}

inline AnyTensor reshape(const AnyTensor& x, const Shape& wanted) {
  const Shape shape = detail::resolved_shape(x.shape(), wanted);
  return raw::contiguous(x).view(shape, dense_strides(shape));
}

/// Merges the axes from `first` to `last`, both included.
template <class T>
Tensor<T> flatten(const Tensor<T>& x, Index first = 0, Index last = -1) {
  const Shape& shape = x.shape();
  if (x.rank() == 0) return reshape(x, {1});
  const Index begin = checked_axis("flatten", first, shape), end = checked_axis("flatten", last, shape) + 1;
  if (begin >= end) fail<ShapeError>("flatten", "axis ", first, " comes after axis ", last, " in ", shape);
  return reshape(x,
                 shape.slice(0, begin) + Dims{shape.slice(begin, end).numel()} + shape.slice(end, x.rank()));
}

template <class T>
Tensor<T> unsqueeze(const Tensor<T>& x, Index axis) {
  return reshape(x, x.shape().inserted(checked_axis("unsqueeze", axis, x.shape(), x.rank() + 1), 1));
}

template <class T>
Tensor<T> squeeze(const Tensor<T>& x, Index axis) {
  axis = checked_axis("squeeze", axis, x.shape());
  if (x.dim(axis) != 1) fail<ShapeError>("squeeze", "axis ", axis, " of x ", x.shape(), " must have size 1");
  return reshape(x, x.shape().without(axis));
}

/// Axis i of the result is axis axes[i] of x.
template <class T>
Tensor<T> permute(const Tensor<T>& x, const Dims& axes) {
  Dims order;
  for (const Index axis : axes) order.push_back(checked_axis("permute", axis, x.shape()));
  const Dims all = all_axes(x.rank());
  if (!std::is_permutation(order.begin(), order.end(), all.begin(), all.end())) {
    fail<ShapeError>("permute", axes, " must name each axis of x ", x.shape(), " once");
  }
  return detail::recorded(
      "permute", x.view(x.shape().permuted(order), x.strides().permuted(order)), x,
      [order](const auto& dy, auto& grads) { grads.add(0, permute(dy, inverse_order(order))); });
}

template <class T>
Tensor<T> transpose(const Tensor<T>& x, Index a = -2, Index b = -1) {
  Dims order = all_axes(x.rank());
  std::swap(order[checked_axis("transpose", a, x.shape())], order[checked_axis("transpose", b, x.shape())]);
  return permute(x, order);
}

template <class T>
Tensor<T> movedim(const Tensor<T>& x, Index from, Index to) {
  from = checked_axis("movedim", from, x.shape());
  to = checked_axis("movedim", to, x.shape());
  return from == to ? x : permute(x, all_axes(x.rank()).without(from).inserted(to, from));
}

inline constexpr Index kEnd = std::numeric_limits<Index>::max();

/// Python's x[begin:end:step] along one axis: negative positions count from the end, and both are clamped.
template <class T>
Tensor<T> slice(const Tensor<T>& x, Index axis, Index begin, Index end = kEnd, Index step = 1) {
  axis = checked_axis("slice", axis, x.shape());
  if (step < 1) fail<ShapeError>("slice", "the step must be positive, not ", step);
  const Index size = x.dim(axis);
  const auto clamped = [size](Index i) { return std::clamp<Index>(i < 0 ? i + size : i, 0, size); };
  step = std::min(step, size + 1);
  const Index count = ceil_div(std::max<Index>(clamped(end) - clamped(begin), 0), step);
  const Tensor<T> y = x.view(x.shape().with(axis, count), x.strides().with(axis, x.stride(axis) * step),
                             clamped(begin) * x.stride(axis));
  return detail::recorded("slice", y, x, [=](const auto& dy, auto& grads) {
    if (count == size) return grads.add(0, dy);
    raw::add_to(slice(grads.buffer(0), axis, begin, end, step), dy);
  });
}

/// `length` entries from `start`. Unlike slice(), it throws if they are not all there.
template <class T>
Tensor<T> narrow(const Tensor<T>& x, Index axis, Index start, Index length) {
  const Index size = x.shape()[checked_axis("narrow", axis, x.shape())];
  const Index first = start < 0 ? start + size : start;
  if (first < 0 || length < 0 || length > size - first) {
    fail<ShapeError>("narrow", length, " entries from ", start, " do not fit axis ", axis, " of x ",
                     x.shape());
  }
  return slice(x, axis, first, first + length);
}

/// Entry `index` of an axis, which is dropped.
template <class T>
Tensor<T> select(const Tensor<T>& x, Index axis, Index index) {
  const Index size = x.shape()[checked_axis("select", axis, x.shape())];
  if (index < -size || index >= size) {
    fail<ShapeError>("select", "index ", index, " is outside axis ", axis, " of x ", x.shape());
  }
  return squeeze(narrow(x, axis, index, 1), axis);
}

/// Broadcasts x to `shape`.
template <class T>
Tensor<T> expand(const Tensor<T>& x, const Shape& shape) {
  checked_numel("expand", shape);
  return detail::recorded(
      "expand", x.view(shape, broadcast_strides("expand", x.shape(), x.strides(), shape)), x,
      [before = x.shape()](const auto& dy, auto& grads) { grads.add(0, raw::sum_to(dy, before)); });
}

/// Pieces of the given sizes, which add up to the axis.
template <class T>
std::vector<Tensor<T>> split(const Tensor<T>& x, const std::vector<Index>& sizes, Index axis = 0) {
  std::vector<Tensor<T>> pieces;
  Index start = 0;
  for (const Index size : sizes) {
    pieces.push_back(narrow(x, axis, start, size));
    start += size;
  }
  if (start != x.dim(axis)) {
    fail<ShapeError>("split", "sizes ", join(sizes), " do not add up to axis ", axis, " of x ", x.shape());
  }
  return pieces;
}

/// `count` pieces of the same size.
template <class T>
std::vector<Tensor<T>> chunk(const Tensor<T>& x, Index count, Index axis = 0) {
  if (count < 1 || x.dim(axis) % count != 0) {
    fail<ShapeError>("chunk", "axis ", axis, " of x ", x.shape(), " does not divide into ", count);
  }
  return split(x, std::vector<Index>(count, x.dim(axis) / count), axis);
}

}  // namespace ego
