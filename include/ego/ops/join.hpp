#pragma once

#include <initializer_list>
#include <span>
#include <vector>

#include "ego/tensor/create.hpp"
#include "ego/tensor/views.hpp"

// Larger tensors from smaller ones. All keep their first input's stride order.
namespace ego {

/// Joins tensors along an axis; they agree on all others.
template <class T>
Tensor<T> cat(std::span<const Tensor<T>> parts, Index axis = 0) {
  if (parts.empty()) fail<ShapeError>("cat", "needs at least one tensor");
  const Shape& first = parts[0].shape();
  axis = checked_axis("cat", axis, first);
  pool::Vector<Index> ends;
  const Tensor<T>* largest = parts.data();
  bool differentiable = false;
  for (const Tensor<T>& part : parts) {
    if (part.rank() != first.rank() || part.shape().without(axis) != first.without(axis)) {
      fail<ShapeError>("cat", "shapes ", first, " and ", part.shape(), " may differ only in axis ", axis);
    }
    ends.push_back((ends.empty() ? 0 : ends.back()) + part.dim(axis));
    if (largest->dim(axis) <= 1 && part.dim(axis) > 1) largest = &part;  // a single entry shows no order
    differentiable = differentiable || needs_grad(part);
  }
  const Tensor<T> y = empty<T>(first.with(axis, ends.back()), largest->order());
  const OpScope scope("cat", {.bytes = 2 * y.bytes()});
  for (std::size_t i = 0; i < parts.size(); ++i) {
    raw::copy(slice(y, axis, ends[i] - parts[i].dim(axis), ends[i]), parts[i]);
  }
  if constexpr (std::is_floating_point_v<T>) {
    if (!differentiable) return y;
    record("cat", y, parts, [axis, ends = std::move(ends)](const Tensor<T>& dy, Grads<T>& grads) {
      for (Index i = 0; i < std::ssize(ends); ++i) {
        grads.add(i, slice(dy, axis, i == 0 ? 0 : ends[i - 1], ends[i]));
      }
    });
  }
  return y;
}

/// Joins tensors of one shape along a new axis.
template <class T>
Tensor<T> stack(std::span<const Tensor<T>> parts, Index axis = 0) {
  pool::Vector<Tensor<T>> raised;
  for (const Tensor<T>& part : parts) {
    if (part.shape() != parts[0].shape()) {
      fail<ShapeError>("stack", "shapes ", parts[0].shape(), " and ", part.shape(), " must be equal");
    }
    raised.push_back(unsqueeze(part, axis));
  }
  return cat<T>(raised, axis);
}

#define EGO_LIST_FORMS(op)                                                       \
  template <class T>                                                             \
  Tensor<T> op(std::initializer_list<Tensor<T>> parts, Index axis = 0) {         \
    return op(std::span(parts.begin(), parts.size()), axis);                     \
  }                                                                              \
  template <class T, class Allocator>                                            \
  Tensor<T> op(const std::vector<Tensor<T>, Allocator>& parts, Index axis = 0) { \
    return op(std::span(parts), axis);                                           \
  }
EGO_LIST_FORMS(cat)
EGO_LIST_FORMS(stack)
#undef EGO_LIST_FORMS

/// x tiled `counts[axis]` times along each axis.
template <class T>
Tensor<T> repeat(Tensor<T> x, const Dims& counts) {
  if (counts.rank() != x.rank()) {
    fail<ShapeError>("repeat", "counts ", counts, " must have an entry for each axis of x ", x.shape());
  }
  checked_numel("repeat", counts);
  for (Index axis = 0; axis < counts.rank(); ++axis) {
    if (counts[axis] == 1) continue;
    x = counts[axis] == 0 ? narrow(x, axis, 0, 0) : cat(pool::Vector<Tensor<T>>(counts[axis], x), axis);
  }
  return x;
}

}  // namespace ego
