#pragma once

#include <memory>
#include <string>

#include "ego/adapt/policies.hpp"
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
      : student(task, Role::student, schema, recipe.late_fusion),
        policy(make_policy(task, recipe, student.layout())),
        schema_(schema),
        energy_(recipe.energy) {}

  /// A finished run, ready for inference. The task takes on the run's settings.
  static Model load(Task& task, const Path& run) {
    Recipe recipe;
    const Schema schema = read_run_config(run, task.name(), recipe.settings(task));
    task.bind(schema);
    Model model(task, schema, recipe);
    model.load_state_dict(load_safetensors(run / run_folder::kModel).tensors, run / run_folder::kModel);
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
