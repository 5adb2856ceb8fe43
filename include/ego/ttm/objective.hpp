#pragma once

#include <string>

#include "ego/adapt/objective.hpp"
#include "ego/ttm/network.hpp"

namespace ego::ttm {

/// Eq. 7, as a mean over labelled frames. Logits are [clips * frames, 4 + the temporal head's extra outputs].
class Objective : public adapt::Objective {
 public:
  /// The arguments must outlive it.
  Objective(const Recipe& recipe, const Temporal& temporal) : recipe_(recipe), temporal_(temporal) {}

  std::string name() const override { return Recipe::kTask; }

  Tensor<float> loss(const Tensor<float>& logits, const Batch& batch) const override {
    const Tensor<Index> labels = batch.at("label").as<Index>();
    const Tensor<float> own = cross_entropy(states(logits), flatten(labels), {recipe_.smoothing});
    if (logits.dim(1) == kStates) return own;
    return own + temporal_.side_loss(reshape(slice(logits, 1, kStates), labels.shape() + Dims{-1}), labels);
  }

  Tensor<float> distillation(const Tensor<float>& student, const Tensor<float>& teacher,
                             double temperature) const override {
    return kd_loss(states(student), states(teacher), temperature);
  }

 private:
  static Tensor<float> states(const Tensor<float>& logits) { return narrow(logits, 1, 0, kStates); }

  const Recipe& recipe_;
  const Temporal& temporal_;
};

}  // namespace ego::ttm
