#pragma once

#include <cmath>
#include <numbers>
#include <utility>

#include "ego/base/pool.hpp"
#include "ego/kernels/elementwise.hpp"

// Power spectra of a signal's frames, on the calling thread.
namespace ego::kernels {

template <class T>
struct Spectrum {
  Index size;       // of a frame; even
  const T* window;  // [size]
  const T* roots;   // [size, 2]: the real and imaginary parts of e^(-2 pi i k / size)

  Index bins() const { return size / 2 + 1; }
};

namespace reference {

/// frames: [count, size], which may overlap -> power: [count, bins], dense.
template <class T>
void power_spectrum(const Spectrum<T>& s, Index count, T* power, In<T> frames) {
  for (Index out = 0; out < count * s.bins(); ++out) {
    double real = 0, imaginary = 0;
    for (Index i = 0; i < s.size; ++i) {
      const double angle =
          -2 * std::numbers::pi * static_cast<double>(i * (out % s.bins())) / static_cast<double>(s.size);
      real += frames(out / s.bins(), i) * s.window[i] * std::cos(angle);
      imaginary += frames(out / s.bins(), i) * s.window[i] * std::sin(angle);
    }
    power[out] = static_cast<T>(real * real + imaginary * imaginary);
  }
}

}  // namespace reference

template <class T>
struct SpectrumKernels {
  decltype(&reference::power_spectrum<T>) power = reference::power_spectrum<T>;
};

}  // namespace ego::kernels

#define EGO_KERNEL_BODY "ego/kernels/spectrum.inl"
#include "ego/kernels/simd/each_isa.inl"

namespace ego::kernels {
EGO_DISPATCH(SpectrumKernels, spectra)
}
