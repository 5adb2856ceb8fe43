#pragma once

#include <memory>
#include <string>

#include "ego/adapt/policies.hpp"
#include "ego/nn/stored.hpp"
#include "ego/train/trainer.hpp"

namespace ego::adapt {

struct Prediction {
  Tensor<float> logits;
  Tensor<float> gates;  // [batch, segments, gates]
};

/// What is deployed: the policy, and the student behind its gates.
class Model : public nn::Module {
 public:
  /// Untrained.
  Model(const Task& task, const Schema& schema, const Recipe& recipe)
      : student(task, Role::student, recipe.with_leads(schema), recipe.late_fusion),
        policy(make_policy(task, recipe, student.layout())),
        schema_(recipe.with_leads(schema)),
        energy_(recipe.energy) {}

  /// A finished run, float or quantised, ready for inference. The task takes on the run's settings.
  static Model load(Task& task, const Path& run) { return load(task, run_folder::read(run)); }

  static Model load(Task& task, const run_folder::Stored& run) {
    const OneThread alone;
    Recipe recipe;
    const Schema schema = read_run_config(run, task.name(), recipe.settings(task));
    task.bind(schema);
    const nn::SizeLimit limit(
        text((run.place / run_folder::kConfig).string(), ": it does not fit its weights"),
        nn::SizeLimit::to_load(run.model));
    Model model(task, schema, recipe);
    nn::load_quantized(model, run.model, run.place / run_folder::kModel);
    model.policy->operating_points = reading_json(run.place / run_folder::kConfig, [&] {
      return run.config.value("operating_points", std::vector<float>());
    });
    model.eval();
    return model;
  }

  const Schema& schema() const { return schema_; }
  const GateLayout& layout() const { return student.layout(); }
  const EnergyModel& energy() const { return energy_; }

  /// Runs the policy, then only the encoders whose gates it opens. Threads may share the model.
  Prediction operator()(const Batch& batch) const {
    const NoGrad no_grad;
    const Tensor<float> gates = (*policy)(batch);
    return {student(batch, gates).logits, gates};
  }

  void visit(nn::Visitor& v) override {
    v("student", student);
    v("policy", policy);
  }

  Network student;
  std::shared_ptr<Policy> policy;

 private:
  Schema schema_;
  EnergyModel energy_;
};

}  // namespace ego::adapt
