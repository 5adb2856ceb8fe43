#pragma once

#include "ego/kernels/reduce.hpp"
#include "ego/tensor/raw.hpp"

namespace ego::raw {

/// Reduces x along every axis where `shape`, of the same rank, has size 1 and x has not; times `scale`.
/// The result keeps x's stride order.
template <class T>
Tensor<T> reduce(kernels::Reduction r, const Tensor<T>& x, const Shape& shape, Scalar<T> scale = 1) {
  using kernels::Reduction;
  const Dims order = x.order();
  const Shape wanted = shape.permuted(order);
  Shape left = x.shape().permuted(order);
  Tensor<T> y = dense(x, order);
  // One pass for each run of axes that lie side by side in memory, from the innermost on.
  do {
    Index last = left.rank();
    while (last > 0 && left[last - 1] == wanted[last - 1]) --last;
    Index first = last;
    while (first > 0 && wanted[first - 1] == 1) --first;
    const kernels::Fibers fibers{left.slice(0, first).numel(), left.slice(first, last).numel(),
                                 left.slice(last, left.rank()).numel()};
    for (Index axis = first; axis < last; ++axis) left[axis] = 1;
    const Tensor<T> source = std::exchange(y, empty<T>(left));
    kernels::reduce<T>(r, fibers, y.mutable_data(), source.data(), left == wanted ? scale : 1);
    if (r != Reduction::max && r != Reduction::min) r = Reduction::sum;
  } while (left != wanted);
  return y.view(shape, dense_strides(shape, order));
}

/// Undoes a broadcast from `shape`, as its gradient must.
template <class T>
Tensor<T> sum_to(const Tensor<T>& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  Shape kept = shape;
  while (kept.rank() < x.rank()) kept = kept.inserted(0, 1);
  const Tensor<T> y = reduce(kernels::Reduction::sum, x, kept);
  return y.view(shape, y.strides().slice(x.rank() - shape.rank(), x.rank()));
}

}  // namespace ego::raw
