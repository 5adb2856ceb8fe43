#pragma once

#include <string>
#include <vector>

#include "ego/adapt/policy.hpp"
#include "ego/adapt/recipe.hpp"
#include "ego/io/run_folder.hpp"

namespace ego::adapt {

struct Prediction {
  Tensor<float> logits;
  Tensor<float> gates;  // [batch, segments, sensors]
};

/// What is deployed: the policy, and the student behind its gates.
class Model : public nn::Module {
 public:
  /// Untrained.
  Model(const Task& task, const Schema& schema, const Recipe& recipe)
      : student(task, Role::student, schema),
        policy(task, schema, recipe.policy_hidden),
        schema_(schema),
        budgeted_(recipe.budgeted(schema)) {}

  /// A finished run, ready for inference. The task takes on the run's settings.
  static Model load(Task& task, const Path& run) {
    const Json config = run_folder::read_config(run);
    const std::string place = run / run_folder::kConfig;
    const auto part = [&](const char* key) { return reading_json(place, [&] { return config.at(key); }); };
    if (part("task") != task.name())
      fail_in(run, "was trained for the task ", part("task"), ", not \"", task.name(), "\"");
    Recipe recipe;
    recipe.settings(task).read(part("settings"), place);
    Model model(task, Schema::from_json(part("data"), place), recipe);
    model.load_state_dict(load_safetensors(run / run_folder::kModel).tensors, run / run_folder::kModel);
    model.eval();
    return model;
  }

  const Schema& schema() const { return schema_; }
  /// [sensors]: 1 for those whose usage a budget limits.
  const Tensor<float>& budgeted() const { return budgeted_; }

  /// Runs the policy, then only the encoders whose gates it opens. Threads may share the model.
  Prediction operator()(const Batch& batch) const {
    const NoGrad no_grad;
    const Tensor<float> gates = policy(batch);
    return {student(batch, gates).logits, gates};
  }

  /// Moves the operating point so that these examples keep to the budget. It reads no labels.
  void calibrate(const Loader& loader, double budget) {
    const NoGrad no_grad;
    const std::vector<Item> items = loader.all();
    std::vector<Tensor<float>> margins;
    for (const auto some : batches_of(items, 64)) margins.push_back(margins_of(policy.logits(loader(some))));
    policy.set_shift(budgeted_ * adapt::calibrate(cat(margins), budgeted_, budget));
  }

  void visit(nn::Visitor& v) override {
    v("student", student);
    v("policy", policy);
  }

  Network student;
  Policy policy;

 private:
  Schema schema_;
  Tensor<float> budgeted_;
};

/// The split that tunes a model: validation if the set has it, else training. Never the test split.
inline std::string tuning_split(const Set& set) {
  return set.examples("validation") == 0 && set.examples("train") > 0 ? "train" : "validation";
}

}  // namespace ego::adapt
