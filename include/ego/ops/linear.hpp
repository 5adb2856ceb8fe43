#pragma once

#include "ego/ops/fused.hpp"
#include "ego/tensor/weight.hpp"

namespace ego {
namespace detail {

/// x as [rows, cols] by its own strides, or as a copy where they do not allow it. Outside the tape.
template <class T>
Tensor<T> as_rows(const Tensor<T>& x, Index rows, Index cols) {
  const std::optional<Strides> strides = reshaped_strides(x, {rows, cols});
  return strides ? x.view({rows, cols}, *strides) : raw::contiguous(x).view({rows, cols}, {cols, 1});
}

/// The last two axes.
template <class T>
kernels::Matrix<const T> matrix_of(const Tensor<T>& x) {
  return {x.data(), x.strides()[-2], x.strides()[-1]};
}

/// The right side of a product, as the GEMM reads it.
template <class T>
Tensor<T> packed_matrix(kernels::Extent extent, kernels::In<T> b) {
  Tensor<T> packed = empty<T>({kernels::packed_size<T>(extent)});
  kernels::pack_b<T>(extent, packed.mutable_data(), b);
  return packed;
}

/// For a product of so many rows. One that `records` a gradient stays float.
template <class T>
Packed<T> packed_for_linear(const Weight<T>& weight, Index rows, bool records) {
  const Index outputs = weight.dim(0), inputs = weight.dim(1);
  if (Packed<T> narrow = records ? Packed<T>() : weight.narrow_copy(rows, inputs); narrow.format)
    return narrow;
  return {weight.packed(0, [&] {
    return packed_matrix<T>({inputs, outputs},
                            matrix_of(as_rows(weight.values(), outputs, inputs)).transposed());
  })};
}

/// linear(), also for the [outputs, inputs, 1, 1] weight and folded norm of a pointwise convolution.
template <class T>
Tensor<T> affine(const char* op, const Tensor<T>& x, const Weight<T>& weight, const Fused<T>& fused,
                 const T* scale = nullptr) {
  weight.observe(x);
  const Index outputs = weight.dim(0), inputs = weight.dim(1);
  const Index rows = x.shape().slice(0, x.rank() - 1).numel();
  const bool records = needs_grad(x, weight.values(), fused.bias, fused.add);
  FusedResult<T> result(op, x.shape().with(-1, outputs), all_axes(x.rank()), fused, records);
  const Packed<T> packed = weight.learning() ? Packed<T>() : packed_for_linear(weight, rows, records);
  const OpScope scope(op,
                      {rows * inputs * outputs,
                       x.bytes() + packed.bytes_of(weight.values()) + fused.add.bytes() + result.y.bytes(),
                       packed.integer()});

  const Tensor<T> a = as_rows(x, rows, inputs);
  const Tensor<T> values = as_rows(weight.values(), outputs, inputs);
  result.epilogue.scale = scale;
  const kernels::Matrix<T> c{result.y.mutable_data(), outputs};
  kernels::gemm<T>({rows, outputs, inputs, matrix_of(a), matrix_of(values).transposed(), c, result.epilogue,
                    raw::data_or_null(packed.data), packed.narrow()});
  if (!records) return result.y;

  const Saved<T> input = saved_for(weight.values(), a), saved_weight = saved_for(x, weight.values());
  const Shape x_shape = x.shape(), weight_shape = weight.shape();
  const bool by_columns = values.stride(0) < values.stride(1);  // as a pointwise convolution's weight lies
  auto backward = [=, start = result.backward()](const Tensor<T>& dy, Grads<T>& grads) {
    const Tensor<T> dz = start(dy, grads);
    const kernels::Matrix<const T> dz_rows{dz.data(), outputs};
    if (grads.wanted(0)) {  // dx = dz w, on top of what x has from elsewhere
      const Tensor<T> w = as_rows(saved_weight.get(), outputs, inputs);
      const Tensor<T> pending = raw::contiguous(grads.take(0));
      Tensor<T> dx = pending.defined() ? raw::recycled(pending) : empty<T>(x_shape);
      const kernels::Epilogue<T> on_top{.add = {raw::data_or_null(pending), inputs}};
      kernels::gemm<T>({rows, inputs, outputs, dz_rows, matrix_of(w), {dx.mutable_data(), inputs}, on_top});
      grads.add(0, std::move(dx));
    }
    if (grads.wanted(1)) {  // dw = dz' x, laid out like w
      Tensor<T> dweight =
          empty<T>(weight_shape, by_columns ? all_axes(weight_shape.rank()).without(0) + Dims{0}
                                            : all_axes(weight_shape.rank()));
      const kernels::Matrix<const T> x_rows = matrix_of(input.get());
      T* dw = dweight.mutable_data();
      kernels::gemm(
          by_columns ? kernels::Gemm<T>{inputs, outputs, rows, x_rows.transposed(), dz_rows, {dw, outputs}}
                     : kernels::Gemm<T>{outputs, inputs, rows, dz_rows.transposed(), x_rows, {dw, inputs}});
      grads.add(1, std::move(dweight));
    }
  };
  record(op, result.y, {x, weight.values(), fused.bias, fused.add}, std::move(backward));
  return result.y;
}

/// a [..., m, k] times b [..., k, n], whose leading axes broadcast.
template <class T>
Tensor<T> batched_product(const Tensor<T>& a, const Tensor<T>& b) {
  const Shape a_batch = a.shape().slice(0, a.rank() - 2), b_batch = b.shape().slice(0, b.rank() - 2);
  for (Index axis = -1; axis >= -std::min(a_batch.rank(), b_batch.rank()); --axis) {
    if (a_batch[axis] == b_batch[axis] || a_batch[axis] == 1 || b_batch[axis] == 1) continue;
    fail<ShapeError>("matmul", "the leading axes of a ", a.shape(), " and b ", b.shape(), " must broadcast");
  }
  const Shape batch = broadcast_shapes("matmul", a_batch, b_batch);
  const Index m = a.dim(-2), k = a.dim(-1), n = b.dim(-1);
  const Tensor<T> y = empty<T>(batch + Dims{m, n});
  const OpScope scope("matmul", {y.numel() * k, a.bytes() + b.bytes() + y.bytes()});
  const auto item = [&](const Tensor<T>& x, Index i) {
    kernels::Matrix<const T> matrix = matrix_of(x);
    for (Index axis = -1; axis >= 2 - x.rank(); i /= batch[axis--]) {
      if (x.shape()[axis - 2] > 1) matrix.data += i % batch[axis] * x.strides()[axis - 2];
    }
    return matrix;
  };
  T* out = y.mutable_data();
  // A few large products each use all threads; many small ones take a thread each.
  const Index cost = batch.numel() >= 4 * Index{thread_count()} ? kernels::gemm_cost(m * n * k) + 256 : 0;
  parallel_for(batch.numel(), cost, [&](Range items) {
    for (Index i = items.begin; i < items.end; ++i) {
      kernels::gemm<T>({m, n, k, item(a, i), item(b, i), {out + i * m * n, n}});
    }
  });
  if (needs_grad(a, b)) {
    const Saved<T> left = saved_for(b, a), right = saved_for(a, b);
    const std::array shapes{a.shape(), b.shape()};
    record("matmul", y, {a, b}, [left, right, shapes](const Tensor<T>& dy, Grads<T>& grads) {
      if (grads.wanted(0)) grads.add(0, raw::sum_to(batched_product(dy, transpose(right.get())), shapes[0]));
      if (grads.wanted(1)) grads.add(1, raw::sum_to(batched_product(transpose(left.get()), dy), shapes[1]));
    });
  }
  return y;
}

}  // namespace detail

/// x [..., inputs] and weight [outputs, inputs] -> [..., outputs].
template <std::floating_point T>
Tensor<T> linear(const Tensor<T>& x, const WeightOf<T>& weight, const Fused<Scalar<T>>& fused = {}) {
  if (weight.rank() != 2) fail<ShapeError>("linear", "weight ", weight.shape(), " must have two axes");
  if (x.rank() == 0 || x.dim(-1) != weight.dim(1)) {
    fail<ShapeError>("linear", "the last axis of x ", x.shape(), " must equal axis 1 of weight ",
                     weight.shape());
  }
  return detail::affine("linear", x, weight, fused);
}

/// NumPy's matmul: leading axes broadcast, and a vector counts as a row on the left or a column on the right.
template <std::floating_point T>
Tensor<T> matmul(const Tensor<T>& a, const Tensor<T>& b) {
  if (a.rank() == 0 || b.rank() == 0 || a.dim(-1) != b.dim(b.rank() == 1 ? 0 : -2)) {
    fail<ShapeError>("matmul", "the columns of a ", a.shape(), " must equal the rows of b ", b.shape());
  }
  if (b.rank() == 1) return squeeze(matmul(a, unsqueeze(b, 1)), -1);
  if (a.rank() == 1) return squeeze(matmul(unsqueeze(a, 0), b), -2);
  if (b.rank() > 2 || a.rank() == 2) return detail::batched_product(a, b);
  return reshape(detail::batched_product(flatten(a, 0, -2), b), a.shape().with(-1, b.dim(1)));
}

}  // namespace ego
