#pragma once

#include <algorithm>

#include "ego/base/index.hpp"

namespace ego::kernels {

/// A window that slides along one axis of an image, for convolution and pooling.
struct Window {
  Index size = 1, out = 1;  // of the input and the output
  Index kernel = 1;         // 0 for adaptive pooling, where the windows share the input out
  Index stride = 1, dilation = 1;
  Index pad = 0;  // zeros before the input; `out` implies those after it

  /// The input position under `tap` of window `o`. Outside [0, size) is padding.
  Index at(Index o, Index tap) const { return o * stride + tap * dilation - pad; }
  bool inside(Index position) const { return position >= 0 && position < size; }

  /// The input with as much padding as the windows reach.
  Index padded_size() const { return std::max(size, at(out - 1, kernel - 1) + 1) + pad; }

  /// The input positions that pooling window `o` covers.
  Range covered(Index o) const {
    if (kernel == 0) return {o * size / out, ceil_div((o + 1) * size, out)};
    return {std::max<Index>(at(o, 0), 0), std::min(at(o, kernel), size)};
  }

  /// Whether every input position is in exactly one window.
  bool tiles() const {
    return kernel == 0 ? size % out == 0 : kernel == stride && pad == 0 && out * kernel == size;
  }
};

}  // namespace ego::kernels
