#pragma once

#include <cmath>

#include "ego/kernels/matrix.hpp"
#include "ego/kernels/simd/dispatch.hpp"

// Dense [rows, cols] arrays, on the calling thread. Layer norm works along rows and batch norm down
// columns. Sums are taken around a value from the data, so a large offset does not cancel them to noise.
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

/// Batch norm's two sums over rows, added to `first` and `second` [cols]. With d = x - center, they are
/// of d and d^2 or, given dy, of g and g d. g is dy where `rectified` is absent or positive.
template <class T>
struct ColumnSums {
  const T *x, *center, *dy, *rectified;
  T *first, *second;
};

/// y = (x - center) * scale + shift + other * other_scale, with all factors per column. That is batch norm
/// with a residual, and also its gradient. `other` counts where `rectified` is absent or positive.
template <class T>
struct ColumnAffine {
  const T *x, *center, *scale, *shift;
  const T *other = nullptr, *other_scale = nullptr, *rectified = nullptr;
  bool relu = false;
  T* y = nullptr;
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
void column_sums(Index cols, Range rows, const ColumnSums<T>& s) {
  for (Index at = rows.begin * cols; at < rows.end * cols; ++at) {
    const T d = s.x[at] - s.center[at % cols];
    const T g = !s.dy ? d : !s.rectified || s.rectified[at] > 0 ? s.dy[at] : 0;
    s.first[at % cols] += g;
    s.second[at % cols] += g * d;
  }
}

template <class T>
void column_affine(Index cols, Range rows, const ColumnAffine<T>& a) {
  for (Index at = rows.begin * cols; at < rows.end * cols; ++at) {
    const Index j = at % cols;
    T y = (a.x[at] - a.center[j]) * a.scale[j] + a.shift[j];
    if (a.other && (!a.rectified || a.rectified[at] > 0)) {
      y += a.other[at] * (a.other_scale ? a.other_scale[j] : 1);
    }
    a.y[at] = a.relu && y < 0 ? 0 : y;
  }
}

}  // namespace reference

template <class T>
struct NormKernels {
  decltype(&reference::layer_norm<T>) layer_norm = reference::layer_norm<T>;
  decltype(&reference::layer_norm_backward<T>) layer_norm_backward = reference::layer_norm_backward<T>;
  decltype(&reference::column_sums<T>) column_sums = reference::column_sums<T>;
  decltype(&reference::column_affine<T>) column_affine = reference::column_affine<T>;
};

}  // namespace ego::kernels

#define EGO_KERNEL_BODY "ego/kernels/norm.inl"
#include "ego/kernels/simd/each_isa.inl"

namespace ego::kernels {
EGO_DISPATCH(NormKernels, norms)
}
