#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "ego/base/pool.hpp"
#include "ego/kernels/elementwise.hpp"

// Spectra of a signal's frames, on the calling thread.
namespace ego::kernels {

template <class T>
struct Spectrum {
  Index size;       // of a frame; even
  const T* window;  // [size]
  const T* roots;   // [size, 2]: the real and imaginary parts of e^(-2 pi i k / size)

  bool complex = false;  // a frame gives its real parts and then its imaginary parts, instead of its powers

  Index bins() const { return size / 2 + 1; }
  Index outputs() const { return complex ? 2 * bins() : bins(); }
};

namespace reference {

/// frames: [count, size], which may overlap -> y: [count, outputs], dense.
template <class T>
void spectrum(const Spectrum<T>& s, Index count, T* y, In<T> frames) {
  for (Index out = 0; out < count * s.bins(); ++out) {
    double real = 0, imaginary = 0;
    for (Index i = 0; i < s.size; ++i) {
      const double angle =
          -2 * std::numbers::pi * static_cast<double>(i * (out % s.bins())) / static_cast<double>(s.size);
      real += frames(out / s.bins(), i) * s.window[i] * std::cos(angle);
      imaginary += frames(out / s.bins(), i) * s.window[i] * std::sin(angle);
    }
    T* to = y + out / s.bins() * s.outputs() + out % s.bins();
    to[0] = static_cast<T>(s.complex ? real : real * real + imaginary * imaginary);
    if (s.complex) to[s.bins()] = static_cast<T>(imaginary);
  }
}

/// y [2, bins] = the sum over frames of a times the conjugate of b, which are dense [frames, 2, bins].
template <class T>
void cross_spectrum(Index frames, Index bins, T* y, const T* a, const T* b) {
  std::fill_n(y, 2 * bins, T{0});
  for (Index frame = 0; frame < frames; ++frame, a += 2 * bins, b += 2 * bins) {
    for (Index k = 0; k < bins; ++k) {
      y[k] += a[k] * b[k] + a[bins + k] * b[bins + k];
      y[bins + k] += a[bins + k] * b[k] - a[k] * b[bins + k];
    }
  }
}

}  // namespace reference

template <class T>
struct SpectrumKernels {
  decltype(&reference::spectrum<T>) transform = reference::spectrum<T>;
  decltype(&reference::cross_spectrum<T>) cross = reference::cross_spectrum<T>;
};

}  // namespace ego::kernels

#define EGO_KERNEL_BODY "ego/kernels/spectrum.inl"
#include "ego/kernels/simd/each_isa.inl"

namespace ego::kernels {
EGO_DISPATCH(SpectrumKernels, spectra)
}
