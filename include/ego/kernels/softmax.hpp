#pragma once

#include <algorithm>
#include <cmath>

#include "ego/kernels/matrix.hpp"
#include "ego/kernels/simd/dispatch.hpp"

// Dense [rows, cols] arrays with cols > 0, on the calling thread. An output may be one of the inputs.
namespace ego::kernels {

/// softmax(scale * x) along each row, or its logarithm. The scale is positive.
struct Softmax {
  double scale = 1;
  bool log = false;
};

namespace reference {

template <class T>
void softmax(Softmax s, Extent e, T* y, const T* x) {
  for (Index i = 0; i < e.rows; ++i, x += e.cols, y += e.cols) {
    const double top = *std::max_element(x, x + e.cols);
    double sum = 0;
    for (Index j = 0; j < e.cols; ++j) sum += std::exp((x[j] - top) * s.scale);
    for (Index j = 0; j < e.cols; ++j) {
      const double log_p = (x[j] - top) * s.scale - std::log(sum);
      y[j] = static_cast<T>(s.log ? log_p : std::exp(log_p));
    }
  }
}

template <class T>
void softmax_backward(Softmax s, Extent e, T* dx, const T* dy, const T* y) {
  for (Index i = 0; i < e.rows; ++i, dx += e.cols, dy += e.cols, y += e.cols) {
    T sum = 0;
    for (Index j = 0; j < e.cols; ++j) sum += s.log ? dy[j] : dy[j] * y[j];
    for (Index j = 0; j < e.cols; ++j) {
      dx[j] = static_cast<T>(s.scale) * (s.log ? dy[j] - std::exp(y[j]) * sum : y[j] * (dy[j] - sum));
    }
  }
}

}  // namespace reference

template <class T>
struct SoftmaxKernels {
  decltype(&reference::softmax<T>) forward = reference::softmax<T>;
  decltype(&reference::softmax_backward<T>) backward = reference::softmax_backward<T>;
};

}  // namespace ego::kernels

#define EGO_KERNEL_BODY "ego/kernels/softmax.inl"
#include "ego/kernels/simd/each_isa.inl"

namespace ego::kernels {
EGO_DISPATCH(SoftmaxKernels, softmaxes)
}
