#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "ego/kernels/gemm.hpp"

// Products of bytes with exact 32-bit sums. Four bytes along the sum make a word, and words travel in
// matrices of float, so convolutions lay them out with the same tables as ever.
//
// An input is a code from 0 to 255, with x = (code - zero) * step. AVX2 holds a pair of products in 16 bits,
// so the weights of one sign in each half of a word add up to at most kRoom, and it never saturates. If that
// also holds for the like halves of two words together, b is roomy, and AVX2 widens only half as often.
namespace ego::kernels {

inline constexpr int kRoom = 128;

namespace reference {

inline void encode(const Narrow& n, Extent e, Matrix<float> words, In<float> x) {
  for (Index i = 0; i < e.rows; ++i) {
    auto* codes = reinterpret_cast<std::uint8_t*>(words.row(i));
    for (Index j = 0; j < round_up(e.cols, 4); ++j) {
      const float level =
          std::nearbyint(std::fma(j < e.cols ? x(i, j) : 0, n.inverse_step, static_cast<float>(n.zero)));
      codes[j] = static_cast<std::uint8_t>(level > 0 ? std::min(level, 255.F) : 0) ^ n.flip;
    }
  }
}

inline void multiply_integers(const Gemm<float>& g) {
  const Narrow& n = *g.narrow;
  const Index words = n.depth - 2;
  const pool::Scratch<float> own(words);
  for (Index i = 0; i < g.m; ++i) {
    if (!n.encoded) encode(n, {1, g.k}, {own.data()}, g.a.from(i));
    for (Index j = 0; j < g.n; ++j) {
      const float* column = g.packed_b + j * n.depth;
      auto sum = std::bit_cast<std::int32_t>(column[0]);
      for (Index p = 0; p < 4 * words; ++p) {
        sum += reinterpret_cast<const std::uint8_t*>(n.encoded ? &g.a(i, p / 4) : &own[p / 4])[p % 4] *
               reinterpret_cast<const std::int8_t*>(column + 2)[p];
      }
      const float product = static_cast<float>(sum) * column[1], one = 1;
      multiply<float>({1, 1, 1, {&product}, {&one}, g.c.from(i, j), g.epilogue.from(i, j)});
    }
  }
}

}  // namespace reference

/// Both functions run on the calling thread. encode() may write to the gaps between its rows.
struct IntegerKernels {
  decltype(&reference::encode) encode = reference::encode;
  decltype(&reference::multiply_integers) multiply = reference::multiply_integers;
  Extent tile = {1, 1};
  Index lanes = 1;
  std::uint8_t flip = 0;  // 0x80 where the instructions take both sides signed

  /// For sums of `depth` terms, on inputs from `low` <= 0 to `high` >= 0.
  Narrow format(Index depth, float low, float high) const {
    const float inverse_step = 255 / (high - low);
    return {multiply,     encode,
            tile,         ceil_div(depth, 4) + 2,
            inverse_step, static_cast<std::uint8_t>(std::lround(-low * inverse_step)),
            flip};
  }

  /// Lays codes [depth, columns] out in zeroed panels. Above its words, a column has the sum to start from,
  /// which takes out the inputs' zero, and the value of one unit of the sum.
  void pack(const Narrow& n, Extent e, float* packed, Matrix<const std::int8_t> codes,
            const float* scales) const {
    for (Index j = 0; j < e.cols; ++j) {
      const Index first = j / tile.cols * tile.cols,
                  stride = round_up(std::min(tile.cols, e.cols - first), lanes);
      float* column = packed + first * n.depth + j - first;
      std::int32_t start = 0;
      for (Index p = 0; p < e.rows; ++p) {
        reinterpret_cast<std::int8_t*>(column + (2 + p / 4) * stride)[p % 4] = codes(p, j);
        start -= (n.zero - flip) * codes(p, j);
      }
      column[0] = std::bit_cast<float>(start), column[stride] = scales[j] / n.inverse_step;
    }
  }
};

}  // namespace ego::kernels

#ifdef EGO_KERNEL_BODIES
#include "ego/kernels/simd/bytes.hpp"
#endif

namespace ego::kernels {
inline namespace EGO_LINKAGE {
#ifdef EGO_KERNEL_BODIES
EGO_DEFINITION const IntegerKernels& integers() { return integers_for(active_isa()); }
#else
const IntegerKernels& integers();
#endif
}  // namespace EGO_LINKAGE
}  // namespace ego::kernels
