#pragma once

#include <algorithm>

#include "ego/kernels/gemm.hpp"
#include "ego/kernels/pooling.hpp"
#include "ego/kernels/window.hpp"

// What a convolution computes, and its plain reference. conv_gemm.hpp has the tuned form.
namespace ego::kernels {

/// Images with any strides.
template <class T>
struct Images {
  T* data = nullptr;
  Index image = 0, channel = 0, row = 0, col = 0;

  T& operator()(Index n, Index c, Index h, Index w) const {
    return data[n * image + c * channel + h * row + w * col];
  }
  Images from(Index n) const { return {data + n * image, image, channel, row, col}; }
};

/// Weights are dense [kernel height, kernel width, channels / groups, filters], which is the right side of a
/// GEMM as it stands. Outputs and all gradients of images are dense and channels-last.
struct Conv {
  Index batch = 0, channels = 0, filters = 0, groups = 1;
  Window height, width;
  Index pool_height = 1, pool_width = 1;  // max pooling without overlap, before the activation

  Index group_channels() const { return channels / groups; }
  Index group_filters() const { return filters / groups; }
  Index taps() const { return height.kernel * width.kernel; }
  Index depth() const { return group_channels() * taps(); }  // weights per filter
  Index pixels() const { return height.out * width.out; }    // per image, before pooling
  Index macs() const { return batch * pixels() * filters * depth(); }

  /// Each filter reads one channel, its own. The input must then be channels-last.
  bool depthwise() const { return groups > 1 && groups == channels && groups == filters; }
  bool pooled() const { return pool_height * pool_width > 1; }
  Pooling pooling() const {
    return {true,
            filters,
            {height.out, height.out / pool_height, pool_height, pool_height},
            {width.out, width.out / pool_width, pool_width, pool_width}};
  }
};

template <class T>
struct ConvForward {
  Images<const T> x;
  const T *weight, *packed;  // packed: from pack_conv_weight(), or null
  Epilogue<T> epilogue;      // over [batch * output pixels, filters]; with pooling there is no `add`
  T* y;
  T* winners;  // of the pooling, or null
  const Narrow* narrow =
      nullptr;            // if `packed` holds bytes, with each tap's channels filled up to whole words
  bool winograd = false;  // if it is from pack_winograd_weight(); x must then be channels-last
};

template <class T>
struct ConvBackward {
  Images<const T> x;
  const T *weight, *winners;
  const T* dz;      // the gradient at the activation's input
  T *dx, *dweight;  // either may be null
  bool adds_to_dx = false;
};

namespace reference {

/// Calls visit(out, weight, n, c, h, w) for every product, with the offsets of its output and its weight.
template <class Visit>
void each_product(const Conv& s, const Visit& visit) {
  for (Index out = 0; out < s.batch * s.pixels() * s.filters; ++out) {
    const Index filter = out % s.filters, pixel = out / s.filters % s.pixels();
    for (Index k = 0; k < s.depth(); ++k) {
      const Index c = filter / s.group_filters() * s.group_channels() + k % s.group_channels(),
                  tap = k / s.group_channels();
      const Index h = s.height.at(pixel / s.width.out, tap / s.width.kernel);
      const Index w = s.width.at(pixel % s.width.out, tap % s.width.kernel);
      if (s.height.inside(h) && s.width.inside(w)) {
        visit(out, k * s.filters + filter, out / s.filters / s.pixels(), c, h, w);
      }
    }
  }
}

template <class T>
void conv_forward(const Conv& s, const ConvForward<T>& a) {
  pool::Vector<T> sums(s.batch * s.pixels() * s.filters);
  each_product(s, [&](Index out, Index k, Index n, Index c, Index h, Index w) {
    sums[out] += a.x(n, c, h, w) * a.weight[k];
  });
  const auto& [bias, add, act, before_act, scale] = a.epilogue;
  for (Index out = 0; scale && out < std::ssize(sums); ++out) sums[out] *= scale[out % s.filters];
  pool_forward(s.pooling(), s.batch, a.y, a.winners, sums.data());
  for (Index out = 0; out < s.batch * s.pooling().out_size(); ++out) {
    const T z = a.y[out] + (bias ? bias[out % s.filters] : 0) + (add ? add.data[out] : 0);
    if (before_act) before_act.data[out] = z;
    a.y[out] = apply(act, z);
  }
}

template <class T>
void conv_backward(const Conv& s, const ConvBackward<T>& a) {
  pool::Vector<T> unpooled(s.batch * s.pixels() * s.filters);
  if (s.pooled()) pool_backward(s.pooling(), s.batch, unpooled.data(), a.dz, a.winners);
  const T* dz = s.pooled() ? unpooled.data() : a.dz;
  if (a.dx && !a.adds_to_dx) std::fill_n(a.dx, s.batch * s.height.size * s.width.size * s.channels, T{0});
  if (a.dweight) std::fill_n(a.dweight, s.filters * s.depth(), T{0});
  each_product(s, [&](Index out, Index k, Index n, Index c, Index h, Index w) {
    if (a.dx) a.dx[((n * s.height.size + h) * s.width.size + w) * s.channels + c] += dz[out] * a.weight[k];
    if (a.dweight) a.dweight[k] += dz[out] * a.x(n, c, h, w);
  });
}

}  // namespace reference
}  // namespace ego::kernels
