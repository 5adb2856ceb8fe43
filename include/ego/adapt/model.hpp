#pragma once

#include <memory>
#include <string>

#include "ego/adapt/policies.hpp"
#include "ego/io/run_folder.hpp"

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
    const Json config = run_folder::read_config(run);
    const std::string place = run / run_folder::kConfig;
    const auto part = [&](const char* key) { return reading_json(place, [&] { return config.at(key); }); };
    if (part("task") != task.name())
      fail_in(run, "was trained for the task ", part("task"), ", not \"", task.name(), "\"");
    Recipe recipe;
    recipe.settings(task).read(part("settings"), place);
    const Schema schema = Schema::from_json(part("data"), place);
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

/// The split that tunes a model: validation if the set has it, else training. Never the test split.
inline std::string tuning_split(const Set& set) {
  return set.examples("validation") == 0 && set.examples("train") > 0 ? "train" : "validation";
}

}  // namespace ego::adapt
