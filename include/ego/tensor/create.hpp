#pragma once

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <span>
#include <vector>

#include "ego/base/random.hpp"
#include "ego/tensor/tape.hpp"

// Ways in and out of tensors.
namespace ego {

template <class T = float>
Tensor<T> full(const Shape& shape, Scalar<T> value) {
  Tensor<T> y = empty<T>(shape);
  raw::fill(y, value);
  return y;
}

template <class T = float>
Tensor<T> zeros(const Shape& shape) {
  return full<T>(shape, 0);
}

template <class T = float>
Tensor<T> ones(const Shape& shape) {
  return full<T>(shape, 1);
}

template <class T>
Tensor<T> full_like(const Tensor<T>& x, Scalar<T> value) {
  Tensor<T> y = empty_like(x);
  raw::fill(y, value);
  return y;
}

template <class T>
Tensor<T> zeros_like(const Tensor<T>& x) {
  return full_like(x, 0);
}

template <class T>
Tensor<T> ones_like(const Tensor<T>& x) {
  return full_like(x, 1);
}

/// Element i, in row-major order, is make(i).
template <class T = float, class Make>
Tensor<T> generate(const Shape& shape, const Make& make) {
  Tensor<T> y = empty<T>(shape);
  T* values = y.mutable_data();
  for (Index i = 0, n = y.numel(); i < n; ++i) values[i] = static_cast<T>(make(i));
  return y;
}

/// A copy of `values`, in row-major order.
template <class T = float>
Tensor<T> tensor(const Shape& shape, std::type_identity_t<std::span<const T>> values) {
  if (std::ssize(values) != checked_numel("tensor", shape)) {
    fail<ShapeError>("tensor", values.size(), " values do not fill shape ", shape);
  }
  return generate<T>(shape, [&](Index i) { return values[i]; });
}

template <class T = float>
Tensor<T> tensor(const Shape& shape, std::initializer_list<Scalar<T>> values) {
  return tensor<T>(shape, std::span(values.begin(), values.size()));
}

/// The caller's memory as a tensor, with no copy. It must outlive the tensor and every view of it.
template <class T>
Tensor<T> borrow(T* data, const Shape& shape, const Strides& strides) {
  return AnyTensor::borrow(kDTypeOf<T>, data, shape, strides).template as<T>();
}

template <class T>
Tensor<T> borrow(T* data, const Shape& shape) {
  return borrow(data, shape, dense_strides(shape));
}

/// begin, begin + step, ... up to but not including end.
template <class T = Index>
Tensor<T> arange(double begin, double end, double step = 1) {
  const double count = std::ceil((end - begin) / step);
  if (!is_finite(count) || count > 0x1p56) {
    fail("arange", "a step of ", step, " does not lead from ", begin, " to ", end);
  }
  return generate<T>({static_cast<Index>(std::max(count, 0.0))},
                     [&](Index i) { return begin + step * static_cast<double>(i); });
}

template <class T = Index>
Tensor<T> arange(Index end) {
  return generate<T>({end}, [](Index i) { return i; });
}

/// `count` evenly spaced values, both ends included.
template <class T = float>
Tensor<T> linspace(double first, double last, Index count) {
  const double step = (last - first) / static_cast<double>(std::max<Index>(count - 1, 1));
  return generate<T>({count}, [&](Index i) { return first + step * static_cast<double>(i); });
}

template <class T = float>
Tensor<T> eye(Index size) {
  return generate<T>({size, size}, [&](Index i) { return i % (size + 1) == 0; });
}

/// Uniform between 0 and 1.
template <class T = float>
Tensor<T> rand(const Shape& shape, Rng& rng = default_rng()) {
  return generate<T>(shape, [&](Index) { return rng.uniform(); });
}

/// Standard normal.
template <class T = float>
Tensor<T> randn(const Shape& shape, Rng& rng = default_rng()) {
  return generate<T>(shape, [&](Index) { return rng.normal(); });
}

/// Whole numbers in [low, high).
template <class T = Index>
Tensor<T> randint(Index low, Index high, const Shape& shape, Rng& rng = default_rng()) {
  if (low >= high) fail("randint", "low ", low, " must be below high ", high);
  return generate<T>(shape, [&](Index) { return low + rng.below(high - low); });
}

/// The values as another type, outside the tape. Nothing is copied if they already have it.
template <class To, class From>
Tensor<To> cast(const Tensor<From>& x) {
  if constexpr (std::is_same_v<To, From>) {
    return x.detach();
  } else {
    using Via = std::conditional_t<std::is_arithmetic_v<From>, From, float>;
    const OpScope scope("cast", {.bytes = x.bytes() + x.numel() * Index{sizeof(To)}});
    Tensor<To> y = empty<To>(x.shape(), x.order());
    const auto convert = [](From v) { return static_cast<To>(static_cast<Via>(v)); };
    for_each_value("cast", convert, y, x);
    return y;
  }
}

template <class To>
Tensor<To> cast(const AnyTensor& x) {
  Tensor<To> y;
  visit_dtype(x.dtype(), [&]<class From>(From) { y = cast<To>(x.as<From>()); });
  return y;
}

/// The values in row-major order.
template <class T>
std::vector<T> to_vector(const Tensor<T>& x) {
  const Tensor<T> values = raw::contiguous(x);
  return {values.data(), values.data() + values.numel()};
}

/// Writes x, broadcast, into y and so into all that shares y's memory. The tape cannot follow that, so
/// neither may require a gradient unless a NoGrad is in force.
template <class T>
void assign(const Tensor<T>& y, const Tensor<T>& x) {
  if (needs_grad(y, x)) fail("assign", "writing in place is not differentiable; do it under NoGrad");
  for (Index axis = 0; axis < y.rank(); ++axis) {
    if (y.dim(axis) > 1 && y.stride(axis) == 0) {
      fail("assign", "the target ", y.shape(), " is a broadcast view");
    }
  }
  raw::copy(y, y.shares_memory_with(x) ? raw::clone(x, x.order()) : x);
}

template <class T>
void assign(const Tensor<T>& y, Scalar<T> value) {
  assign(y, raw::scalar(value));
}

}  // namespace ego
