#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ego/data/loader.hpp"
#include "ego/nn/module.hpp"
#include "ego/ops/loss.hpp"
#include "ego/train/progress.hpp"
#include "ego/train/settings.hpp"

namespace ego::adapt {

/// The three networks of EgoAdapt. The policy reads every sensor, so its encoders must cost very little.
enum class Role { teacher, student, policy };

/// All that is computed from one sensor, feature extraction included, so that a closed gate skips it all.
class Encoder : public nn::Module {
 public:
  /// A sensor's windows as in a Batch, [n, window, ...] -> [n, tokens, width].
  virtual Tensor<float> operator()(const AnyTensor& windows) const = 0;
};

struct Output {
  Tensor<float> logits;      // [batch, ...]: whatever the task's loss reads
  Tensor<float> features{};  // [batch, width], which the student learns from the teacher; optional
};

class Head : public nn::Module {
 public:
  /// Per sensor, [batch, segments * tokens, width], with zeros where its gate is closed.
  virtual Output operator()(std::span<const Tensor<float>> tokens) const = 0;
};

/// What the three-stage trainer needs to know about a problem.
class Task {
 public:
  Task() = default;
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  /// A run records it, and only the same task loads that run.
  virtual std::string name() const = 0;
  /// The tensors that a set must have for each example.
  virtual std::vector<std::string> targets() const = 0;
  /// The task's own options.
  virtual void declare(Settings& /*settings*/) {}
  /// Into how many pieces of time an example is cut. Each has gates of its own.
  virtual Index segments() const { return 1; }

  /// The sensor's window is that of one segment.
  virtual std::shared_ptr<Encoder> encoder(Role role, const Sensor& sensor) const = 0;
  /// `tokens`: what each sensor gives for one example, [segments * tokens, width].
  virtual std::shared_ptr<Head> head(Role role, const Schema& schema,
                                     const std::vector<Shape>& tokens) const = 0;

  /// Changes a training batch. Teacher and student then see the same one.
  virtual void augment(Batch& /*batch*/, const Schema& /*schema*/) const {}
  virtual Tensor<float> loss(const Tensor<float>& logits, const Batch& batch) const = 0;
  virtual Tensor<float> distillation(const Tensor<float>& student, const Tensor<float>& teacher,
                                     double temperature) const {
    return kd_loss(student, teacher, temperature);
  }
  /// [batch]. Only a correct prediction is charged for its sensors.
  virtual Tensor<bool> correct(const Tensor<float>& logits, const Batch& batch) const = 0;
  /// [batch]: a differentiable stand-in for correct(), if the task has one.
  virtual Tensor<float> chance_correct(const Tensor<float>& /*logits*/, const Batch& /*batch*/) const {
    return {};
  }

  /// Scores by name, over many examples. The first is the one that tables and charts show.
  virtual Json metrics(const Tensor<float>& logits, const Batch& targets) const {
    const Tensor<bool> right = correct(logits, targets);
    return {{"accuracy",
             rounded(100 * static_cast<double>(count_true(right)) / static_cast<double>(right.numel()), 2)}};
  }

  /// One example's logits, and its first target, as CSV cells.
  virtual std::string prediction_text(const Tensor<float>& logits, const Schema& /*schema*/) const {
    return join(to_vector(logits), " ");
  }
  virtual std::string target_text(const Tensor<double>& target, const Schema& /*schema*/) const {
    return join(to_vector(target), " ");
  }

  /// Throws unless the set has the targets.
  void check(const Set& set) const {
    const std::vector<std::string>& present = set.schema().targets;
    for (const std::string& target : targets()) {
      if (std::find(present.begin(), present.end(), target) == present.end())
        fail_in(set.place(), "has no target '", target, "', which the task ", name(), " needs");
    }
  }
};

}  // namespace ego::adapt
