#pragma once

#include <array>
#include <cmath>
#include <limits>

#include "ego/ops/arithmetic.hpp"

// Activations and other functions of one value. All keep their input's stride order.
namespace ego {
namespace detail {

constexpr const char* op_name(Unary f) {
  constexpr std::array kNames = {"identity", "relu", "gelu", "silu",  "sigmoid", "tanh",  "softplus",
                                 "exp",      "log",  "sqrt", "rsqrt", "abs",     "square"};
  return kNames[static_cast<std::size_t>(f)];
}

constexpr Index cost_of(Unary f) { return f == Unary::relu || f == Unary::abs || f == Unary::square ? 1 : 4; }

/// dy * f', from f's saved output or input.
template <class T>
Tensor<T> unary_backward(Unary f, const Tensor<T>& dy, const Tensor<T>& saved) {
  Tensor<T> dx = dy.is_exclusive() && dy.order() == saved.order() ? dy : empty_like(saved);
  const auto visit = [f](auto... block) { kernels::elementwise<T>().unary_backward(f, block...); };
  for_each_block(op_name(f), cost_of(f), visit, dx, dy, saved);
  return dx;
}

}  // namespace detail

template <std::floating_point T>
Tensor<T> apply(Unary f, const Tensor<T>& x) {
  if (f == Unary::identity) return x;
  const char* op = detail::op_name(f);
  const OpScope scope(op, {.bytes = 2 * x.bytes()});
  Tensor<T> y = empty_like(x);
  const auto visit = [f](auto... block) { kernels::elementwise<T>().unary(f, block...); };
  for_each_block(op, detail::cost_of(f), visit, y, x);
  if (needs_grad(x)) {
    const Saved<T> saved(derived_from_output(f) ? y : x);
    record(op, y, {x}, [f, saved](const Tensor<T>& dy, Grads<T>& grads) {
      grads.add(0, detail::unary_backward(f, dy, saved.get()));
    });
  }
  return y;
}

#define EGO_UNARY(name)                \
  template <class T>                   \
  Tensor<T> name(const Tensor<T>& x) { \
    return ego::apply(Unary::name, x); \
  }
EGO_UNARY(relu)
EGO_UNARY(gelu)  // exact, not the tanh approximation
EGO_UNARY(silu)
EGO_UNARY(sigmoid)
EGO_UNARY(tanh)
EGO_UNARY(softplus)
EGO_UNARY(exp)
EGO_UNARY(log)
EGO_UNARY(sqrt)
EGO_UNARY(rsqrt)
EGO_UNARY(abs)
EGO_UNARY(square)
#undef EGO_UNARY

/// An element-wise op from a plain function and its derivative, both of x.
template <std::floating_point T, class F, class Slope>
Tensor<T> map(const char* op, const Tensor<T>& x, const F& f, Slope slope) {
  const OpScope scope(op, {.bytes = 2 * x.bytes()});
  Tensor<T> y = empty_like(x);
  for_each_value(op, f, y, x);
  if (needs_grad(x)) {
    record(op, y, {x}, [op, slope, input = Saved(x)](const Tensor<T>& dy, Grads<T>& grads) {
      Tensor<T> dx = empty_like(input.get());
      const auto chain = [&](T g, T v) { return g * static_cast<T>(slope(v)); };
      for_each_value(op, chain, dx, dy, input.get());
      grads.add(0, std::move(dx));
    });
  }
  return y;
}

template <class T>
Tensor<T> sin(const Tensor<T>& x) {
  const auto value = [](T v) { return std::sin(v); };
  const auto slope = [](T v) { return std::cos(v); };
  return map("sin", x, value, slope);
}

template <class T>
Tensor<T> cos(const Tensor<T>& x) {
  const auto value = [](T v) { return std::cos(v); };
  const auto slope = [](T v) { return -std::sin(v); };
  return map("cos", x, value, slope);
}

template <class T>
Tensor<T> pow(const Tensor<T>& x, Scalar<T> p) {
  if (p == 2) return square(x);
  const auto value = [p](T v) { return std::pow(v, p); };
  const auto slope = [p](T v) { return p == 0 ? 0 : p * std::pow(v, p - 1); };
  return map("pow", x, value, slope);
}

template <class T>
Tensor<T> clamp(const Tensor<T>& x, Scalar<T> low, Scalar<T> high = std::numeric_limits<T>::max()) {
  const auto value = [=](T v) { return std::min(std::max(v, low), high); };
  const auto slope = [=](T v) { return v >= low && v <= high; };
  return map("clamp", x, value, slope);
}

template <class T>
Tensor<T> leaky_relu(const Tensor<T>& x, Scalar<T> slope = 0.01F) {
  const auto factor = [slope](T v) { return v > 0 ? 1 : slope; };
  const auto value = [factor](T v) { return v * factor(v); };
  return map("leaky_relu", x, value, factor);
}

template <class T>
Tensor<T> elu(const Tensor<T>& x, Scalar<T> alpha = 1) {
  const Tensor<T> positive = relu(x);
  return positive + alpha * (exp(x - positive) - 1);
}

template <class T>
Tensor<T> hardswish(const Tensor<T>& x) {
  return x * clamp(x / 6 + 0.5F, 0, 1);
}

}  // namespace ego
