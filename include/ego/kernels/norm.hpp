#pragma once

#include <cmath>

#include "ego/kernels/matrix.hpp"
#include "ego/kernels/simd/dispatch.hpp"

// Dense [rows, cols] arrays, on the calling thread. Layer norm works along rows. Batch norm's channels are
// the columns or, in planes, the rows in turn. Sums are taken around a value from the data, so a large offset
// does not cancel them to noise.
namespace ego::kernels {

/// Of one row: its normalised values are (x - mean) * inverse_deviation.
template <class T>
struct RowStatistics {
  T mean, inverse_deviation;
};

template <class T>
struct LayerNorm {
  const T *x, *weight, *bias;  // weight and bias: [cols], or null
  T epsilon;
  T* y;
  RowStatistics<T>* statistics;  // [rows], or null
};

template <class T>
struct LayerNormGradients {
  const T *x, *weight, *dy;
  const RowStatistics<T>* statistics;
  const T* pending;         // added to dx, or null; may be dx
  T *dx, *dweight, *dbias;  // the last two: [cols], added to
};

/// Where batch norm's channels lie in [rows, cols].
struct Channels {
  Index count, cols;
  bool planes;  // row i is all of channel i % count; else column j is channel j

  Index of(Index row, Index col) const { return planes ? row % count : col; }
};

/// Batch norm's input, with factors per channel. d = x - center, and g is `other`; with a `gate`, only where
/// d * gate_scale + gate_shift is positive, which recomputes the mask of a fused ReLU.
template <class T>
struct ChannelInputs {
  const T *x, *center;
  const T *other = nullptr, *gate_scale = nullptr, *gate_shift = nullptr;
};

/// y = d * scale + shift + g * other_scale. That is batch norm with a residual, and also its gradient.
template <class T>
struct ChannelAffine {
  const T *scale, *shift, *other_scale;
  bool relu;
  T* y;
};

namespace reference {

template <class T>
void layer_norm(Index cols, Range rows, const LayerNorm<T>& n) {
  for (Index i = rows.begin; i < rows.end; ++i) {
    const T* x = n.x + i * cols;
    T mean = 0, variance = 0;
    for (Index j = 0; j < cols; ++j) mean += x[j];
    mean /= static_cast<T>(cols);
    for (Index j = 0; j < cols; ++j) variance += (x[j] - mean) * (x[j] - mean) / static_cast<T>(cols);
    const T inverse = 1 / std::sqrt(variance + n.epsilon);
    if (n.statistics) n.statistics[i] = {mean, inverse};
    for (Index j = 0; j < cols; ++j) {
      n.y[i * cols + j] = (x[j] - mean) * inverse * (n.weight ? n.weight[j] : 1) + (n.bias ? n.bias[j] : 0);
    }
  }
}

template <class T>
void layer_norm_backward(Index cols, Range rows, const LayerNormGradients<T>& n) {
  for (Index i = rows.begin; i < rows.end; ++i) {
    const RowStatistics<T> s = n.statistics[i];
    const Index at = i * cols;
    const auto unit = [&](Index j) { return (n.x[at + j] - s.mean) * s.inverse_deviation; };
    const auto scaled = [&](Index j) { return n.dy[at + j] * (n.weight ? n.weight[j] : 1); };
    T mean = 0, along = 0;
    for (Index j = 0; j < cols; ++j) {
      mean += scaled(j) / static_cast<T>(cols);
      along += scaled(j) * unit(j) / static_cast<T>(cols);
      n.dweight[j] += n.dy[at + j] * unit(j);
      n.dbias[j] += n.dy[at + j];
    }
    for (Index j = 0; j < cols; ++j) {
      n.dx[at + j] =
          (scaled(j) - mean - unit(j) * along) * s.inverse_deviation + (n.pending ? n.pending[at + j] : 0);
    }
  }
}

template <class T>
T gated_other(const ChannelInputs<T>& in, Index at, Index c) {
  return !in.gate_scale || (in.x[at] - in.center[c]) * in.gate_scale[c] + in.gate_shift[c] > 0 ? in.other[at]
                                                                                               : 0;
}

/// Adds to sums [2, channels] those of g and g d, or without `other` of d and d^2.
template <class T>
void channel_sums(Channels channels, Range rows, const ChannelInputs<T>& in, T* sums) {
  for (Index at = rows.begin * channels.cols; at < rows.end * channels.cols; ++at) {
    const Index c = channels.of(at / channels.cols, at % channels.cols);
    const T d = in.x[at] - in.center[c], g = in.other ? gated_other(in, at, c) : d;
    sums[c] += g;
    sums[channels.count + c] += g * d;
  }
}

template <class T>
void channel_affine(Channels channels, Range rows, const ChannelInputs<T>& in, const ChannelAffine<T>& a) {
  for (Index at = rows.begin * channels.cols; at < rows.end * channels.cols; ++at) {
    const Index c = channels.of(at / channels.cols, at % channels.cols);
    T y = (in.x[at] - in.center[c]) * a.scale[c] + a.shift[c];
    if (in.other) y += gated_other(in, at, c) * (a.other_scale ? a.other_scale[c] : 1);
    a.y[at] = a.relu && y < 0 ? 0 : y;
  }
}

}  // namespace reference

template <class T>
struct NormKernels {
  decltype(&reference::layer_norm<T>) layer_norm = reference::layer_norm<T>;
  decltype(&reference::layer_norm_backward<T>) layer_norm_backward = reference::layer_norm_backward<T>;
  decltype(&reference::channel_sums<T>) channel_sums = reference::channel_sums<T>;
  decltype(&reference::channel_affine<T>) channel_affine = reference::channel_affine<T>;
};

}  // namespace ego::kernels

#define EGO_KERNEL_BODY "ego/kernels/norm.inl"
#include "ego/kernels/simd/each_isa.inl"

namespace ego::kernels {
EGO_DISPATCH(NormKernels, norms)
}
