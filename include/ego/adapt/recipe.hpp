#pragma once

#include <array>

#include "ego/adapt/task.hpp"
#include "ego/train/loop.hpp"

namespace ego::adapt {

/// How a task is trained. docs/egoadapt.md gives the equations that these numbers enter.
struct Recipe {
  double budget = 0.5;
  Index epochs = 40, teacher_epochs = 20;
  double rate = 3e-3, teacher_rate = 3e-3, joint_rate = 2e-3;
  LoopOptions loop;
  double teacher_keep = 0.8;
  double alpha = 0.9, beta = 0.85, kd_temperature = 2;
  Index policy_hidden = 48;
  double gumbel_start = 5, gumbel_decay = 0.965, gumbel_floor = 0.5;
  bool fixed_lambda = false, soft_gamma = true;
  std::array<double, 3> lambda = {1, 0.05, 0.03};  // by SensorKind
  double lambda_step = 0.1, gamma = 10, eta1 = 0.95, eta2 = 1.2;

  /// Binds these options, then the task's.
  Settings settings(Task& task) {
    Settings s;
    s.add("budget", budget, 0, 1, "share of the time that the costliest sensors may be on");
    s.add("epochs", epochs, 3, 100000, "of the three stages together, split 40/20/40%");
    s.add("rate", rate, 0, 1e38, "peak learning rate of stages 1 and 2");
    s.add("joint_rate", joint_rate, 0, 1e38, "the same for stage 3");
    loop.declare(s);
    s.add("teacher.epochs", teacher_epochs, 1, 100000, "before the three stages");
    s.add("teacher.rate", teacher_rate, 0, 1e38, "the teacher's peak learning rate");
    s.add("teacher.keep", teacher_keep, 0, 1, "chance that a sensor is on while the teacher trains");
    s.add("distil.alpha", alpha, 0, 1, "weight of the teacher's logits; the labels get the rest");
    s.add("distil.beta", beta, 0, 1000, "weight of the teacher's features");
    s.add("distil.temperature", kd_temperature, 1e-3, 1000, "softens both sets of logits");
    s.add("policy.hidden", policy_hidden, 1, 2048, "width of the policy's LSTM");
    s.add("gumbel.start", gumbel_start, 1e-3, 1000, "temperature of the gates' samples when stage 2 starts");
    s.add("gumbel.decay", gumbel_decay, 0, 1, "its factor for each epoch");
    s.add("gumbel.floor", gumbel_floor, 1e-3, 1000, "its lowest value");
    s.add("penalty.fixed", fixed_lambda, "keep lambda fixed, as the paper does, and ignore the budget");
    for (std::size_t i = 0; i < lambda.size(); ++i)
      s.add(text("penalty.lambda.", kSensorKinds[i]), lambda[i], 0, 1e6, "price of this kind of sensor");
    s.add("penalty.step", lambda_step, 0, 1000, "how fast lambda follows the budget");
    s.add("penalty.gamma", gamma, 0, 1e6, "price of a wrong prediction");
    s.add("penalty.soft", soft_gamma, "charge gamma by the chance of being wrong, which has a gradient");
    s.add("joint.eta1", eta1, 0, 1000, "weight of the penalty in stage 3");
    s.add("joint.eta2", eta2, 0, 1000, "weight of distillation in stage 3");
    task.declare(s);
    return s;
  }

  /// [sensors].
  Tensor<float> prices(const Schema& schema) const {
    return generate({std::ssize(schema.sensors)},
                    [&](Index i) { return lambda[static_cast<std::size_t>(schema.sensors[i].kind)]; });
  }

  /// [sensors]: 1 for those of the highest price, whose usage the budget limits.
  Tensor<float> budgeted(const Schema& schema) const {
    return cast<float>(prices(schema) == max(prices(schema)));
  }
};

}  // namespace ego::adapt
