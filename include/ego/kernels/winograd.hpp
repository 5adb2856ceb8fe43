#pragma once

#include <algorithm>
#include <array>

#include "ego/kernels/conv.hpp"

// Winograd's F(4 x 4, 3 x 3) for inference (Lavin and Gray, 2016). A 6 x 6 patch gives 4 x 4 outputs by 36
// products over the channels, a quarter of the direct algorithm's. Its reference is the plain convolution.
namespace ego::kernels {

/// Some tiles of a chunk of channels-last images, numbered row by row through all of them.
struct WinogradTiles {
  static constexpr Index kOut = 4, kIn = 6, kPoints = kIn * kIn;

  const Conv& s;
  Range tiles;
  Index point_stride;  // of the transformed arrays, [points, tiles, channels or filters in whole vectors]

  static Index across(const Conv& s) { return ceil_div(s.width.out, kOut); }
  static Index per_image(const Conv& s) { return ceil_div(s.height.out, kOut) * across(s); }

  /// A tile's image, and its first output's row and column.
  std::array<Index, 3> place(Index tile) const {
    return {tile / per_image(s), tile % per_image(s) / across(s) * kOut, tile % across(s) * kOut};
  }
};

template <class T>
struct WinogradKernels {
  void (*spread)(const WinogradTiles&, float* transformed, Images<const float> x) = nullptr;
  /// All the products. They are short and many, so the general GEMM's setup would cost a third as much again.
  void (*multiply)(const WinogradTiles&, float* products, const float* transformed,
                   const float* packed) = nullptr;
  /// Its epilogue knows no activation but ReLU.
  void (*collect)(const WinogradTiles&, Matrix<float> y, const float* products,
                  const Epilogue<float>&) = nullptr;
};

}  // namespace ego::kernels

#define EGO_KERNEL_BODY "ego/kernels/winograd.inl"
#include "ego/kernels/simd/each_isa.inl"

namespace ego::kernels {

EGO_DISPATCH(WinogradKernels, winograds)

/// Whether it pays. The weights grow fourfold, so an image must have tiles enough to reuse them.
inline bool suits_winograd(const Conv& s) {
  const auto plain = [](const Window& w) { return w.kernel == 3 && w.stride == 1 && w.dilation == 1; };
  const Index tiles = WinogradTiles::per_image(s);
  return plain(s.height) && plain(s.width) && s.groups == 1 && std::min(s.channels, s.filters) >= 8 &&
         tiles >= 12 && 32 * tiles <= 3 * s.pixels();
}

inline Index packed_winograd_size(const Conv& s) {
  return WinogradTiles::kPoints * packed_size<float>({s.channels, s.filters});
}

inline void pack_winograd_weight(const Conv& s, float* packed, const float* weight) {
  static constexpr double kSpread[6][3] = {{1 / 4., 0, 0},
                                           {-1 / 6., -1 / 6., -1 / 6.},
                                           {-1 / 6., 1 / 6., -1 / 6.},
                                           {1 / 24., 1 / 12., 1 / 6.},
                                           {1 / 24., -1 / 12., 1 / 6.},
                                           {0, 0, 1}};
  const Index size = s.channels * s.filters;
  const pool::Scratch<float> point(size);
  for (Index p = 0; p < WinogradTiles::kPoints; ++p) {
    std::array<float, 9> shares{};
    for (Index tap = 0; tap < 9; ++tap)
      shares[tap] = static_cast<float>(kSpread[p / 6][tap / 3] * kSpread[p % 6][tap % 3]);
    gemm<float>({1, size, 9, {shares.data()}, {weight, size}, {point.data()}});
    pack_b<float>({s.channels, s.filters}, packed + p * packed_size<float>({s.channels, s.filters}),
                  {point.data(), s.filters});
  }
}

/// y [images * pixels, filters]. Blocks of tiles go through all three steps within a core's cache.
inline void winograd(const Conv& s, Images<const float> x, Index images, const float* packed, Matrix<float> y,
                     const Epilogue<float>& epilogue) {
  constexpr Index kPoints = WinogradTiles::kPoints;
  const GemmKernels<float>& products = gemms<float>();
  const Index count = images * WinogradTiles::per_image(s);
  const Index in = round_up(s.channels, products.lanes), out = round_up(s.filters, products.lanes);
  const Index most = std::max<Index>(1024 / (in + out), 28);
  parallel_for(count, gemm_cost(kPoints * s.channels * s.filters) + 32 * (in + out), [&](Range own) {
    const Index blocks = ceil_div(own.size(), most),
                rows = round_up(ceil_div(own.size(), blocks), products.tile.rows);
    const Index stride = rows * std::max(in, out) | 16;  // points must not crowd the same cache sets
    const pool::Scratch<float> spread(kPoints * stride), summed(kPoints * stride);
    for (Index first = own.begin; first < own.end; first += rows) {
      // Whole tiles are multiplied. Rows past the block's end give results that nothing reads.
      const WinogradTiles block{s, {first, std::min(first + rows, own.end)}, stride};
      winograds<float>().spread(block, spread.data(), x);
      winograds<float>().multiply(block, summed.data(), spread.data(), packed);
      winograds<float>().collect(block, y, summed.data(), epilogue);
    }
  });
  if (epilogue.act == Activation::identity || epilogue.act == Activation::relu) return;
  parallel_for(images * s.pixels(), 4 * s.filters, [&](Range rows) {
    elementwise<float>().unary(epilogue.act, {rows.size(), s.filters}, y.from(rows.begin),
                               y.from(rows.begin));
  });
}

}  // namespace ego::kernels
