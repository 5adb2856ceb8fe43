#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include "ego/kernels/matrix.hpp"
#include "ego/kernels/simd/dispatch.hpp"

namespace ego {

/// The element-wise functions. Any of them can be fused into a linear layer or a convolution.
enum class Unary { identity, relu, gelu, silu, sigmoid, tanh, softplus, exp, log, sqrt, rsqrt, abs, square };
using Activation = Unary;

/// Whether the derivative is a function of the output. If not, backward needs the input.
constexpr bool derived_from_output(Unary f) {
  using enum Unary;
  return f == identity || f == relu || f == sigmoid || f == tanh || f == exp || f == sqrt || f == rsqrt;
}

}  // namespace ego

// These kernels work on one block, on the calling thread. They take strides, not tables.
namespace ego::kernels {

enum class Binary { add, subtract, multiply, divide, maximum, minimum };

/// Dropout's mask is a hash of the position, so backward recomputes it instead of storing it.
struct Dropout {
  std::uint32_t seed = 0;
  float rate = 0;

  /// A position is dropped if 24 bits of its hash are below this.
  std::int32_t threshold() const { return static_cast<std::int32_t>(rate * 0x1p24F); }
};

namespace reference {

template <class T>
void copy(Extent e, Matrix<T> y, In<T> x) {
  for (Index i = 0; i < e.rows; ++i) {
    for (Index j = 0; j < e.cols; ++j) y(i, j) = x(i, j);
  }
}

template <class T>
T apply(Unary f, T x) {
  switch (f) {
    case Unary::identity: return x;
    case Unary::relu: return x < 0 ? 0 : x;
    case Unary::gelu: return x * std::erfc(-x / std::numbers::sqrt2_v<T>) / 2;
    case Unary::silu: return x / (1 + std::exp(-x));
    case Unary::sigmoid: return 1 / (1 + std::exp(-x));
    case Unary::tanh: return std::tanh(x);
    case Unary::softplus: return apply(Unary::relu, x) + std::log1p(std::exp(-std::abs(x)));
    case Unary::exp: return std::exp(x);
    case Unary::log: return std::log(x);
    case Unary::sqrt: return std::sqrt(x);
    case Unary::rsqrt: return 1 / std::sqrt(x);
    case Unary::abs: return std::abs(x);
    case Unary::square: return x * x;
  }
  return x;
}

/// f', given f's output or input as derived_from_output() says.
template <class T>
T slope(Unary f, T s) {
  switch (f) {
    case Unary::identity: return 1;
    case Unary::relu: return s > 0 ? 1 : 0;
    case Unary::gelu:
      return (std::erfc(-s / std::numbers::sqrt2_v<T>) +
              s * std::exp(-s * s / 2) * std::sqrt(2 / std::numbers::pi_v<T>)) /
             2;
    case Unary::silu: return apply(Unary::sigmoid, s) * (1 + s * apply(Unary::sigmoid, -s));
    case Unary::sigmoid: return s * (1 - s);
    case Unary::tanh: return 1 - s * s;
    case Unary::softplus: return apply(Unary::sigmoid, s);
    case Unary::exp: return s;
    case Unary::log: return 1 / s;
    case Unary::sqrt: return 1 / (2 * s);
    case Unary::rsqrt: return -s * s * s / 2;
    case Unary::abs: return s > 0 ? 1 : s < 0 ? -1 : 0;
    case Unary::square: return 2 * s;
  }
  return 1;
}

template <class T>
T apply(Binary f, T a, T b) {
  switch (f) {
    case Binary::add: return static_cast<T>(a + b);
    case Binary::subtract: return static_cast<T>(a - b);
    case Binary::multiply: return static_cast<T>(a * b);
    case Binary::divide: return static_cast<T>(a / b);
    case Binary::maximum: return a > b || std::isnan(a) ? a : b;
    case Binary::minimum: return a < b || std::isnan(a) ? a : b;
  }
  return a;
}

template <class T>
void unary(Unary f, Extent e, Matrix<T> y, In<T> x) {
  for (Index i = 0; i < e.rows; ++i) {
    for (Index j = 0; j < e.cols; ++j) y(i, j) = apply(f, x(i, j));
  }
}

template <class T>
void unary_backward(Unary f, Extent e, Matrix<T> dx, In<T> dy, In<T> saved) {
  for (Index i = 0; i < e.rows; ++i) {
    for (Index j = 0; j < e.cols; ++j) dx(i, j) = dy(i, j) * slope(f, saved(i, j));
  }
}

template <class T>
void binary(Binary f, Extent e, Matrix<T> y, In<T> a, In<T> b) {
  for (Index i = 0; i < e.rows; ++i) {
    for (Index j = 0; j < e.cols; ++j) y(i, j) = apply(f, a(i, j), b(i, j));
  }
}

template <class T>
void dropout(Dropout d, Range positions, T* y, const T* x) {
  for (Index i = positions.begin; i < positions.end; ++i) {
    std::uint32_t hash = static_cast<std::uint32_t>(i) * 0x9e3779b1U ^ d.seed;
    hash = (hash ^ hash >> 16) * 0x85ebca6bU;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35U;
    y[i] = static_cast<std::int32_t>(hash >> 8) < d.threshold() ? 0 : x[i] / (1 - d.rate);
  }
}

}  // namespace reference

template <class T>
struct ElementwiseKernels {
  decltype(&reference::copy<T>) copy = reference::copy<T>;
  decltype(&reference::unary<T>) unary = reference::unary<T>;
  decltype(&reference::unary_backward<T>) unary_backward = reference::unary_backward<T>;
  decltype(&reference::binary<T>) binary = reference::binary<T>;
  decltype(&reference::dropout<T>) dropout = reference::dropout<T>;
};

}  // namespace ego::kernels

#define EGO_KERNEL_BODY "ego/kernels/elementwise.inl"
#include "ego/kernels/simd/each_isa.inl"

namespace ego::kernels {
EGO_DISPATCH(ElementwiseKernels, elementwise)
}
