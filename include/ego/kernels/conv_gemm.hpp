#pragma once

#include <optional>

#include "ego/kernels/conv_gradient.hpp"
#include "ego/kernels/winograd.hpp"

// Convolution as GEMMs whose left matrix is the image itself: one table gives the corner of each patch,
// another the taps within a patch. Images go through in chunks that fit a core's cache, so padding and
// pooling never touch main memory. Sums run over (tap, channel), which walks channels-last images in order.
namespace ego::kernels {

/// 0 if the kernel reads the weights as they are.
inline Index packed_conv_size(const Conv& s) {
  return s.depthwise() ? 0 : s.groups * packed_size<float>({s.depth(), s.group_filters()});
}

inline void pack_conv_weight(const Conv& s, float* packed, const float* weight) {
  conv_detail::pack_groups(s, {s.depth(), s.group_filters()}, packed, {weight, s.filters});
}

// The reference serves every type but float, for which these overloads win.
using reference::conv_backward;
using reference::conv_forward;

inline void conv_forward(const Conv& s, const ConvForward<float>& a) {
  using namespace conv_detail;
  if (s.batch == 0) return;
  if (suits_sliding(s, a)) {
    return parallel_for(s.batch * (s.height.out / s.pool_height), 2 * s.pool_height * s.width.out * s.filters,
                        [&](Range rows) { depthwises<float>().slide(s, a, rows); });
  }
  const Chunks chunks(s);
  Conv words = s;  // as the products see it
  if (a.narrow != nullptr) words.channels = ceil_div(s.channels, 4);
  const Index row = s.width.size * words.channels;
  const Patches patches(
      words,
      a.narrow != nullptr ? Images<const float>{nullptr, s.height.size * row, 1, row, words.channels} : a.x,
      a.winograd ? 0 : chunks.images);
  const Pooling pooling = s.pooling();
  const Index pixels_out = pooling.height.out * pooling.width.out;
  const pool::Scratch<float> own(a.packed == nullptr && chunks.several() ? packed_conv_size(s) : 0);
  if (own.data() != nullptr) pack_conv_weight(s, own.data(), a.weight);
  const float* packed = a.packed != nullptr ? a.packed : own.data();
  parallel_parts(chunks.parts, [&](Index part) {
    const Padded padded(patches.border, a.winograd ? 0 : chunks.images, a.narrow);
    const pool::Scratch<float> unpooled(s.pooled() ? chunks.images * pooling.in_size() : 0);
    chunks.each(part, [&](Index first, Index images) {
      float* y = a.y + first * pooling.out_size();
      const Epilogue<float> finish = a.epilogue.from(first * pixels_out, 0);
      const Epilogue<float> fused =
          s.pooled() ? Epilogue<float>{.bias = finish.bias, .scale = finish.scale} : finish;
      const Matrix<float> c{s.pooled() ? unpooled.data() : y, s.filters};
      if (a.winograd) {
        winograd(s, a.x.from(first), images, packed, c, fused);
      } else {
        const float* x = a.narrow != nullptr ? padded.encode(*a.narrow, a.x.from(first), images, s.channels)
                                             : padded.load(a.x.from(first), images);
        for_groups(s,
                   {images * s.pixels(),
                    s.group_filters(),
                    s.depth(),
                    patches.matrix(x),
                    {a.weight, s.filters},
                    c,
                    fused,
                    packed,
                    a.narrow},
                   patches.group_stride, s.group_filters());
      }
      if (!s.pooled()) return;
      float* z = finish.before_act ? finish.before_act.data : y;
      poolings<float>().forward(pooling, images, z, advanced(a.winners, first * pooling.out_size()), c.data);
      elementwise<float>().unary(finish.act, {1, images * pooling.out_size()}, {y}, {z});
    });
  });
}

inline void conv_backward(const Conv& s, const ConvBackward<float>& a) {
  using namespace conv_detail;
  if (s.batch == 0) return reference::conv_backward(s, a);
  const Chunks chunks(s);
  const Pooling pooling = s.pooling();
  const Index weights = s.filters * s.depth();
  std::optional<Patches> patches;
  std::optional<InputGradient> input_gradient;
  if (a.dweight != nullptr) patches.emplace(s, a.x, chunks.images);
  if (a.dx != nullptr) input_gradient.emplace(s, a.weight, chunks.images, chunks.several());
  const pool::Scratch<float> partial(patches ? (chunks.parts - 1) * weights : 0);  // the other parts' dweight

  parallel_parts(chunks.parts, [&](Index part) {
    const Padded padded_x(patches ? patches->border : Border{}, chunks.images);
    const Padded padded_dz(input_gradient ? input_gradient->border() : Border{}, chunks.images);
    const pool::Scratch<float> unpooled(s.pooled() ? chunks.images * pooling.in_size() : 0);
    bool adds = false;
    chunks.each(part, [&](Index first, Index images) {
      const float* dz = a.dz + first * pooling.out_size();
      if (s.pooled()) {
        poolings<float>().backward(pooling, images, unpooled.data(), dz,
                                   a.winners + first * pooling.out_size());
        dz = unpooled.data();
      }
      if (patches) {
        const Matrix<const float> x = patches->matrix(padded_x.load(a.x.from(first), images)).transposed();
        const Matrix<float> c{part == 0 ? a.dweight : partial.data() + (part - 1) * weights, s.filters};
        for_groups(s,
                   {s.depth(),
                    s.group_filters(),
                    images * s.pixels(),
                    x,
                    {dz, s.filters},
                    c,
                    {.add = adds ? c : Matrix<float>{}}},
                   patches->group_stride, s.group_filters());
        adds = true;
      }
      if (input_gradient) {
        const Images<const float> dense{dz, pooling.in_size(), 1, s.width.out * s.filters, s.filters};
        float* dx = a.dx + first * s.height.size * s.width.size * s.channels;
        input_gradient->run(padded_dz.load(dense, images), images, dx, a.adds_to_dx);
      }
    });
  });
  if (patches)
    add_partial_sums<float>({s.depth(), s.filters}, {a.dweight, s.filters}, partial.data(), chunks.parts - 1);
}

}  // namespace ego::kernels
