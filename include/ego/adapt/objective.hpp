#pragma once

#include <string>

#include "ego/data/loader.hpp"
#include "ego/ops/loss.hpp"

namespace ego::adapt {

/// What the three stages need to know about a problem.
class Objective {
 public:
  Objective() = default;
  Objective(const Objective&) = delete;
  Objective& operator=(const Objective&) = delete;
  virtual ~Objective() = default;

  /// A run records it, and only the same task loads that run.
  virtual std::string name() const = 0;

  virtual Tensor<float> loss(const Tensor<float>& logits, const Batch& batch) const = 0;
  virtual Tensor<float> distillation(const Tensor<float>& student, const Tensor<float>& teacher,
                                     double temperature) const {
    return kd_loss(student, teacher, temperature);
  }
  /// An outside teacher's logits, as the task's head would give them.
  virtual Tensor<float> taught(const Batch& batch) const { return batch.at("teacher.logits").as<float>(); }

  // Only a correct prediction is charged for its sensors. A task gives correct() or error().

  /// [batch].
  virtual Tensor<bool> correct(const Tensor<float>& /*logits*/, const Batch& /*batch*/) const {
    fail("Task", "the task ", name(), " must override correct() or error()");
  }
  /// [batch]: a differentiable stand-in for correct(), if the task has one.
  virtual Tensor<float> chance_correct(const Tensor<float>& /*logits*/, const Batch& /*batch*/) const {
    return {};
  }
  /// [batch], for a regression. An error below the student's median after stage 1 counts as correct.
  virtual Tensor<float> error(const Tensor<float>& /*logits*/, const Batch& /*batch*/) const { return {}; }
};

}  // namespace ego::adapt
