#pragma once

#include <algorithm>
#include <cmath>

#include "ego/kernels/matrix.hpp"
#include "ego/kernels/simd/dispatch.hpp"
#include "ego/kernels/window.hpp"

// Dense channels-last images [images, height, width, channels], on the calling thread.
namespace ego::kernels {

struct Pooling {
  bool max = true;  // else the average, in which padding counts as zeros
  Index channels = 0;
  Window height, width;

  Index in_size() const { return height.size * width.size * channels; }
  Index out_size() const { return height.out * width.out * channels; }
  Index divisor(Range rows, Range cols) const {
    return height.kernel == 0 ? rows.size() * cols.size() : height.kernel * width.kernel;
  }
};

namespace reference {

/// Calls visit(out, in, tap, divisor) for every input value of every window; taps count from 0 in each.
template <class Visit>
void each_pooled(const Pooling& p, Index images, const Visit& visit) {
  for (Index out = 0; out < images * p.out_size(); ++out) {
    const Index pixel = out % p.out_size() / p.channels;
    const Range rows = p.height.covered(pixel / p.width.out), cols = p.width.covered(pixel % p.width.out);
    for (Index tap = 0; tap < rows.size() * cols.size(); ++tap) {
      const Index from = (rows.begin + tap / cols.size()) * p.width.size + cols.begin + tap % cols.size();
      visit(out, out / p.out_size() * p.in_size() + from * p.channels + out % p.channels, tap,
            p.divisor(rows, cols));
    }
  }
}

/// `winners`, shaped like y or null, gets the tap of each maximum.
template <class T>
void pool_forward(const Pooling& p, Index images, T* y, T* winners, const T* x) {
  each_pooled(p, images, [&](Index out, Index in, Index tap, Index divisor) {
    if (!p.max) {
      y[out] = (tap == 0 ? 0 : y[out]) + x[in] / static_cast<T>(divisor);
    } else if (tap == 0 || x[in] > y[out] || std::isnan(x[in])) {
      y[out] = x[in];
      if (winners) winners[out] = static_cast<T>(tap);
    }
  });
}

template <class T>
void pool_backward(const Pooling& p, Index images, T* dx, const T* dy, const T* winners) {
  std::fill_n(dx, images * p.in_size(), T{0});
  each_pooled(p, images, [&](Index out, Index in, Index tap, Index divisor) {
    dx[in] += !p.max ? dy[out] / static_cast<T>(divisor) : winners[out] == static_cast<T>(tap) ? dy[out] : 0;
  });
}

}  // namespace reference

template <class T>
struct PoolingKernels {
  decltype(&reference::pool_forward<T>) forward = reference::pool_forward<T>;
  decltype(&reference::pool_backward<T>) backward = reference::pool_backward<T>;
};

}  // namespace ego::kernels

#define EGO_KERNEL_BODY "ego/kernels/pooling.inl"
#include "ego/kernels/simd/each_isa.inl"

namespace ego::kernels {
EGO_DISPATCH(PoolingKernels, poolings)
}
