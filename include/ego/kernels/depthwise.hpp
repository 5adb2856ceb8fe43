#pragma once

#include "ego/kernels/conv.hpp"

// The product under a depthwise convolution. It is a GEMM in which each column of c reads its own channel
// of a: c(i, j) = sum over p of a(i, p)[j] * b(p, j), where a(i, p) is where a pixel's channels start.
namespace ego::kernels {
namespace reference {

template <class T>
void multiply_channels(const Gemm<T>& g) {
  for (Index j = 0; j < g.n; ++j) {
    Gemm<T> column = g.part({0, g.m}, {j, j + 1});
    column.a.data += j;
    multiply(column);
  }
}

}  // namespace reference

/// On the calling thread. b is not packed, and has dense columns.
template <class T>
struct DepthwiseKernels {
  decltype(&reference::multiply_channels<T>) multiply = reference::multiply_channels<T>;
  /// Rows of the result, counted through all images, of a convolution that suits_sliding().
  void (*slide)(const Conv&, const ConvForward<float>&, Range rows) = nullptr;
};

}  // namespace ego::kernels

#define EGO_KERNEL_BODY "ego/kernels/depthwise.inl"
#include "ego/kernels/simd/each_isa.inl"

namespace ego::kernels {

EGO_DISPATCH(DepthwiseKernels, depthwises)

/// The usual 3 x 3 kernel has a loop of its own, which needs no padded copy, and reads each value three times
/// instead of nine.
inline bool suits_sliding(const Conv& s, const ConvForward<float>& a) {
  const auto usual = [](const Window& w) {
    return w.kernel == 3 && w.stride == 1 && w.dilation == 1 && w.pad == 1 && w.out == w.size;
  };
  const Epilogue<float>& e = a.epilogue;
  return s.depthwise() && usual(s.height) && usual(s.width) && a.x.channel == 1 && a.winners == nullptr &&
         !e.add && !e.before_act && (e.act == Activation::identity || e.act == Activation::relu);
}

/// Runs the product on as many threads as it is worth.
template <class T>
void depthwise_gemm(const Gemm<T>& g) {
  parallel_for(g.m, g.n * g.k / 4, [&](Range rows) { depthwises<T>().multiply(g.part(rows, {0, g.n})); });
}

}  // namespace ego::kernels
