#pragma once

#include <type_traits>

#include "ego/base/index.hpp"

namespace ego::kernels {

/// Where the entries along one axis lie: evenly spaced, or at the offsets in a table.
struct Axis {
  Index stride = 1;
  const Index* offsets = nullptr;

  constexpr Axis(Index step = 1) : stride(step) {}
  static constexpr Axis table(const Index* offsets) {
    Axis axis(0);
    axis.offsets = offsets;
    return axis;
  }

  Index operator[](Index i) const { return offsets != nullptr ? offsets[i] : i * stride; }
  bool dense() const { return stride == 1; }

  /// How many of the entries [first, end) lie side by side from the first on.
  Index dense_run(Index first, Index end) const {
    Index next = dense() ? end : first + 1;
    while (next < end && (*this)[next] == (*this)[next - 1] + 1) ++next;
    return next - first;
  }
};

/// Entry (i, j) is data[rows[i] + cols[j]]. Strides give transposes, slices and broadcasts. Tables give
/// the patches of an image, which is how a convolution becomes a GEMM with no im2col buffer.
template <class T>
struct Matrix {
  T* data = nullptr;
  Axis rows = 0, cols = 1;

  T* row(Index i) const { return data + rows[i]; }
  T& operator()(Index i, Index j) const { return data[rows[i] + cols[j]]; }
  explicit operator bool() const { return data != nullptr; }

  Matrix transposed() const { return {data, cols, rows}; }

  /// The part that starts at (i, j). An absent matrix stays absent.
  Matrix from(Index i, Index j = 0) const {
    if (data == nullptr) return *this;
    Matrix part = {data + i * rows.stride + j * cols.stride, rows, cols};
    if (rows.offsets != nullptr) part.rows.offsets += i;
    if (cols.offsets != nullptr) part.cols.offsets += j;
    return part;
  }

  operator Matrix<const T>() const
    requires(!std::is_const_v<T>)
  {
    return {data, rows, cols};
  }
};

/// An input of a kernel on T. It takes no part in deducing T, so a writable matrix converts to it.
template <class T>
using In = std::type_identity_t<Matrix<const T>>;

struct Extent {
  Index rows = 0, cols = 0;
};

/// `p + n`, for a pointer that may be null.
template <class T>
T* advanced(T* p, Index n) {
  return p != nullptr ? p + n : nullptr;
}

}  // namespace ego::kernels
