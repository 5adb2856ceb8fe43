#pragma once

#include "ego/tensor/create.hpp"
#include "ego/tensor/sums.hpp"

// Arithmetic on two tensors, with broadcasting, or on a tensor and a number.
namespace ego {
namespace detail {

/// An uninitialised tensor in the stride order of a or else b, if one of them has that shape.
template <class T>
Tensor<T> result_like(const Shape& shape, const AnyTensor& a, const AnyTensor& b) {
  if (a.shape() == shape) return empty<T>(shape, a.order());
  return b.shape() == shape ? empty<T>(shape, b.order()) : empty<T>(shape);
}

template <class T>
Tensor<T> broadcast_result(const char* op, const AnyTensor& a, const AnyTensor& b) {
  return result_like<T>(broadcast_shapes(op, a.shape(), b.shape()), a, b);
}

template <class T>
Tensor<T> combine(const char* op, kernels::Binary f, const Tensor<T>& a, const Tensor<T>& b) {
  Tensor<T> y = broadcast_result<T>(op, a, b);
  const OpScope scope(op, {.bytes = a.bytes() + b.bytes() + y.bytes()});
  raw::binary(op, f, y, a, b);
  return y;
}

/// Records y = a op b. partial(side, dy) gives the gradient of a (0) or b (1), still in y's shape.
template <class T, class Partial>
Tensor<T> record_binary(const char* op, Tensor<T> y, const Tensor<T>& a, const Tensor<T>& b,
                        Partial partial) {
  const std::array shapes{a.shape(), b.shape()};
  record(op, y, {a, b}, [shapes, partial = std::move(partial)](const Tensor<T>& dy, Grads<T>& grads) {
    for (const int side : {1, 0}) {
      if (grads.wanted(side)) grads.add(side, raw::sum_to(partial(side, dy), shapes[side]));
    }
  });
  return y;
}

/// x, if `reader`'s gradient is wanted.
template <class T>
Saved<T> saved_for(const Tensor<T>& reader, const Tensor<T>& x) {
  return reader.requires_grad() ? Saved(x) : Saved<T>();
}

template <class T>
Tensor<T> extreme(const char* op, kernels::Binary f, const Tensor<T>& a, const Tensor<T>& b) {
  Tensor<T> y = combine(op, f, a, b);
  if constexpr (std::is_floating_point_v<T>) {
    if (!needs_grad(a, b)) return y;
    record_binary(op, y, a, b, [op, f, p = Saved(a), q = Saved(b)](int side, const Tensor<T>& dy) {
      Tensor<T> dx = empty_like(dy);
      const bool if_greater = (side == 0) == (f == kernels::Binary::maximum);
      const auto share = [=](T g, T u, T v) -> T {
        if (u == v) return g / 2;
        return (u > v) == if_greater ? g : 0;
      };
      for_each_value(op, share, dx, dy, p.get(), q.get());
      return dx;
    });
  }
  return y;
}

}  // namespace detail

template <class T>
Tensor<T> operator+(const Tensor<T>& a, const Tensor<T>& b) {
  Tensor<T> y = detail::combine("add", kernels::Binary::add, a, b);
  if constexpr (std::is_floating_point_v<T>) {
    if (needs_grad(a, b)) detail::record_binary("add", y, a, b, [](int, const Tensor<T>& dy) { return dy; });
  }
  return y;
}

template <class T>
Tensor<T> operator*(const Tensor<T>& a, const Tensor<T>& b) {
  Tensor<T> y = detail::combine("multiply", kernels::Binary::multiply, a, b);
  if constexpr (std::is_floating_point_v<T>) {
    if (!needs_grad(a, b)) return y;
    const std::array other{detail::saved_for(a, b), detail::saved_for(b, a)};
    detail::record_binary("multiply", y, a, b,
                          [other](int side, const Tensor<T>& dy) { return dy * other[side].get(); });
  }
  return y;
}

template <class T>
Tensor<T> operator-(const Tensor<T>& x) {
  return x * raw::scalar<T>(-1);
}

template <class T>
Tensor<T> operator-(const Tensor<T>& a, const Tensor<T>& b) {
  Tensor<T> y = detail::combine("subtract", kernels::Binary::subtract, a, b);
  if constexpr (std::is_floating_point_v<T>) {
    if (!needs_grad(a, b)) return y;
    detail::record_binary("subtract", y, a, b, [](int side, const auto& dy) { return side == 0 ? dy : -dy; });
  }
  return y;
}

/// Of floats only: cast() whole numbers first.
template <std::floating_point T>
Tensor<T> operator/(const Tensor<T>& a, const Tensor<T>& b) {
  Tensor<T> y = detail::combine("divide", kernels::Binary::divide, a, b);
  if (!needs_grad(a, b)) return y;
  const Saved<T> divisor(b), out = detail::saved_for(b, y);
  record("divide", y, {a, b}, [divisor, out, shape = a.shape()](const Tensor<T>& dy, Grads<T>& grads) {
    const Tensor<T> share = dy / divisor.get();
    if (grads.wanted(1)) grads.add(1, -raw::sum_to(share * out.get(), divisor.get().shape()));
    if (grads.wanted(0)) grads.add(0, raw::sum_to(share, shape));
  });
  return y;
}

/// At a tie, each side gets half of the gradient.
template <class T>
Tensor<T> maximum(const Tensor<T>& a, const Tensor<T>& b) {
  return detail::extreme("maximum", kernels::Binary::maximum, a, b);
}

template <class T>
Tensor<T> minimum(const Tensor<T>& a, const Tensor<T>& b) {
  return detail::extreme("minimum", kernels::Binary::minimum, a, b);
}

// `a += b` makes a new tensor and points the handle a at it, so it is differentiable.
// assign() writes in place.
#define EGO_SCALAR_FORMS(op)                                   \
  template <class T>                                           \
  Tensor<T> operator op(const Tensor<T>& a, Scalar<T> b) {     \
    return a op raw::scalar(b);                                \
  }                                                            \
  template <class T>                                           \
  Tensor<T> operator op(Scalar<T> a, const Tensor<T>& b) {     \
    return raw::scalar(a) op b;                                \
  }                                                            \
  template <class T, class Other>                              \
  Tensor<T>& operator op## = (Tensor<T> & a, const Other& b) { \
    return a = a op b;                                         \
  }
EGO_SCALAR_FORMS(+)
EGO_SCALAR_FORMS(-)
EGO_SCALAR_FORMS(*)
EGO_SCALAR_FORMS(/)
#undef EGO_SCALAR_FORMS

}  // namespace ego
