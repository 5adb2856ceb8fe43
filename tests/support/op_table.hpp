#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "support/checks.hpp"

// The table of op cases. A row has a name, its inputs and an expression in x[0], x[1], ... and their type T:
//
//   row("divide", {{3, 7}, within(0.5, 2, {7})}, OP(x[0] / x[1]));
//
// Every row compares float with the double reference, forward and backward: on each instruction set, on one
// thread and three, on views with guard values around them, with inputs frozen, and on top of earlier
// gradients. A row() also meets finite differences, empty inputs and PyTorch. For that, give its name a
// function under tests/reference/ and run write_references.py, which reads the inputs from the row's source:
// their numbers must be literals.
namespace ego::testing {

template <class T>
using Tensors = std::vector<Tensor<T>>;

/// A shape to fill with values between `low` and `high`.
struct Input {
  Shape shape;
  double low = -1, high = 1;

  Input(std::initializer_list<Index> sizes) : shape(sizes) {}
};

inline Input within(double low, double high, Input input) {
  input.low = low;
  input.high = high;
  return input;
}

/// One generic lambda at both precisions.
struct Op {
  std::function<Tensor<float>(const Tensors<float>&)> tuned;
  std::function<Tensor<double>(const Tensors<double>&)> reference;

  template <class F>
  static Op of(const F& f) {
    return {f, f};
  }
  Tensor<float> operator()(const Tensors<float>& x) const { return tuned(x); }
  Tensor<double> operator()(const Tensors<double>& x) const { return reference(x); }
};

#define OP(...) ego::testing::Op::of([=]<class T>(const Tensors<T>& x) -> Tensor<T> { return __VA_ARGS__; })

struct RowOptions {
  double tolerance = 2e-5;  // relative to the largest value of each tensor
  bool differences = true;  // false for a gradient that is not the derivative, as in a straight-through op
};

void row(const std::string& name, const std::vector<Input>& inputs, const Op& op, RowOptions options = {});

/// For sizes that reach the tuned paths; it is compared with the double reference only. Keep ReLU and max
/// pooling to some ten thousand outputs, or rounding will put one of them on the other side of its kink.
void large_row(const std::string& name, const std::vector<Input>& inputs, const Op& op,
               RowOptions options = {});

// Constants for use inside a row. tests/reference/inputs.py makes the same ones.

/// Values between `low` and `high` that a float holds exactly. Each stream has other values.
Tensor<double> sample(const Shape& shape, Index stream, double low = -1, double high = 1);

template <class T>
Tensor<T> constant(const Shape& shape, double low = -1, double high = 1) {
  return cast<T>(sample(shape, 50, low, high));
}

/// Whole numbers from 0 to below `count`.
Tensor<Index> positions(const Shape& shape, Index count);

/// True in about a third of the places.
Tensor<bool> mask(const Shape& shape);

/// Several results as one flat tensor.
template <class T>
Tensor<T> joined(const Tensors<T>& parts);

}  // namespace ego::testing
