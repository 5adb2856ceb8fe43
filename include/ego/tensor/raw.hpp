#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <functional>
#include <type_traits>

#include "ego/kernels/elementwise.hpp"
#include "ego/tensor/blocks.hpp"

/// Work on values that the tape does not see: what ops and optimisers are made of.
namespace ego::raw {

/// x, broadcast, into y. They do not overlap.
template <class T>
void copy(const Tensor<T>& y, const Tensor<T>& x) {
  if constexpr (std::is_floating_point_v<T>) {
    for_each_block("copy", 1, kernels::elementwise<T>().copy, y, x);
  } else {
    for_each_value("copy", std::identity{}, y, x);
  }
}

/// The same for a type that is known at run time.
inline void copy(const AnyTensor& y, const AnyTensor& x) {
  if (y.dtype() != x.dtype()) fail("copy", "cannot copy ", name(x.dtype()), " into ", name(y.dtype()));
  if (y.shape() == x.shape() && y.is_contiguous() && x.is_contiguous()) {
    std::memcpy(y.mutable_raw(), x.raw(), static_cast<std::size_t>(x.bytes()));
    return;
  }
  const Strides strides = broadcast_strides("copy", x.shape(), x.strides(), y.shape());
  if (y.numel() == 0) return;
  const Index size = element_size(x.dtype());
  const detail::BlockWalk walk(y.shape(), {y.strides(), strides});
  const Index cols = walk.shape[-1], run = walk.strides[0][-1] == 1 && walk.strides[1][-1] == 1 ? cols : 1;
  std::byte* to = y.mutable_raw();
  for (Index row = 0; row < y.numel() / cols; ++row) {
    const Index y_at = walk.offset(0, row), x_at = walk.offset(1, row);
    const std::byte* from = x.raw() + x_at * size;
    const Index y_step = walk.strides[0][-1] * size, x_step = walk.strides[1][-1] * size;
    static_assert(std::endian::native == std::endian::little);
    Index j = 0;
    for (; y_step == 1 && run == 1 && j + 8 <= cols; j += 8) {  // as from a camera's pixels to planes
      std::uint64_t eight = 0;
#pragma GCC unroll 8
      for (Index k = 0; k < 8; ++k) eight |= static_cast<std::uint64_t>(from[(j + k) * x_step]) << 8 * k;
      std::memcpy(to + y_at + j, &eight, 8);
    }
    for (; j < cols; j += run)
      std::memcpy(to + y_at * size + j * y_step, from + j * x_step, static_cast<std::size_t>(run * size));
  }
}

template <class T>
Tensor<T> scalar(T value) {
  Tensor<T> y = empty<T>({});
  *y.mutable_data() = value;
  return y;
}

template <class T>
void fill(const Tensor<T>& y, Scalar<T> value) {
  copy(y, scalar(value));
}

/// A copy whose axes lie in `order`.
template <class T>
Tensor<T> clone(const Tensor<T>& x, const Dims& order) {
  Tensor<T> y = empty<T>(x.shape(), order);
  copy(y, x);
  return y;
}

/// x itself if its axes lie in `order` with no gaps, else such a copy. An undefined tensor stays so.
template <class T>
Tensor<T> dense(const Tensor<T>& x, const Dims& order) {
  return !x.defined() || same_layout(x.shape(), x.strides(), dense_strides(x.shape(), order))
             ? x
             : clone(x, order);
}

template <class T>
Tensor<T> contiguous(const Tensor<T>& x) {
  return x.defined() ? dense(x, all_axes(x.rank())) : x;
}

inline AnyTensor contiguous(const AnyTensor& x) {
  if (x.is_contiguous()) return x;
  AnyTensor y = AnyTensor::allocate(x.dtype(), x.shape());
  copy(y, x);
  return y;
}

/// y = a f b, broadcast. y may be a or b.
template <class T>
void binary(const char* op, kernels::Binary f, const Tensor<T>& y, const Tensor<T>& a, const Tensor<T>& b) {
  const auto visit = [f](kernels::Extent e, kernels::Matrix<T> out, kernels::In<T> p, kernels::In<T> q) {
    if constexpr (std::is_floating_point_v<T>) {
      kernels::elementwise<T>().binary(f, e, out, p, q);
    } else {
      kernels::reference::binary<T>(f, e, out, p, q);
    }
  };
  for_each_block(op, 1, visit, y, a, b);
}

/// y += x.
template <class T>
void add_to(const Tensor<T>& y, const Tensor<T>& x) {
  binary("add", kernels::Binary::add, y, y, x);
}

/// x's memory if nothing else can see it, else new memory like it. That keeps a backward pass in the cache.
template <class T>
Tensor<T> recycled(const Tensor<T>& x) {
  return x.is_exclusive() ? x : empty_like(x);
}

/// The first element's address, or null for an undefined tensor.
template <class T>
const T* data_or_null(const Tensor<T>& x) {
  return x.defined() ? x.data() : nullptr;
}

template <class T>
T* mutable_data_or_null(const Tensor<T>& x) {
  return x.defined() ? x.mutable_data() : nullptr;
}

}  // namespace ego::raw
