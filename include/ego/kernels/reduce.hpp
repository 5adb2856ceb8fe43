#pragma once

#include <algorithm>

#include "ego/base/parallel.hpp"
#include "ego/base/pool.hpp"
#include "ego/kernels/elementwise.hpp"

namespace ego::kernels {

enum class Reduction { sum, sum_of_squares, sum_of_abs, max, min };

namespace reference {

/// y[i] = scale * reduction of row i of x. Either axis of x is dense. Rows of max and min are not empty.
template <class T>
void reduce_rows(Reduction r, Extent e, T* y, In<T> x, T scale) {
  const bool extreme = r == Reduction::max || r == Reduction::min;
  const Binary join = !extreme ? Binary::add : r == Reduction::max ? Binary::maximum : Binary::minimum;
  for (Index i = 0; i < e.rows; ++i) {
    T result = extreme ? x(i, 0) : 0;
    for (Index j = 0; j < e.cols; ++j) {
      const T v = x(i, j);
      result = apply(join, result,
                     r == Reduction::sum_of_squares ? v * v
                     : r == Reduction::sum_of_abs   ? std::abs(v)
                                                    : v);
    }
    y[i] = result * scale;
  }
}

}  // namespace reference

template <class T>
struct ReduceKernels {
  decltype(&reference::reduce_rows<T>) reduce_rows = reference::reduce_rows<T>;
};

}  // namespace ego::kernels

#define EGO_KERNEL_BODY "ego/kernels/reduce.inl"
#include "ego/kernels/simd/each_isa.inl"

namespace ego::kernels {

EGO_DISPATCH(ReduceKernels, reductions)

/// A dense array seen as [outer, length, inner], for work along its middle axis.
struct Fibers {
  Index outer = 1, length = 1, inner = 1;
};

/// x: [outer, length, inner] -> y: [outer, inner], times `scale`.
template <class T>
void reduce(Reduction r, Fibers f, T* y, const T* x, T scale = 1) {
  // A long axis goes in fixed pieces, and their results in a second pass. That gives threads work when
  // `outer` is small, and keeps rounding error from growing with the length.
  const Index piece = f.inner == 1 ? 8192 : 128, pieces = std::max<Index>(ceil_div(f.length, piece), 1);
  const pool::Scratch<T> partial(pieces > 1 ? f.outer * pieces * f.inner : 0);
  T* out = pieces > 1 ? partial.data() : y;
  const auto reduce_rows = reductions<T>().reduce_rows;
  parallel_for(f.outer * pieces, std::min(piece, f.length) * f.inner, [&](Range tasks) {
    if (f.inner == 1 && pieces == 1) {
      return reduce_rows(r, {tasks.size(), f.length}, y + tasks.begin, {x + tasks.begin * f.length, f.length},
                         scale);
    }
    for (Index task = tasks.begin; task < tasks.end; ++task) {
      const Index first = task % pieces * piece;
      const Matrix<const T> columns{x + (task / pieces * f.length + first) * f.inner, 1, f.inner};
      reduce_rows(r, {f.inner, std::min(piece, f.length - first)}, out + task * f.inner, columns,
                  pieces > 1 ? 1 : scale);
    }
  });
  if (pieces == 1) return;
  reduce(r == Reduction::max || r == Reduction::min ? r : Reduction::sum, {f.outer, pieces, f.inner}, y, out,
         scale);
}

}  // namespace ego::kernels
