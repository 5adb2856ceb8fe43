#pragma once

#include "ego/kernels/softmax.hpp"
#include "ego/tensor/views.hpp"

namespace ego {
namespace raw {

/// Calls work(extent, offset) on shares of the rows of a contiguous tensor, whose last axis is the row.
template <class Work>
void for_rows(const AnyTensor& x, const Work& work) {
  const Index cols = x.dim(-1);
  parallel_for(cols > 0 ? x.numel() / cols : 0, 4 * cols + 32,
               [&](Range rows) { work(kernels::Extent{rows.size(), cols}, rows.begin * cols); });
}

/// Along the last axis.
template <class T>
Tensor<T> softmax(kernels::Softmax kind, const Tensor<T>& x) {
  const Tensor<T> rows = raw::contiguous(x), y = empty<T>(x.shape());
  for_rows(y, [&, out = y.mutable_data()](kernels::Extent e, Index at) {
    kernels::softmaxes<T>().forward(kind, e, out + at, rows.data() + at);
  });
  return y;
}

/// dx = scale * y * (dy - sum(dy * y)), so only the result y is needed.
template <class T>
Tensor<T> softmax_backward(kernels::Softmax kind, const Tensor<T>& dy, const Tensor<T>& y) {
  const Tensor<T> dx = dy.is_contiguous() ? recycled(dy) : empty<T>(dy.shape()), rows = raw::contiguous(dy);
  for_rows(dx, [&, out = dx.mutable_data()](kernels::Extent e, Index at) {
    kernels::softmaxes<T>().backward(kind, e, out + at, rows.data() + at, y.data() + at);
  });
  return dx;
}

}  // namespace raw

namespace detail {

template <class T>
Tensor<T> softmax(const char* op, kernels::Softmax kind, const Tensor<T>& x, Index axis) {
  const Tensor<T> rows = movedim(x, checked_axis(op, axis, x.shape()), -1);
  const OpScope scope(op, {.bytes = 2 * x.bytes()});
  const Tensor<T> y = raw::softmax(kind, rows);
  if (needs_grad(rows)) {
    record(op, y, {rows}, [kind, out = Saved(y)](const Tensor<T>& dy, Grads<T>& grads) {
      grads.add(0, raw::softmax_backward(kind, dy, out.get()));
    });
  }
  return movedim(y, -1, axis);
}

}  // namespace detail

template <std::floating_point T>
Tensor<T> softmax(const Tensor<T>& x, Index axis = -1) {
  return detail::softmax("softmax", {}, x, axis);
}

template <std::floating_point T>
Tensor<T> log_softmax(const Tensor<T>& x, Index axis = -1) {
  return detail::softmax("log_softmax", {.log = true}, x, axis);
}

}  // namespace ego
