#pragma once

#include "ego/kernels/gemm.hpp"
#include "ego/ops/unary.hpp"
#include "ego/tensor/views.hpp"

namespace ego {

/// What a linear layer or a convolution does to its product in the same pass: act(product + bias + add).
template <class T>
struct Fused {
  Tensor<T> bias{};  // [outputs]
  Activation act = Activation::identity;
  Tensor<T> add{};  // broadcast to the result
};

namespace detail {

/// Throws unless `values` is undefined or has one value for each of `count` channels.
inline void check_per_channel(const char* op, const char* role, const AnyTensor& values, Index count) {
  if (values.defined() && values.shape() != Shape{count}) {
    fail<ShapeError>(op, role, " ", values.shape(), " must have shape [", count, "]");
  }
}

/// The result of a fused op, and the kernel's view of its epilogue. The result is dense, and its last
/// axis in `order` has the outputs.
template <class T>
class FusedResult {
 public:
  FusedResult(const char* op, const Shape& shape, const Dims& order, const Fused<T>& fused, bool records)
      : y(empty<T>(shape, order)), order_(order), act_(fused.act), bias_(raw::contiguous(fused.bias)) {
    const Index width = shape[order[-1]];
    check_per_channel(op, "bias", fused.bias, width);
    if (fused.add.defined()) {
      add_shape_ = fused.add.shape();
      add_ = raw::dense(fused.add.view(shape, broadcast_strides(op, add_shape_, fused.add.strides(), shape)),
                        order);
    }
    if (records && !derived_from_output(act_)) before_act_ = empty<T>(shape, order);
    epilogue = {raw::data_or_null(bias_),
                {raw::data_or_null(add_), width},
                act_,
                {raw::mutable_data_or_null(before_act_), width}};
  }

  /// The first step of the op's backward. It takes dy, gives the gradients of the bias and of `add`,
  /// which are inputs 2 and 3, and returns that of the product, laid out like the result.
  auto backward() const {
    const Tensor<T>& needed = before_act_.defined() ? before_act_ : y;
    const Saved<T> saved(act_ == Activation::identity ? Tensor<T>() : needed);
    return [saved, act = act_, order = order_, add_shape = add_shape_](const Tensor<T>& dy, Grads<T>& grads) {
      const Tensor<T> dz =
          raw::dense(act == Activation::identity ? dy : unary_backward(act, dy, saved.get()), order);
      if (grads.wanted(2)) {
        const Index width = dz.shape()[order[-1]];
        Tensor<T> dbias = empty<T>({width});
        kernels::reduce<T>(kernels::Reduction::sum, {1, dz.shape().without(order[-1]).numel(), width},
                           dbias.mutable_data(), dz.data());
        grads.add(2, std::move(dbias));
      }
      if (grads.wanted(3)) grads.add(3, raw::sum_to(dz, add_shape));
      return dz;
    };
  }

  Tensor<T> y;
  kernels::Epilogue<T> epilogue;

 private:
  Dims order_;
  Activation act_;
  Tensor<T> bias_, add_, before_act_;
  Shape add_shape_;
};

}  // namespace detail
}  // namespace ego
