#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "ego/tensor/create.hpp"
#include "ego/tensor/views.hpp"

namespace ego {

/// Pictures [..., height, width], with each square of `factor` pixels averaged into one. What is left over at
/// the edges is dropped.
inline Tensor<std::uint8_t> shrink(const Tensor<std::uint8_t>& pictures, Index factor) {
  if (pictures.rank() < 2 || factor < 1 ||
      factor > std::min<Index>({pictures.dim(-2), pictures.dim(-1), 256}))
    fail<ShapeError>("shrink", "cannot shrink pictures ", pictures.shape(), " by ", factor);
  if (factor == 1) return pictures;
  const Tensor<std::uint8_t> x = raw::contiguous(pictures);
  const Index height = x.dim(-2) / factor, width = x.dim(-1) / factor, row = x.dim(-1);
  const Tensor<std::uint8_t> y = empty<std::uint8_t>(x.shape().with(-2, height).with(-1, width));
  const OpScope scope("shrink", {.bytes = x.bytes() + y.bytes()});
  parallel_for(y.numel() / width, factor * row / 4,
               [&, out = y.mutable_data(), in = x.data(), tall = x.dim(-2)](Range rows) {
                 for (Index i = rows.begin; i < rows.end; ++i) {
                   const std::uint8_t* from = in + (i / height * tall + i % height * factor) * row;
                   Index j = 0;
                   for (; factor == 2 && j + 16 <= width;
                        j += 16) {  // constant counts, which compilers vectorise even at -O2
                     std::uint16_t upper[16], lower[16];  // pairs of pixels
                     std::memcpy(upper, from + 2 * j, sizeof upper),
                         std::memcpy(lower, from + row + 2 * j, sizeof lower);
                     std::uint8_t means[16];
                     for (Index k = 0; k < 16; ++k)
                       means[k] = static_cast<std::uint16_t>((upper[k] & 255) + (upper[k] >> 8) +
                                                             (lower[k] & 255) + (lower[k] >> 8) + 2) >>
                                  2;
                     std::copy_n(means, 16, out + i * width + j);
                   }
                   for (; j < width; ++j) {
                     Index total = factor * factor / 2;
                     for (Index down = 0; down < factor; ++down) {
                       for (Index k = 0; k < factor; ++k) total += from[down * row + j * factor + k];
                     }
                     out[i * width + j] = static_cast<std::uint8_t>(total / (factor * factor));
                   }
                 }
               });
  return y;
}

}  // namespace ego
