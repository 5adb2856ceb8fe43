#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ego/adapt/gate_layout.hpp"
#include "ego/adapt/objective.hpp"
#include "ego/adapt/parts.hpp"
#include "ego/train/report.hpp"

namespace ego::adapt {

class Model;
class Policy;

/// A problem on windows of sensors: its networks, its objective and its scores.
class Task : public Objective {
 public:
  /// The tensors that a set must have for each example.
  virtual std::vector<std::string> targets() const = 0;
  /// Throws an Error in the set's place unless it suits the task.
  virtual void check(const Set& set) const {
    for (const std::string& target : targets()) {
      if (!set.schema().has_target(target))
        fail_in(set.place(), "has no target '", target, "', which the task ", name(), " needs");
    }
  }

  /// The task's own options.
  virtual void declare(Settings& /*settings*/) {}
  /// Settings by the name of a preset. "small" holds the defaults that differ from the trainer's.
  virtual Json presets() const { return {{"small", Json::object()}}; }
  /// The settings that change when training starts from earlier weights.
  virtual Json fine_tuning() const { return {{"rate", 1e-3}, {"joint_rate", 1e-3}, {"teacher.rate", 1e-3}}; }
  /// Shows the task the training set's schema, before a model is built or loaded.
  virtual void bind(const Schema& /*schema*/) {}

  // The networks.

  /// Into how many pieces of time an example is cut. Each has gates of its own.
  virtual Index segments() const { return 1; }
  virtual Gating gating(Role /*role*/, const Sensor& /*sensor*/) const { return Gating::whole; }
  /// The sensor's window is that of one segment.
  virtual std::shared_ptr<Encoder> encoder(Role role, const Sensor& sensor) const = 0;
  /// `tokens`: what each of the schema's sensors gives for one example, [segments * tokens, width].
  virtual std::shared_ptr<Head> head(Role role, const Schema& schema,
                                     const std::vector<Shape>& tokens) const = 0;
  /// A policy of the task's own for the setting policy.kind, or null.
  virtual std::shared_ptr<Policy> policy(const std::string& /*kind*/, const GateLayout& /*layout*/) const {
    return nullptr;
  }

  /// Changes a training batch. Teacher and student then see the same one.
  virtual void augment(Batch& /*batch*/, const Schema& /*schema*/) const {}

  // Results.

  /// Scores by name, over many examples. The first is the one that tables and charts show.
  virtual Json metrics(const Tensor<float>& logits, const Batch& targets, const Schema& schema) const = 0;
  /// Scores that take more than one prediction for each example.
  virtual Json more_results(const Model& /*model*/, const Loader& /*loader*/) const { return Json::object(); }
  /// What predict prints, for a task that finds its own moments in whole recordings.
  virtual Table timeline(const Model& /*model*/, const Loader& /*loader*/) const { return {}; }
  /// Adds the task's own picture to a run's report.
  virtual void illustrate(Report& /*report*/, const Model& /*model*/, const Loader& /*loader*/) const {}

  /// One example's logits, and its first target, as CSV cells.
  virtual std::string prediction_text(const Tensor<float>& logits, const Schema& /*schema*/) const {
    return join(to_vector(logits), " ");
  }
  virtual std::string target_text(const Tensor<double>& target, const Schema& /*schema*/) const {
    return join(to_vector(target), " ");
  }

  GateLayout layout(Role role, const std::vector<Sensor>& sensors) const {
    std::vector<Gating> gatings(sensors.size());
    for (std::size_t i = 0; i < sensors.size() && role != Role::policy; ++i)
      gatings[i] = gating(role, sensors[i]);
    return {sensors, gatings, segments()};
  }

 protected:
  /// The paper's hyper-parameters, to which a task adds its sizes.
  static Json paper_preset(const Json& own) {
    Json json{{"rate", 1e-3},          {"joint_rate", 1e-3},  {"teacher.rate", 1e-3},
              {"penalty.fixed", true}, {"penalty.gamma", 10}, {"penalty.soft", false}};
    json.update(own);
    return json;
  }

  /// Throws unless each example has a target of this type and shape, in which -1 stands for any size.
  void check_target(const Set& set, const std::string& target, DType dtype, const Shape& row) const {
    for (const auto& [split, recordings] : set.splits()) {
      if (recordings.empty()) continue;
      const AnyTensor& x = recordings[0].tensors.at(target);
      bool fits = x.dtype() == dtype && x.rank() == row.rank() + 1;
      for (Index axis = 0; fits && axis < row.rank(); ++axis)
        fits = row[axis] == -1 || row[axis] == x.dim(axis + 1);
      if (!fits) {
        fail_in(set.place(), "its target '", target, "' is ", ego::name(x.dtype()), " ", x.shape(),
                ", but the task ", name(), " needs ", ego::name(dtype), " [examples, ", join(row), "]");
      }
    }
  }
};

}  // namespace ego::adapt
