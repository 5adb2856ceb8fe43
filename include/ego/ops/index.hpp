#pragma once

#include <algorithm>

#include "ego/ops/arithmetic.hpp"
#include "ego/tensor/views.hpp"

// Reading and writing by tensors of positions. Positions count from 0, and one out of range throws.
namespace ego {
namespace detail {

inline Tensor<Index> checked_positions(const char* op, const Tensor<Index>& positions, const Shape& shape,
                                       Index axis) {
  Tensor<Index> dense = raw::contiguous(positions);
  const Index *end = dense.data() + dense.numel(), size = shape[axis];
  const Index* bad = std::find_if(dense.data(), end, [size](Index i) { return i < 0 || i >= size; });
  if (bad != end) fail<ShapeError>(op, "index ", *bad, " is outside axis ", axis, " of ", shape);
  return dense;
}

/// Calls move(run in few, run in many, length) for each run of memory that entry i of `few` and entry
/// positions[i] of `many` share along an axis. Both are dense in `order`. Runs of one `outer` go in turn.
template <class Move>
void each_selected(const Shape& many, const Dims& order, Index axis, const Tensor<Index>& positions,
                   bool repeats_clash, const Move& move) {
  const Shape stored = many.permuted(order);
  const Index at = inverse_order(order)[axis], count = positions.numel(), size = many[axis];
  const Index outer = stored.slice(0, at).numel(), inner = stored.slice(at + 1, stored.rank()).numel();
  const Index* position = positions.data();
  const Index unit = repeats_clash ? count : 1;  // so many runs stay on one thread
  if (count == 0) return;
  parallel_for(outer * count / unit, unit * (inner + 4), [&](Range r) {
    for (Index run = r.begin * unit, block = run / count, i = run % count; run < r.end * unit; ++run) {
      move(run * inner, (block * size + position[i]) * inner, inner);
      if (++i == count) i = 0, ++block;
    }
  });
}

/// target[..., positions[i], ...] += source[..., i, ...]. The target is dense.
template <class T>
void add_selected(const Tensor<T>& target, Index axis, const Tensor<Index>& positions,
                  const Tensor<T>& source) {
  const Tensor<T> dense = raw::dense(source, target.order());
  T* to = target.mutable_data();
  const T* from = dense.data();
  const auto binary = kernels::elementwise<T>().binary;
  each_selected(target.shape(), target.order(), axis, positions, true, [&](Index few, Index many, Index n) {
    if (n == 1) return void(to[many] += from[few]);
    binary(kernels::Binary::add, {1, n}, {to + many}, {to + many}, {from + few});
  });
}

/// Calls visit(i, offset) for each of the contiguous `positions`, with the offset in x that gather reads.
template <class Visit>
void each_gathered(const AnyTensor& x, Index axis, const Tensor<Index>& positions, const Visit& visit) {
  if (positions.numel() == 0) return;
  const BlockWalk walk(positions.shape(), {x.strides().with(axis, 0), positions.strides()});
  const Index cols = walk.shape[-1], along = x.stride(axis), *position = positions.data();
  for (Index row = 0; row < positions.numel() / cols; ++row) {
    Index base = walk.offset(0, row), i = walk.offset(1, row);
    for (Index j = 0; j < cols; ++j, base += walk.strides[0][-1], i += walk.strides[1][-1]) {
      visit(i, base + position[i] * along);
    }
  }
}

inline Tensor<Index> checked_gather(const char* op, const Shape& shape, Index axis,
                                    const Tensor<Index>& positions) {
  bool fits = positions.rank() == shape.rank();
  for (Index other = 0; fits && other < shape.rank(); ++other) {
    fits = other == axis || positions.dim(other) <= shape[other];
  }
  if (!fits) {
    fail<ShapeError>(op, "index ", positions.shape(), " must fit inside x ", shape, " on every axis but ",
                     axis);
  }
  return checked_positions(op, positions, shape, axis);
}

template <class T>
void add_gathered(const Tensor<T>& target, Index axis, const Tensor<Index>& positions,
                  const Tensor<T>& source) {
  const Tensor<T> dense = raw::contiguous(source);
  each_gathered(target, axis, positions,
                [to = target.mutable_data(), from = dense.data()](Index i, Index at) { to[at] += from[i]; });
}

}  // namespace detail

/// Entries `positions` [n] of one axis, for a tensor of any type. It keeps the stride order.
inline AnyTensor index_select(const AnyTensor& x, Index axis, const Tensor<Index>& positions) {
  axis = checked_axis("index_select", axis, x.shape());
  if (positions.rank() != 1) {
    fail<ShapeError>("index_select", "index ", positions.shape(), " must have one axis");
  }
  const AnyTensor source = x.is_dense() ? x : raw::contiguous(x);
  AnyTensor y = AnyTensor::allocate(x.dtype(), x.shape().with(axis, positions.numel()), source.order());
  const OpScope scope("index_select", {.bytes = 2 * y.bytes()});
  const auto move = [to = y.mutable_raw(), from = source.raw(), size = element_size(x.dtype())](
                        Index few, Index many, Index n) {
    if (n * size == 4) return void(std::memcpy(to + few * size, from + many * size, 4));  // inlined
    std::memcpy(to + few * size, from + many * size, static_cast<std::size_t>(n * size));
  };
  detail::each_selected(x.shape(), source.order(), axis,
                        detail::checked_positions("index_select", positions, x.shape(), axis), false, move);
  return y;
}

template <class T>
Tensor<T> index_select(const Tensor<T>& x, Index axis, const Tensor<Index>& positions) {
  const Tensor<T> y = index_select(static_cast<const AnyTensor&>(x), axis, positions).template as<T>();
  if constexpr (std::is_floating_point_v<T>) {
    if (!needs_grad(x)) return y;
    record("index_select", y, {x},
           [axis, saved = Saved(raw::contiguous(positions))](const Tensor<T>& dy, Grads<T>& grads) {
             detail::add_selected(grads.buffer(0), checked_axis("index_select", axis, dy.shape()),
                                  saved.get(), dy);
           });
  }
  return y;
}

/// x with entry i of `source` added to entry positions[i] of an axis.
template <std::floating_point T>
Tensor<T> index_add(const Tensor<T>& x, Index axis, const Tensor<Index>& positions, const Tensor<T>& source) {
  axis = checked_axis("index_add", axis, x.shape());
  if (positions.rank() != 1 || source.shape() != x.shape().with(axis, positions.numel())) {
    fail<ShapeError>("index_add", "source ", source.shape(), " must be x ", x.shape(), " with index ",
                     positions.shape(), " for axis ", axis);
  }
  const OpScope scope("index_add", {.bytes = 2 * x.bytes() + source.bytes()});
  Tensor<T> y = raw::clone(x, x.order());
  detail::add_selected(y, axis, detail::checked_positions("index_add", positions, x.shape(), axis), source);
  if (needs_grad(x, source)) {
    record("index_add", y, {x, source},
           [axis, saved = Saved(positions)](const Tensor<T>& dy, Grads<T>& grads) {
             if (grads.wanted(1)) grads.add(1, index_select(dy, axis, saved.get()));
             grads.add(0, dy);
           });
  }
  return y;
}

/// Rows of `table` [count, width] by ids of any shape: [...] -> [..., width].
template <class T>
Tensor<T> embedding(const Tensor<T>& table, const Tensor<Index>& ids) {
  if (table.rank() != 2) fail<ShapeError>("embedding", "the table ", table.shape(), " must have two axes");
  const Tensor<Index> rows = flatten(detail::checked_positions("embedding", ids, table.shape(), 0));
  return reshape(index_select(table, 0, rows), ids.shape() + Dims{table.dim(1)});
}

/// y[i][j] = x[positions[i][j]][j] for axis 0, and likewise for the others.
template <class T>
Tensor<T> gather(const Tensor<T>& x, Index axis, const Tensor<Index>& positions) {
  axis = checked_axis("gather", axis, x.shape());
  const Tensor<Index> checked = detail::checked_gather("gather", x.shape(), axis, positions);
  const Tensor<T> y = empty<T>(positions.shape());
  const OpScope scope("gather", {.bytes = 2 * y.bytes() + positions.bytes()});
  detail::each_gathered(x, axis, checked,
                        [to = y.mutable_data(), from = x.data()](Index i, Index at) { to[i] = from[at]; });
  if constexpr (std::is_floating_point_v<T>) {
    if (!needs_grad(x)) return y;
    record("gather", y, {x}, [axis, saved = Saved(checked)](const Tensor<T>& dy, Grads<T>& grads) {
      detail::add_gathered(grads.buffer(0), axis, saved.get(), dy);
    });
  }
  return y;
}

namespace detail {

template <class T>
Tensor<T> scatter(const char* op, bool adds, const Tensor<T>& x, Index axis, const Tensor<Index>& positions,
                  const Tensor<T>& source) {
  axis = checked_axis(op, axis, x.shape());
  if (source.shape() != positions.shape()) {
    fail<ShapeError>(op, "source ", source.shape(), " must have the shape of index ", positions.shape());
  }
  const Tensor<Index> checked = checked_gather(op, x.shape(), axis, positions);
  const OpScope scope(op, {.bytes = 2 * x.bytes() + source.bytes() + positions.bytes()});
  const Tensor<T> y = raw::clone(x, x.order()), values = raw::contiguous(source);
  each_gathered(y, axis, checked, [adds, to = y.mutable_data(), from = values.data()](Index i, Index at) {
    to[at] = adds ? to[at] + from[i] : from[i];
  });
  if (needs_grad(x, source)) {
    record(op, y, {x, source}, [=, saved = Saved(checked)](const Tensor<T>& dy, Grads<T>& grads) {
      if (grads.wanted(1)) grads.add(1, gather(dy, axis, saved.get()));
      if (grads.wanted(0)) {
        grads.add(0, adds ? dy : scatter(op, false, dy, axis, saved.get(), zeros<T>(saved.get().shape())));
      }
    });
  }
  return y;
}

}  // namespace detail

/// x with `source` written where gather() would read. Positions should not repeat.
template <std::floating_point T>
Tensor<T> scatter(const Tensor<T>& x, Index axis, const Tensor<Index>& positions, const Tensor<T>& source) {
  return detail::scatter("scatter", false, x, axis, positions, source);
}

/// x with `source` added where gather() would read.
template <std::floating_point T>
Tensor<T> scatter_add(const Tensor<T>& x, Index axis, const Tensor<Index>& positions,
                      const Tensor<T>& source) {
  return detail::scatter("scatter_add", true, x, axis, positions, source);
}

/// labels [...] -> [..., classes].
template <class T = float>
Tensor<T> one_hot(const Tensor<Index>& labels, Index classes) {
  const Tensor<Index> column = unsqueeze(labels, -1);
  return detail::scatter("one_hot", false, zeros<T>(column.shape().with(-1, classes)), -1, column,
                         ones<T>(column.shape()));
}

/// The row-major positions at which the mask holds: [n].
inline Tensor<Index> nonzero(const Tensor<bool>& mask) {
  const Tensor<bool> dense = raw::contiguous(mask);
  const bool *first = dense.data(), *next = first;
  return generate<Index>({std::count(first, first + dense.numel(), true)}, [&](Index) {
    while (!*next++) {
    }
    return next - first - 1;
  });
}

/// The values under a mask, in row-major order: [n].
template <class T>
Tensor<T> masked_select(const Tensor<T>& x, const Tensor<bool>& mask) {
  return index_select(flatten(x), 0, nonzero(expand(mask, x.shape())));
}

template <class T>
Tensor<T> flip(const Tensor<T>& x, Index axis) {
  const Index size = x.shape()[checked_axis("flip", axis, x.shape())];
  return index_select(x, axis, generate<Index>({size}, [size](Index i) { return size - 1 - i; }));
}

}  // namespace ego
