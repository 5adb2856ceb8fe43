#pragma once

#include <algorithm>
#include <span>

#include "ego/kernels/recurrent.hpp"
#include "ego/ops/linear.hpp"

namespace ego {

using kernels::Cell;

/// One direction of one layer, as in PyTorch. `gates` is 4 for an LSTM and 3 for a GRU.
template <class T>
struct RecurrentWeights {
  Weight<T> input, hidden;            // [gates * hidden, inputs] and [gates * hidden, hidden]
  Tensor<T> input_bias, hidden_bias;  // [gates * hidden]
};

/// [directions, batch, hidden]. Undefined means zeros. A GRU has no c.
template <class T>
struct RecurrentState {
  Tensor<T> h{}, c{};
};

namespace detail {

/// The loop over time of one layer, forward and backward. Directions and rows of the batch are independent,
/// so threads share them out and never wait for each other.
template <class T>
class Recurrence {
 public:
  /// `gates`: per direction, the input's share [batch, steps, gates * hidden]; it is overwritten.
  Recurrence(Cell cell, pool::Vector<Tensor<T>> gates, const RecurrentState<T>& start)
      : cell_(cell),
        directions_(std::ssize(gates)),
        batch_(gates[0].dim(0)),
        steps_(gates[0].dim(1)),
        wide_(gates[0].dim(2)),
        hidden_(wide_ / kernels::gate_count(cell)),
        gates_(std::move(gates)),
        cells_(empty<T>({directions_, batch_, steps_, hidden_})),
        start_(zeros<T>({2, directions_, batch_, hidden_})) {
    for (Tensor<T>& own : gates_) own = own.detach();
    if (start.h.defined()) raw::copy(select(start_, 0, 0), start.h);
    if (start.c.defined()) raw::copy(select(start_, 0, 1), start.c);
  }

  // The tape gives an op one result, so the outputs and the last state share a flat tensor.
  Tensor<T> outputs(const Tensor<T>& flat) const {
    return reshape(narrow(flat, 0, 0, cells_.numel()), {batch_, steps_, directions_ * hidden_});
  }
  Tensor<T> last_state(const Tensor<T>& flat) const {
    return reshape(slice(flat, 0, cells_.numel()), start_.shape());
  }

  Tensor<T> forward(std::span<const RecurrentWeights<T>> weights, std::span<const Packed<T>> packed) const {
    const Tensor<T> flat = empty<T>({cells_.numel() + start_.numel()});
    pool::Vector<Tensor<T>> biases;
    for (const RecurrentWeights<T>& w : weights) biases.push_back(raw::contiguous(w.hidden_bias));
    T* y = flat.mutable_data();
    each_share([&](Index direction, Range rows) {
      const Extent extent{rows.size(), hidden_};
      const pool::Scratch<T> recurrent(rows.size() * wide_);
      const Matrix product{recurrent.data(), wide_};
      const kernels::Epilogue<T> biased{.bias = biases[direction].data()};
      const Packed<T>& weight = packed[direction];
      for (Index n = 0; n < steps_; ++n) {
        const kernels::CellStep<T> s = step(y, direction, rows.begin, n);
        kernels::gemm<T>({rows.size(),
                          wide_,
                          hidden_,
                          s.h_before,
                          {},
                          product,
                          biased,
                          weight.data.data(),
                          weight.narrow()});
        kernels::cells<T>().forward(cell_, extent, s, product);
      }
      const kernels::CellStep<T> end = step(y, direction, rows.begin, steps_);
      kernels::elementwise<T>().copy(extent, state(y + cells_.numel(), 0, direction, rows.begin),
                                     end.h_before);
      kernels::elementwise<T>().copy(extent, state(y + cells_.numel(), 1, direction, rows.begin),
                                     end.c_before);
    });
    return flat;
  }

  /// The op's inputs are h, c, and for each direction the gates, the hidden weight and the hidden bias.
  void backward(const Tensor<T>& flat, std::span<const Saved<T>> weights, const Tensor<T>& dflat,
                Grads<T>& grads) const {
    const Tensor<T> dy = raw::contiguous(dflat), dstate = raw::clone(last_state(dy), all_axes(4));
    const Tensor<T> previous = empty_like(cells_);  // h before each step
    pool::Vector<Tensor<T>> packed, drecurrent;
    for (Index direction = 0; direction < directions_; ++direction) {
      packed.push_back(packed_matrix<T>({wide_, hidden_}, matrix_of(weights[direction].get())));
      drecurrent.push_back(cell_ == Cell::lstm ? gates_[direction] : empty_like(gates_[direction]));
    }
    each_share([&](Index direction, Range rows) {
      const Extent extent{rows.size(), hidden_};
      const Matrix dh = state(writable(dstate), 0, direction, rows.begin);
      const Matrix dc = state(writable(dstate), 1, direction, rows.begin);
      for (Index n = steps_ - 1; n >= 0; --n) {
        const kernels::CellStep<T> s = step(writable(flat), direction, rows.begin, n);
        const Matrix dgates = at(writable(drecurrent[direction]), wide_, direction, rows.begin, n);
        const Matrix dout =
            at(writable(dy) + direction * hidden_, directions_ * hidden_, direction, rows.begin, n);
        kernels::cells<T>().backward(cell_, extent, s, {dout, dh, dc, s.gates, dgates});
        kernels::gemm<T>(
            {rows.size(), hidden_, wide_, dgates, {}, dh, {.add = dh}, packed[direction].data()});
        kernels::elementwise<T>().copy(extent, own(previous, direction, rows.begin, n), s.h_before);
      }
    });
    grads.add(0, select(dstate, 0, 0));
    grads.add(1, select(dstate, 0, 1));
    for (Index direction = 0, input = 2; direction < directions_; ++direction, input += 3) {
      const Tensor<T> rows = flatten(drecurrent[direction], 0, 1);
      grads.add(input, gates_[direction]);
      if (grads.wanted(input + 1)) {
        grads.add(input + 1, matmul(transpose(rows), flatten(select(previous, 0, direction), 0, 1)));
      }
      if (grads.wanted(input + 2)) grads.add(input + 2, raw::sum_to(rows, {wide_}));
    }
  }

 private:
  using Extent = kernels::Extent;
  using Matrix = kernels::Matrix<T>;

  /// For this op's own buffers, whose versions nobody checks; threads must not race to bump them.
  static T* writable(const Tensor<T>& x) { return const_cast<T*>(x.data()); }

  /// The n-th step that a direction takes through a [batch, steps, width] array, from `row` on.
  Matrix at(T* data, Index width, Index direction, Index row, Index n) const {
    return {data + (row * steps_ + (direction == 0 ? n : steps_ - 1 - n)) * width, steps_ * width};
  }
  /// The same in a [directions, batch, steps, hidden] tensor.
  Matrix own(const Tensor<T>& x, Index direction, Index row, Index n) const {
    return at(writable(x) + direction * batch_ * steps_ * hidden_, hidden_, direction, row, n);
  }
  /// h (0) or c (1) in a [2, directions, batch, hidden] array.
  Matrix state(T* data, Index which, Index direction, Index row) const {
    return {data + ((which * directions_ + direction) * batch_ + row) * hidden_, hidden_};
  }

  /// One past the last step has only the state before it.
  kernels::CellStep<T> step(T* y, Index direction, Index row, Index n) const {
    const auto h = [&](Index i) {
      return i < 0 ? state(writable(start_), 0, direction, row)
                   : at(y + direction * hidden_, directions_ * hidden_, direction, row, i);
    };
    const auto c = [&](Index i) {
      return i < 0 ? state(writable(start_), 1, direction, row) : own(cells_, direction, row, i);
    };
    if (n == steps_) return {{}, h(n - 1), c(n - 1), {}, {}};
    return {at(writable(gates_[direction]), wide_, direction, row, n), h(n - 1), c(n - 1), h(n), c(n)};
  }

  template <class Work>
  void each_share(const Work& work) const {
    if (batch_ == 0) return;
    const Index parts =
        parts_for(directions_ * batch_, steps_ * (kernels::gemm_cost(wide_ * hidden_) + 4 * wide_));
    const Index groups = std::max<Index>(parts / directions_, 1);
    const auto run = [&](Index task) { work(task / groups, share_of(batch_, task % groups, groups)); };
    if (parts > 1) return parallel_parts(directions_ * groups, run);
    parallel_parts(1, [&](Index) {
      for (Index direction = 0; direction < directions_; ++direction) run(direction);
    });
  }

  Cell cell_;
  Index directions_, batch_, steps_, wide_, hidden_;
  pool::Vector<Tensor<T>> gates_;
  Tensor<T> cells_, start_;
};

}  // namespace detail

/// One LSTM or GRU layer: x [batch, steps, inputs] -> [batch, steps, directions * hidden]. A second set
/// of weights runs backwards in time. `state` is read, then replaced by the state after the last step.
template <std::floating_point T>
Tensor<T> recurrent(Cell cell, const Tensor<T>& x,
                    std::type_identity_t<std::span<const RecurrentWeights<T>>> weights,
                    RecurrentState<T>& state) {
  const char* op = cell == Cell::lstm ? "lstm" : "gru";
  if (weights.empty() || weights.size() > 2) {
    fail(op, "needs weights for one or two directions, not ", weights.size());
  }
  if (x.rank() != 3) fail<ShapeError>(op, "x ", x.shape(), " must be [batch, steps, inputs]");
  const Index hidden = weights[0].hidden.dim(-1), wide = kernels::gate_count(cell) * hidden;
  const Shape state_shape{std::ssize(weights), x.dim(0), hidden};
  for (const Tensor<T>& given : {state.h, state.c}) {
    if (given.defined() && given.shape() != state_shape) {
      fail<ShapeError>(op, "the state ", given.shape(), " must be ", state_shape, " for x ", x.shape());
    }
  }
  pool::Vector<Tensor<T>> gates, inputs{state.h, state.c};
  for (const RecurrentWeights<T>& w : weights) {
    if (w.input.shape() != Shape{wide, x.dim(2)} || w.hidden.shape() != Shape{wide, hidden} ||
        w.hidden_bias.shape() != Shape{wide}) {
      fail<ShapeError>(op, "weights ", w.input.shape(), " and ", w.hidden.shape(), " and bias ",
                       w.hidden_bias.shape(), " do not fit x ", x.shape());
    }
    gates.push_back(detail::affine<T>(op, x, w.input, {w.input_bias}));
    inputs.insert(inputs.end(), {gates.back(), w.hidden.values(), w.hidden_bias});
  }

  const bool records = std::ranges::any_of(inputs, needs_grad<T>);
  pool::Vector<Packed<T>> packed;
  for (const RecurrentWeights<T>& w : weights)
    packed.push_back(detail::packed_for_linear(w.hidden, x.dim(0), records));
  const OpScope scope(
      op, {state_shape.numel() * x.dim(1) * wide,
           std::ssize(weights) * (gates[0].bytes() + packed[0].bytes_of(weights[0].hidden.values())),
           packed[0].integer()});
  const detail::Recurrence<T> loop(cell, std::move(gates), state);
  const Tensor<T> flat = loop.forward(weights, packed);
  if (records) {
    pool::Vector<Saved<T>> saved;
    for (const RecurrentWeights<T>& w : weights) saved.emplace_back(w.hidden.values());
    record(op, flat, inputs, [loop, saved, out = Saved(flat)](const Tensor<T>& dy, Grads<T>& grads) {
      loop.backward(out.get(), saved, dy, grads);
    });
  }
  const Tensor<T> last = loop.last_state(flat);
  state = {select(last, 0, 0), cell == Cell::lstm ? select(last, 0, 1) : Tensor<T>()};
  Tensor<T> y = loop.outputs(flat);
  for (const RecurrentWeights<T>& w : weights) w.hidden.observe(y);
  return y;
}

}  // namespace ego
