#pragma once

#include "ego/ops/arithmetic.hpp"
#include "ego/ops/reduce.hpp"

namespace ego::adapt {

/// Distributions over directions, each given as a vector [..., 3]: its mean direction times its sharpness.
/// The logit of a direction is its dot product with that vector. A softmax over an ever finer grid on the
/// sphere is von Mises and Fisher's distribution, so the losses have closed forms and need no grid.
class Directions {
 public:
  explicit Directions(const Tensor<float>& vectors)
      : sharpness_(sqrt(sum(square(vectors), -1) + 1e-4F)), mean_(normalize(vectors)) {}

  /// The straight-line distance from the mean to unit vectors. For small angles it is the angle.
  Tensor<float> distance_to(const Tensor<float>& others) const {
    return sqrt(sum(square(mean_ - others), -1) + 1e-6F);
  }

  /// The negative log density at unit vectors, up to a constant, with a gradient for the sharpness alone.
  Tensor<float> surprise_at(const Tensor<float>& others) const {
    return sharpness_ * gap(mean_.detach(), others) - log_peak();
  }

  /// KL(this || other).
  Tensor<float> divergence_to(const Directions& other) const {
    const Tensor<float> tail = exp(-2 * sharpness_),
                        spread = 1 / sharpness_ - 2 * tail / (1 - tail);  // 1 - the mean cosine
    return log_peak() - other.log_peak() + (other.sharpness_ - sharpness_) * spread +
           (1 - spread) * other.sharpness_ * gap(mean_, other.mean_);
  }

 private:
  /// 1 - the cosine, without its cancellation.
  static Tensor<float> gap(const Tensor<float>& a, const Tensor<float>& b) {
    return sum(square(a - b), -1) / 2;
  }
  /// The log density at the mean, up to a constant.
  Tensor<float> log_peak() const { return log(sharpness_ / (1 - exp(-2 * sharpness_))); }

  Tensor<float> sharpness_, mean_;
};

}  // namespace ego::adapt
