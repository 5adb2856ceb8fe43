#pragma once

#include <array>
#include <utility>

#include "ego/base/parallel.hpp"
#include "ego/kernels/matrix.hpp"
#include "ego/tensor/tensor.hpp"

// The bridge from tensors with any strides to kernels, which see two axes.
namespace ego {
namespace detail {

/// A walk over a few operands in the first one's memory order, with as few axes as their strides allow.
/// The last two axes make a block. It is not a template, so that it is compiled once.
struct BlockWalk {
  static constexpr std::size_t kMost = 4;
  using Starts = std::array<Index, kMost>;
  using Visitor = void (*)(const void* body, kernels::Extent, const Starts&);

  std::size_t operands;
  Shape shape;
  std::array<Strides, kMost> strides;

  BlockWalk(const Shape& full, std::initializer_list<Strides> given) : operands(given.size()) {
    const Strides* all = given.begin();
    for (const Index axis : memory_order(full, all[0])) {
      if (full[axis] == 1) continue;
      bool merges = shape.rank() > 0;
      for (std::size_t k = 0; k < operands; ++k)
        merges = merges && strides[k][-1] == all[k][axis] * full[axis];
      if (!merges) add_axis();
      shape[-1] *= full[axis];
      for (std::size_t k = 0; k < operands; ++k) strides[k][-1] = all[k][axis];
    }
    if (shape.rank() == 0) add_axis();
    if (shape.rank() == 1) add_axis(), swap_axes(0, 1);
    // If the last operand is transposed, its dense axis joins the block, so that both sides use whole lines.
    for (Index axis = 0; axis < shape.rank() - 2; ++axis) {
      if (strides[operands - 1][axis] == 1 && strides[operands - 1][-1] > 1) swap_axes(axis, -2);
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

  /// Shows each block to `visit`, with where it starts in each operand.
  [[gnu::noinline]] void run(Index cost, Visitor visit, const void* body) const {
    const Index rows = shape[-2], cols = shape[-1], all_rows = shape.numel() / cols;
    const Index parts = parts_for(all_rows * cols, cost);
    parallel_parts(parts, [&](Index part) {
      const bool by_rows = all_rows >= 4 * parts;
      const Range own = by_rows ? share_of(all_rows, part, parts) : Range{0, all_rows};
      const Range own_cols = by_rows ? Range{0, cols} : share_of(cols, part, parts, 16);
      for (Index row = own.begin, end = 0; row < own.end; row = end) {
        end = std::min(own.end, (row / rows + 1) * rows);
        Starts starts{};
        for (std::size_t k = 0; k < operands; ++k)
          starts[k] = offset(k, row) + own_cols.begin * strides[k][-1];
        visit(body, {end - row, own_cols.size()}, starts);
      }
    });
  }

 private:
  void add_axis() {
    shape.push_back(1);
    for (std::size_t k = 0; k < operands; ++k) strides[k].push_back(1);
  }
  void swap_axes(Index a, Index b) {
    std::swap(shape[a], shape[b]);
    for (std::size_t k = 0; k < operands; ++k) std::swap(strides[k][a], strides[k][b]);
  }
};

template <class Visit, class... Data, std::size_t... K>
void walk_blocks(const BlockWalk& walk, Index cost, const Visit& visit,
                 std::index_sequence<K...> /*operands*/, Data*... data) {
  static_assert(sizeof...(K) <= BlockWalk::kMost);
  const auto body = [&](kernels::Extent e, const BlockWalk::Starts& starts) {
    visit(e, kernels::Matrix<Data>{data + starts[K], walk.strides[K][-2], walk.strides[K][-1]}...);
  };
  const auto call = [](const void* erased, kernels::Extent e, const BlockWalk::Starts& starts) {
    (*static_cast<decltype(&body)>(erased))(e, starts);
  };
  walk.run(cost, call, &body);
}

}  // namespace detail

/// Calls visit(extent, out, in...) with matrices that together cover `out`, in parallel if it pays.
/// The inputs are broadcast to out's shape. `cost` is that of one element, in floats touched.
template <class Visit, class Out, class... In>
void for_each_block(const char* op, Index cost, const Visit& visit, const Tensor<Out>& out,
                    const Tensor<In>&... in) {
  const detail::BlockWalk walk(
      out.shape(), {out.strides(), broadcast_strides(op, in.shape(), in.strides(), out.shape())...});
  if (out.numel() == 0) return;
  detail::walk_blocks(walk, cost, visit, std::index_sequence_for<Out, In...>{}, out.mutable_data(),
                      in.data()...);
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
