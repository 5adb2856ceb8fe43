#pragma once

#include "ego/kernels/window.hpp"
#include "ego/tensor/views.hpp"

// What the ops on [batch, channels, ...] tensors share.
namespace ego {

/// A size along height and width. One number stands for both; 1-D ops read only the width.
struct Size2 {
  Index height, width;

  Size2(Index both = 0) : height(both), width(both) {}
  Size2(Index rows, Index cols) : height(rows), width(cols) {}
};

/// The stride order in which channels lie side by side.
inline Dims channels_last_order(Index rank) { return all_axes(rank).without(1) + Dims{1}; }

/// The same shape and values, with channels side by side in memory, as convolutions return them.
template <class T>
Tensor<T> channels_last(const Tensor<T>& x) {
  if (x.rank() < 2) fail<ShapeError>("channels_last", "x ", x.shape(), " has no channel axis");
  return contiguous(x, channels_last_order(x.rank()));
}

namespace detail {

inline void check_images(const char* op, const Shape& x, Index dims) {
  if (x.rank() != dims + 2) {
    fail<ShapeError>(op, "x ", x, " must be ",
                     dims == 1 ? "[batch, channels, length]" : "[batch, channels, height, width]");
  }
}

/// Completes a window, which has all but its output size, given the zeros after the input.
inline kernels::Window slide(const char* op, const Shape& x, kernels::Window w, Index pad_after) {
  if (w.kernel < 1 || w.stride < 1 || w.dilation < 1 || w.pad < 0) {
    fail<ShapeError>(op, "kernel ", w.kernel, ", stride ", w.stride, " and dilation ", w.dilation,
                     " must be positive, and padding ", w.pad, " not negative");
  }
  const Index room = w.size + pad_after - 1 - w.at(0, w.kernel - 1);
  if (room < 0 || w.size == 0) {
    fail<ShapeError>(op, "x ", x, " with padding ", w.pad, " is smaller than a kernel of ", w.kernel,
                     " at dilation ", w.dilation);
  }
  w.out = room / w.stride + 1;
  return w;
}

/// [batch, channels, (height,) width].
inline Shape image_shape(Index dims, Index batch, Index channels, Index height, Index width) {
  return dims == 1 ? Shape{batch, channels, width} : Shape{batch, channels, height, width};
}

}  // namespace detail
}  // namespace ego
