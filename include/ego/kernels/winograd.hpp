#pragma once

#include <algorithm>
#include <array>

#include "ego/kernels/conv.hpp"

// Winograd's F(4 x 4, 3 x 3) for inference (Lavin and Gray, 2016). A 6 x 6 patch gives 4 x 4 outputs by 36
// products over the channels, a quarter of the direct algorithm's. Small images take F(2 x 2, 3 x 3),
// with 16. The reference is the plain convolution.
namespace ego::kernels {

/// Some tiles of a chunk of channels-last images, numbered row by row through all of them.
struct WinogradTiles {
  const Conv& s;
  Range tiles;
  Index point_stride;  // of the transformed arrays, [points, tiles, channels or filters in whole vectors]

  static Index per_image(const Conv& s, Index side) {
    return ceil_div(s.height.out, side) * ceil_div(s.width.out, side);
  }
  /// Of a tile's outputs. The weights grow with it, so an image must have tiles enough to reuse them.
  static Index side(const Conv& s) { return per_image(s, 4) >= 12 ? 4 : 2; }
  static Index points(const Conv& s) { return (side(s) + 2) * (side(s) + 2); }

  /// A tile's image, and its first output's row and column.
  std::array<Index, 3> place(Index tile) const {
    const Index out = side(s), count = per_image(s, out), across = ceil_div(s.width.out, out);
    return {tile / count, tile % count / across * out, tile % across * out};
  }
};

template <class T>
struct WinogradKernels {
  void (*spread)(const WinogradTiles&, float* transformed, Images<const float> x) = nullptr;
  /// They are short and many, so the general GEMM's setup would cost a third as much again.
  void (*multiply)(const WinogradTiles&, float* products, const float* transformed, const float* packed,
                   Range points) = nullptr;
  /// Its epilogue knows no activation but ReLU.
  void (*collect)(const WinogradTiles&, Matrix<float> y, const float* products,
                  const Epilogue<float>&) = nullptr;
};

}  // namespace ego::kernels

#define EGO_KERNEL_BODY "ego/kernels/winograd.inl"
#include "ego/kernels/simd/each_isa.inl"

namespace ego::kernels {

EGO_DISPATCH(WinogradKernels, winograds)

/// Whether it pays. Small tiles save less than a weight in bytes does, and only in wide layers.
inline bool suits_winograd(const Conv& s, bool quantised = false) {
  const auto plain = [](const Window& w) { return w.kernel == 3 && w.stride == 1 && w.dilation == 1; };
  const Index side = WinogradTiles::side(s), tiles = WinogradTiles::per_image(s, side);
  return plain(s.height) && plain(s.width) && s.groups == 1 && tiles >= 12 &&
         (side == 4 ? std::min(s.channels, s.filters) >= 8 && 32 * tiles <= 3 * s.pixels()
                    : std::min(s.channels, s.filters) >= 128 && !quantised);
}

inline Index packed_winograd_size(const Conv& s) {
  return WinogradTiles::points(s) * packed_size<float>({s.channels, s.filters});
}

inline void pack_winograd_weight(const Conv& s, float* packed, const float* weight) {
  static constexpr double kSpread[6][3] = {{1 / 4., 0, 0},
                                           {-1 / 6., -1 / 6., -1 / 6.},
                                           {-1 / 6., 1 / 6., -1 / 6.},
                                           {1 / 24., 1 / 12., 1 / 6.},
                                           {1 / 24., -1 / 12., 1 / 6.},
                                           {0, 0, 1}};
  static constexpr double kSpreadSmall[4][3] = {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};
  const Index size = s.channels * s.filters, in = WinogradTiles::side(s) + 2;
  const auto* spread = in == 6 ? kSpread : kSpreadSmall;
  const pool::Scratch<float> point(size);
  for (Index p = 0; p < in * in; ++p) {
    std::array<float, 9> shares{};
    for (Index tap = 0; tap < 9; ++tap)
      shares[tap] = static_cast<float>(spread[p / in][tap / 3] * spread[p % in][tap % 3]);
    gemm<float>({1, size, 9, {shares.data()}, {weight, size}, {point.data()}});
    pack_b<float>({s.channels, s.filters}, packed + p * packed_size<float>({s.channels, s.filters}),
                  {point.data(), s.filters});
  }
}

/// y [images * pixels, filters]. Blocks of tiles go through all three steps within a core's cache.
inline void winograd(const Conv& s, Images<const float> x, Index images, const float* packed, Matrix<float> y,
                     const Epilogue<float>& epilogue) {
  const GemmKernels<float>& products = gemms<float>();
  const WinogradKernels<float>& own = winograds<float>();
  const Index points = WinogradTiles::points(s),
              count = images * WinogradTiles::per_image(s, WinogradTiles::side(s));
  const Index in = round_up(s.channels, products.lanes), out = round_up(s.filters, products.lanes);
  const Index most = std::max<Index>(1024 / (in + out), 28), cost = gemm_cost(s.channels * s.filters);
  // Threads that shared out few tiles would each stream all the weights. They share out each step instead.
  const bool by_steps = count <= most && in * out >= Index{128} * 128;
  parallel_for(count, by_steps ? 0 : points * cost + 32 * (in + out), [&](Range some) {
    const Index rows = round_up(ceil_div(some.size(), ceil_div(some.size(), most)), products.tile.rows);
    const Index stride = rows * std::max(in, out) | 16;  // points must not crowd the same cache sets
    const pool::Scratch<float> spread(points * stride), summed(points * stride);
    const OneThread alone(!by_steps);
    for (Index first = some.begin; first < some.end; first += rows) {
      // Whole tiles are multiplied. Rows past the block's end give results that nothing reads.
      const Index tiles = std::min(rows, some.end - first);
      const auto block = [&](Range r) { return WinogradTiles{s, {first + r.begin, first + r.end}, stride}; };
      parallel_for(tiles, points * in,
                   [&](Range r) { own.spread(block(r), spread.data() + r.begin * in, x); });
      parallel_for(points, tiles * cost, [&](Range r) {
        own.multiply(block({0, tiles}), summed.data(), spread.data(), packed, r);
      });
      parallel_for(tiles, points * out,
                   [&](Range r) { own.collect(block(r), y, summed.data() + r.begin * out, epilogue); });
    }
  });
  if (epilogue.act == Activation::identity || epilogue.act == Activation::relu) return;
  parallel_for(images * s.pixels(), 4 * s.filters, [&](Range rows) {
    elementwise<float>().unary(epilogue.act, {rows.size(), s.filters}, y.from(rows.begin),
                               y.from(rows.begin));
  });
}

}  // namespace ego::kernels
