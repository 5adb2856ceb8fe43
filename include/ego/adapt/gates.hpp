#pragma once

#include <algorithm>

#include "ego/ops/gumbel.hpp"
#include "ego/ops/join.hpp"
#include "ego/ops/reduce.hpp"

// Gates are 0 or 1: [batch, segments, gates]. A margin, of the same shape, is the logit
// of "on" less that of "off".
namespace ego::adapt {

/// Opens the likeliest gate wherever all are closed, so that the student always has an input.
inline Tensor<float> keep_one_open(const Tensor<float>& gates, const Tensor<float>& margins) {
  return gates + one_hot(argmax(margins), margins.dim(-1)) * (1 - max(gates.detach(), -1, true));
}

/// The gates at inference.
inline Tensor<float> decide(const Tensor<float>& margins) {
  return keep_one_open(cast<float>(margins > 0), margins);
}

/// Hard samples, with the gradient of soft ones.
inline Tensor<float> sample_each(const Tensor<float>& margins, double temperature) {
  const Tensor<float> logits = stack({zeros(margins.shape()), margins}, -1);  // only their difference matters
  return select(gumbel_softmax(logits, {.temperature = temperature}), -1, 1);
}

/// The gates in training.
inline Tensor<float> sample(const Tensor<float>& margins, double temperature) {
  return keep_one_open(sample_each(margins, temperature), margins.detach());
}

/// The share of open gates among those that `counted` [gates] marks with 1.
inline double usage(const Tensor<float>& gates, const Tensor<float>& counted) {
  return double{sum(gates * counted).item()} / sum(counted).item() /
         static_cast<double>(gates.dim(0) * gates.dim(1));
}

/// What to add to the counted gates' margins so that their usage comes as near to `budget` as it can
/// without passing it. Budgets of 0 and 1 hold for any input, not only for these margins.
inline float calibrate(const Tensor<float>& margins, const Tensor<float>& counted, double budget,
                       Tensor<float> (*rule)(const Tensor<float>&) = decide) {
  if (!(budget >= 0 && budget <= 1))
    fail("calibrate", "the budget must be a share from 0 to 1, not ", budget);
  constexpr float kAlways = 1e4;
  if (budget == 0 || budget == 1) return budget == 0 ? -kAlways : kAlways;
  const float reach = 2 * max(abs(margins)).item() + 1;
  float low = -reach, high = reach;
  for (int i = 0; i < 32; ++i) {
    const float middle = (low + high) / 2;
    (usage(rule(margins + middle * counted), counted) <= budget ? low : high) = middle;
  }
  return low;
}

}  // namespace ego::adapt
