#pragma once

#include <algorithm>
#include <cstdint>

#include "ego/base/parallel.hpp"
#include "ego/base/pool.hpp"
#include "ego/kernels/elementwise.hpp"
#include "ego/kernels/reduce.hpp"

namespace ego::kernels {

/// What happens to a product on its way to memory: c = act(a b * scale + bias + add).
template <class T>
struct Epilogue {
  const T* bias = nullptr;  // [n]
  Matrix<const T> add{};    // [m, n]; may be c itself, which accumulates
  Activation act = Activation::identity;
  Matrix<T> before_act{};    // [m, n]; if present, also gets act's input
  const T* scale = nullptr;  // [n]; a folded batch norm

  Epilogue from(Index i, Index j) const {
    return {advanced(bias, j), add.from(i, j), act, before_act.from(i, j), advanced(scale, j)};
  }
};

template <class T>
struct Gemm;

/// How to multiply by a b that is packed in fewer bits. integer.hpp has the details for bytes.
struct Narrow {
  void (*multiply)(const Gemm<float>&);
  void (*encode)(const Narrow&, Extent, Matrix<float> words, In<float> x);  // null if a stays float
  Extent tile;
  Index depth;  // 32-bit words in a column of the packed b
  float inverse_step = 0;
  std::uint8_t zero = 0, flip = 0;
  bool roomy = false;    // see integer.hpp
  bool encoded = false;  // a holds words already, with a table for its columns
};

/// c [m, n] = a [m, k] b [k, n]. The columns of c and of the epilogue's matrices are dense.
template <class T>
struct Gemm {
  Index m = 0, n = 0, k = 0;
  Matrix<const T> a{}, b{};
  Matrix<T> c{};
  Epilogue<T> epilogue{};
  const T* packed_b = nullptr;     // from pack_b(), for a b that is used many times; then b is not read
  const Narrow* narrow = nullptr;  // the format of packed_b, if that is not T

  /// The product that gives these rows and columns of c. A packed b is cut at multiples of `tile.cols`.
  Gemm part(Range rows, Range cols) const {
    return {rows.size(),
            cols.size(),
            k,
            a.from(rows.begin),
            b.from(0, cols.begin),
            c.from(rows.begin, cols.begin),
            epilogue.from(rows.begin, cols.begin),
            advanced(packed_b, cols.begin * (narrow != nullptr ? narrow->depth : k)),
            narrow};
  }
};

namespace reference {

template <class T>
void pack(Extent e, T* packed, In<T> b) {
  copy<T>(e, {packed, 1, e.rows}, b);
}

template <class T>
void multiply(const Gemm<T>& g) {
  const Matrix<const T> b = g.packed_b != nullptr ? Matrix<const T>{g.packed_b, 1, g.k} : g.b;
  const auto& [bias, add, act, before_act, scale] = g.epilogue;
  for (Index i = 0; i < g.m; ++i) {
    for (Index j = 0; j < g.n; ++j) {
      T sum = 0;
      for (Index p = 0; p < g.k; ++p) sum += g.a(i, p) * b(p, j);
      sum = sum * (scale ? scale[j] : 1) + (bias ? bias[j] : 0) + (add ? add(i, j) : 0);
      if (before_act) before_act(i, j) = sum;
      g.c(i, j) = apply(act, sum);
    }
  }
}

}  // namespace reference

/// Both functions run on the calling thread.
template <class T>
struct GemmKernels {
  decltype(&reference::pack<T>) pack = reference::pack<T>;
  decltype(&reference::multiply<T>) multiply = reference::multiply<T>;
  Extent tile = {1, 1};  // the block of c that stays in registers
  Index lanes = 1;
  void (*multiply_halves)(const Gemm<float>&) = nullptr;  // one row, by panels of half precision
};

}  // namespace ego::kernels

#define EGO_KERNEL_BODY "ego/kernels/gemm.inl"
#include "ego/kernels/simd/each_isa.inl"

namespace ego::kernels {

EGO_DISPATCH(GemmKernels, gemms)

/// parallel_for's cost of `macs` multiply-adds.
constexpr Index gemm_cost(Index macs) { return macs / 16; }

template <class T>
Index packed_size(Extent b) {
  return b.rows * round_up(b.cols, gemms<T>().lanes);
}

/// Lays b [k, n] out as the active instruction set reads it, in packed_size() values.
template <class T>
void pack_b(Extent e, T* packed, In<T> b) {
  const Index panel = gemms<T>().tile.cols;
  parallel_for(ceil_div(e.cols, panel), e.rows * panel, [&](Range panels) {
    const Index first = panels.begin * panel, last = std::min(panels.end * panel, e.cols);
    gemms<T>().pack({e.rows, last - first}, packed + first * e.rows, b.from(0, first));
  });
}

/// c += each of `count` dense matrices, which other threads have summed.
template <class T>
void add_partial_sums(Extent e, Matrix<T> c, const T* partial, Index count) {
  parallel_for(e.rows, e.cols * count, [&](Range rows) {
    for (Index part = 0; part < count; ++part) {
      elementwise<T>().binary(Binary::add, {rows.size(), e.cols}, c.from(rows.begin), c.from(rows.begin),
                              {partial + (part * e.rows + rows.begin) * e.cols, e.cols});
    }
  });
}

/// A small c under a long sum, as in a weight's gradient: each thread sums its share of k on its own.
template <class T>
void gemm_by_depth(const Gemm<T>& g, Index parts) {
  const Index size = g.m * g.n;
  const pool::Scratch<T> partial((parts - 1) * size);
  parallel_parts(parts, [&](Index part) {
    const Range depth = share_of(g.k, part, parts);
    Gemm<T> share{g.m, g.n, depth.size(), g.a.from(0, depth.begin), g.b.from(depth.begin), g.c, g.epilogue};
    if (part > 0) {
      share.c = {partial.data() + (part - 1) * size, g.n};
      share.epilogue = {.scale = g.epilogue.scale};
    }
    gemms<T>().multiply(share);
  });
  add_partial_sums<T>({g.m, g.n}, g.c, partial.data(), parts - 1);
}

/// Runs the product on as many threads as it is worth.
template <class T>
void gemm(const Gemm<T>& g) {
  GemmKernels<T> kernels = gemms<T>();
  if constexpr (std::is_same_v<T, float>) {
    if (g.narrow != nullptr) kernels.multiply = g.narrow->multiply, kernels.tile = g.narrow->tile;
  }
  const Index row_tiles = ceil_div(g.m, kernels.tile.rows), panels = ceil_div(g.n, kernels.tile.cols);
  // One row costs as much as four, as it waits for b. A word of bytes costs less than two floats.
  const bool bytes = g.narrow != nullptr && g.narrow->encode != nullptr;
  const Index parts = parts_for(gemm_cost(g.n * (bytes ? std::max(2 * g.m, Index{4}) * g.narrow->depth
                                                       : std::max<Index>(g.m, 4) * g.k)),
                                1);
  const bool plain = g.packed_b == nullptr && g.epilogue.act == Activation::identity &&
                     !g.epilogue.before_act && g.c.rows.offsets == nullptr;
  if (parts > 1 && plain && g.k >= parts * std::min(g.m, g.n) * 2 && g.m * g.n <= 65536) {
    return gemm_by_depth(g, parts);
  }

  // Of all grids of threads, take the one whose busiest thread finishes first. Each thread reads, and
  // maybe packs, all of its columns of b, which costs about as much as a few rows of tiles.
  const Index reading_b = g.packed_b != nullptr ? 1 : 3;
  Index row_parts = 1, least = -1;
  for (Index down = parts; down >= 1; --down) {
    const Index width = std::min(ceil_div(panels, parts / down) * kernels.tile.cols, g.n);
    const Index time = (ceil_div(row_tiles, down) + reading_b) * (width + 8);
    if (least < 0 || time < least) least = time, row_parts = down;
  }
  const Index col_parts = parts / row_parts;
  parallel_parts(row_parts * col_parts, [&](Index part) {
    kernels.multiply(g.part(share_of(g.m, part / col_parts, row_parts, kernels.tile.rows),
                            share_of(g.n, part % col_parts, col_parts, kernels.tile.cols)));
  });
}

}  // namespace ego::kernels
