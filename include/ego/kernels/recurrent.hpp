#pragma once

#include "ego/kernels/elementwise.hpp"

// One step of an LSTM or GRU for a few rows of a batch, on the calling thread, once both matrix products
// are done. Gates are in PyTorch's order: input, forget, cell, output; and reset, update, new.
namespace ego::kernels {

enum class Cell { lstm, gru };

constexpr Index gate_count(Cell cell) { return cell == Cell::lstm ? 4 : 3; }

/// Matrices are [rows, hidden], or [rows, gates * hidden] where marked.
template <class T>
struct CellStep {
  Matrix<T> gates;  // wide: the input's share goes in, and the activated gates come out
  Matrix<const T> h_before, c_before;
  Matrix<T> h;
  Matrix<T> c;  // the cell state; a GRU keeps here what its reset gate multiplied
};

template <class T>
struct CellGradients {
  Matrix<const T> dy;
  Matrix<T> dh, dc;  // in: from the next step; out: for the step before, without the recurrent product's part
  Matrix<T> dgates, drecurrent;  // wide: of the input's and the state's shares, which are one for an LSTM
};

namespace reference {

/// `recurrent` [rows, gates * hidden] is the state's share of the gates.
template <class T>
void cell_forward(Cell cell, Extent e, const CellStep<T>& s, In<T> recurrent) {
  for (Index i = 0; i < e.rows; ++i) {
    for (Index j = 0; j < e.cols; ++j) {
      const auto gate = [&](Index g, Unary f, T reset = 1) {
        return s.gates(i, g * e.cols + j) =
                   apply(f, s.gates(i, g * e.cols + j) + reset * recurrent(i, g * e.cols + j));
      };
      const T first = gate(0, Unary::sigmoid), second = gate(1, Unary::sigmoid);
      if (cell == Cell::lstm) {
        s.c(i, j) = second * s.c_before(i, j) + first * gate(2, Unary::tanh);
        s.h(i, j) = gate(3, Unary::sigmoid) * std::tanh(s.c(i, j));
      } else {
        s.c(i, j) = recurrent(i, 2 * e.cols + j);
        s.h(i, j) = (1 - second) * gate(2, Unary::tanh, first) + second * s.h_before(i, j);
      }
    }
  }
}

/// dgates may be the step's own `gates`.
template <class T>
void cell_backward(Cell cell, Extent e, const CellStep<T>& s, const CellGradients<T>& g) {
  for (Index i = 0; i < e.rows; ++i) {
    for (Index j = 0; j < e.cols; ++j) {
      const auto set = [&](Index gate, T value, T reset = 1) {
        g.dgates(i, gate * e.cols + j) = value;
        g.drecurrent(i, gate * e.cols + j) = value * reset;
      };
      const T first = s.gates(i, j), second = s.gates(i, e.cols + j), fresh = s.gates(i, 2 * e.cols + j);
      const T dh = g.dh(i, j) + g.dy(i, j);
      if (cell == Cell::lstm) {
        const T output = s.gates(i, 3 * e.cols + j), squashed = std::tanh(s.c(i, j));
        const T dc = g.dc(i, j) + dh * output * (1 - squashed * squashed);
        set(0, dc * fresh * first * (1 - first));
        set(1, dc * s.c_before(i, j) * second * (1 - second));
        set(2, dc * first * (1 - fresh * fresh));
        set(3, dh * squashed * output * (1 - output));
        g.dc(i, j) = dc * second;
        g.dh(i, j) = 0;
      } else {
        const T dfresh = dh * (1 - second) * (1 - fresh * fresh);
        set(0, dfresh * s.c(i, j) * first * (1 - first));
        set(1, dh * (s.h_before(i, j) - fresh) * second * (1 - second));
        set(2, dfresh, first);
        g.dh(i, j) = dh * second;
      }
    }
  }
}

}  // namespace reference

template <class T>
struct CellKernels {
  decltype(&reference::cell_forward<T>) forward = reference::cell_forward<T>;
  decltype(&reference::cell_backward<T>) backward = reference::cell_backward<T>;
};

}  // namespace ego::kernels

#define EGO_KERNEL_BODY "ego/kernels/recurrent.inl"
#include "ego/kernels/simd/each_isa.inl"

namespace ego::kernels {
EGO_DISPATCH(CellKernels, cells)
}
