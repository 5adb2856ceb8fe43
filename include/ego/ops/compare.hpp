#pragma once

#include <functional>

#include "ego/ops/arithmetic.hpp"

// Masks, and choosing by them.
namespace ego {
namespace detail {

template <class T, class Test>
Tensor<bool> compare(const char* op, const Tensor<T>& a, const Tensor<T>& b, Test test) {
  Tensor<bool> y = broadcast_result<bool>(op, a, b);
  const OpScope scope(op, {.bytes = a.bytes() + b.bytes() + y.bytes()});
  if (b.rank() == 0) {
    const auto against_b = [test, bound = b.item()](T v) { return test(v, bound); };
    for_each_value(op, against_b, y, a);
  } else {
    for_each_value(op, test, y, a, b);
  }
  return y;
}

}  // namespace detail

#define EGO_COMPARISON(op, Test)                                     \
  template <class T>                                                 \
  Tensor<bool> operator op(const Tensor<T>& a, const Tensor<T>& b) { \
    return detail::compare(#Test, a, b, std::Test<T>{});             \
  }                                                                  \
  template <class T>                                                 \
  Tensor<bool> operator op(const Tensor<T>& a, Scalar<T> b) {        \
    return a op raw::scalar(b);                                      \
  }
EGO_COMPARISON(==, equal_to)
EGO_COMPARISON(!=, not_equal_to)
EGO_COMPARISON(<, less)
EGO_COMPARISON(<=, less_equal)
EGO_COMPARISON(>, greater)
EGO_COMPARISON(>=, greater_equal)
EGO_COMPARISON(&, logical_and)
EGO_COMPARISON(|, logical_or)
#undef EGO_COMPARISON

inline Tensor<bool> operator!(const Tensor<bool>& mask) { return mask == false; }

/// a where the mask holds, else b. All three broadcast.
template <class T>
Tensor<T> where(const Tensor<bool>& mask, const Tensor<T>& a, const Tensor<T>& b) {
  const Shape shape =
      broadcast_shapes("where", mask.shape(), broadcast_shapes("where", a.shape(), b.shape()));
  const Tensor<T> y = detail::result_like<T>(shape, a, b);
  const OpScope scope("where", {.bytes = mask.bytes() + a.bytes() + b.bytes() + y.bytes()});
  // Read as bytes, which compilers vectorise where they would not bool.
  const auto bytes = borrow(const_cast<std::uint8_t*>(reinterpret_cast<const std::uint8_t*>(mask.data())),
                            mask.shape(), mask.strides());
  const auto choose = [](std::uint8_t m, T p, T q) { return m != 0 ? p : q; };
  for_each_value("where", choose, y, bytes, a, b);
  if constexpr (std::is_floating_point_v<T>) {
    if (!needs_grad(a, b)) return y;
    detail::record_binary("where", y, a, b, [chosen = Saved(mask)](int side, const Tensor<T>& dy) {
      return side == 0 ? where(chosen.get(), dy, raw::scalar<T>(0))
                       : where(chosen.get(), raw::scalar<T>(0), dy);
    });
  }
  return y;
}

template <class T>
Tensor<T> masked_fill(const Tensor<T>& x, const Tensor<bool>& mask, Scalar<T> value) {
  broadcast_strides("masked_fill", mask.shape(), mask.strides(), x.shape());
  return where(mask, raw::scalar(value), x);
}

/// Holds under -ffast-math too.
template <std::floating_point T>
Tensor<bool> isfinite(const Tensor<T>& x) {
  Tensor<bool> y = empty<bool>(x.shape(), x.order());
  const auto test = [](T v) { return is_finite(v); };
  for_each_value("isfinite", test, y, x);
  return y;
}

inline Index count_true(const Tensor<bool>& mask) {
  const Tensor<bool> dense = raw::dense(mask, mask.order());
  return std::count(dense.data(), dense.data() + dense.numel(), true);
}

inline bool any(const Tensor<bool>& mask) { return count_true(mask) > 0; }
inline bool all(const Tensor<bool>& mask) { return count_true(mask) == mask.numel(); }

}  // namespace ego
