#pragma once

#include <cmath>

#include "ego/kernels/matrix.hpp"
#include "ego/kernels/simd/dispatch.hpp"

// Optimiser steps over dense values, each in one pass, on the calling thread.
namespace ego::kernels {

template <class T>
struct AdamStep {
  T beta1, beta2, epsilon;
  T step_size;           // the learning rate over the first moment's bias correction
  T second_scale;        // one over the root of the second moment's bias correction
  T shrink = 1, l2 = 0;  // weight decay: AdamW multiplies the weight, Adam adds to the gradient
};

template <class T>
struct SgdStep {
  T rate, momentum, l2;
  bool nesterov;
};

namespace reference {

template <class T>
void adam(AdamStep<T> s, Range r, T* weight, const T* grad, T* first, T* second) {
  for (Index i = r.begin; i < r.end; ++i) {
    const T g = grad[i] + s.l2 * weight[i];
    first[i] = s.beta1 * first[i] + (1 - s.beta1) * g;
    second[i] = s.beta2 * second[i] + (1 - s.beta2) * g * g;
    weight[i] =
        s.shrink * weight[i] - s.step_size * first[i] / (std::sqrt(second[i]) * s.second_scale + s.epsilon);
  }
}

/// `velocity` is null without momentum.
template <class T>
void sgd(SgdStep<T> s, Range r, T* weight, const T* grad, T* velocity) {
  for (Index i = r.begin; i < r.end; ++i) {
    T g = grad[i] + s.l2 * weight[i];
    if (velocity) {
      velocity[i] = s.momentum * velocity[i] + g;
      g = s.nesterov ? g + s.momentum * velocity[i] : velocity[i];
    }
    weight[i] -= s.rate * g;
  }
}

}  // namespace reference

template <class T>
struct UpdateKernels {
  decltype(&reference::adam<T>) adam = reference::adam<T>;
  decltype(&reference::sgd<T>) sgd = reference::sgd<T>;
};

}  // namespace ego::kernels

#define EGO_KERNEL_BODY "ego/kernels/update.inl"
#include "ego/kernels/simd/each_isa.inl"

namespace ego::kernels {
EGO_DISPATCH(UpdateKernels, updates)
}
