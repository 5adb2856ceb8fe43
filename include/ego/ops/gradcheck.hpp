#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "ego/ops/reduce.hpp"

namespace ego {

/// Compares the gradients of f(inputs), a function from a vector of double tensors to one, with central
/// differences. Returns the largest error, relative for gradients above 1 and absolute below: a right
/// backward gives under 1e-6 away from kinks. Each input value is moved in place, and put back.
template <class F>
double gradcheck(const F& f, std::vector<Tensor<double>> inputs, double step = 1e-6) {
  for (Tensor<double>& input : inputs) {
    input = input.detach();
    input.set_requires_grad(true);
  }
  const Tensor<double> y = f(inputs);
  Rng rng(1);
  const Tensor<double> weights = randn<double>(y.shape(), rng);  // so that errors in outputs do not cancel
  if (y.requires_grad()) y.backward(weights);

  const NoGrad no_grad;
  double worst = 0;
  for (const Tensor<double>& input : inputs) {
    const std::vector<double> analytic = to_vector(input.grad().defined() ? input.grad() : zeros_like(input));
    for (Index i = 0; i < input.numel(); ++i) {
      Dims position = input.shape();
      for (Index axis = input.rank() - 1, rest = i; axis >= 0; rest /= input.dim(axis--)) {
        position[axis] = rest % input.dim(axis);
      }
      const double value = input.at(position);
      const auto moved = [&](double by) {
        input.set(position, value + by);
        return sum(f(inputs) * weights).item();
      };
      const double numeric = (moved(step) - moved(-step)) / (2 * step);
      input.set(position, value);
      const double error = std::abs(numeric - analytic[i]) / std::max(1.0, std::abs(numeric));
      worst = is_finite(error) ? std::max(worst, error) : std::numeric_limits<double>::max();
    }
  }
  return worst;
}

}  // namespace ego
