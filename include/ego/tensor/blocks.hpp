#pragma once

#include <array>
#include <utility>

#include "ego/base/parallel.hpp"
#include "ego/kernels/matrix.hpp"
#include "ego/tensor/tensor.hpp"

// The bridge from tensors with any strides to kernels, which see two axes.
namespace ego {
namespace detail {

/// A walk over N operands in the first one's memory order, with as few axes as their strides allow.
/// The last two axes make a block.
template <std::size_t N>
struct BlockWalk {
  Shape shape;
  std::array<Strides, N> strides;

  BlockWalk(const Shape& full, const std::array<Strides, N>& all) {
    for (const Index axis : memory_order(full, all[0])) {
      if (full[axis] == 1) continue;
      bool merges = shape.rank() > 0;
      for (std::size_t k = 0; k < N; ++k) merges = merges && strides[k][-1] == all[k][axis] * full[axis];
      if (!merges) add_axis();
      shape[-1] *= full[axis];
      for (std::size_t k = 0; k < N; ++k) strides[k][-1] = all[k][axis];
    }
    if (shape.rank() == 0) add_axis();
    if (shape.rank() == 1) add_axis(), swap_axes(0, 1);
    // If the last operand is transposed, its dense axis joins the block, so that both sides use whole lines.
    for (Index axis = 0; axis < shape.rank() - 2; ++axis) {
      if (strides[N - 1][axis] == 1 && strides[N - 1][-1] > 1) swap_axes(axis, -2);
    }
  }

  /// Where operand k's `row`-th row starts, counting through all blocks.
  Index offset(std::size_t k, Index row) const {
    Index offset = 0;
    for (Index axis = shape.rank() - 2; row > 0; row /= shape[axis--]) {
      offset += row % shape[axis] * strides[k][axis];
    }
    return offset;
  }

 private:
  void add_axis() {
    shape.push_back(1);
    for (Strides& own : strides) own.push_back(1);
  }
  void swap_axes(Index a, Index b) {
    std::swap(shape[a], shape[b]);
    for (Strides& own : strides) std::swap(own[a], own[b]);
  }
};

template <class Visit, class... Data, std::size_t... K>
void walk_blocks(const BlockWalk<sizeof...(K)>& walk, Index cost, const Visit& visit,
                 std::index_sequence<K...> /*operands*/, Data*... data) {
  const Index rows = walk.shape[-2], cols = walk.shape[-1], all_rows = walk.shape.numel() / cols;
  const auto visit_block = [&](Range some_rows, Range some_cols) {
    visit(
        kernels::Extent{some_rows.size(), some_cols.size()},
        kernels::Matrix<Data>{data + walk.offset(K, some_rows.begin) + some_cols.begin * walk.strides[K][-1],
                              walk.strides[K][-2], walk.strides[K][-1]}...);
  };
  const Index parts = parts_for(all_rows * cols, cost);
  parallel_parts(parts, [&](Index part) {
    const bool by_rows = all_rows >= 4 * parts;
    const Range own = by_rows ? share_of(all_rows, part, parts) : Range{0, all_rows};
    for (Index row = own.begin, end = 0; row < own.end; row = end) {
      end = std::min(own.end, (row / rows + 1) * rows);
      visit_block({row, end}, by_rows ? Range{0, cols} : share_of(cols, part, parts, 16));
    }
  });
}

}  // namespace detail

/// Calls visit(extent, out, in...) with matrices that together cover `out`, in parallel if it pays.
/// The inputs are broadcast to out's shape. `cost` is that of one element, in floats touched.
template <class Visit, class Out, class... In>
void for_each_block(const char* op, Index cost, const Visit& visit, const Tensor<Out>& out,
                    const Tensor<In>&... in) {
  const std::array strides{out.strides(), broadcast_strides(op, in.shape(), in.strides(), out.shape())...};
  if (out.numel() == 0) return;
  detail::walk_blocks(detail::BlockWalk(out.shape(), strides), cost, visit,
                      std::index_sequence_for<Out, In...>{}, out.mutable_data(), in.data()...);
}

/// out = f(in...), one value at a time, for what has no kernel of its own.
template <class F, class Out, class... In>
void for_each_value(const char* op, const F& f, const Tensor<Out>& out, const Tensor<In>&... in) {
  const auto visit = [&](kernels::Extent e, kernels::Matrix<Out> y, kernels::Matrix<const In>... x) {
    for (Index i = 0; i < e.rows; ++i) {
      const auto row = [&](Out* __restrict to, const In*... from) {
        Index j = 0;
        if ((y.cols.dense() && ... && x.cols.dense())) {
          for (; j + 16 <= e.cols; j += 16) {  // a constant count, which compilers vectorise even at -O2
            for (Index lane = 0; lane < 16; ++lane) to[j + lane] = f(from[j + lane]...);
          }
        }
        for (; j < e.cols; ++j) to[j * y.cols.stride] = f(from[j * x.cols.stride]...);
      };
      row(y.row(i), x.row(i)...);
    }
  };
  for_each_block(op, 2, visit, out, in...);
}

}  // namespace ego
