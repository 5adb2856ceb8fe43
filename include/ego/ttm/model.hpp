#pragma once

#include <optional>
#include <string>

#include "ego/nn/stored.hpp"
#include "ego/ops/softmax.hpp"
#include "ego/train/trainer.hpp"
#include "ego/ttm/policy.hpp"

namespace ego::ttm {

struct Prediction {
  Tensor<float> logits;  // [batch, frames, 4]
  Tensor<float> looked;  // [batch, frames]: 1 where the face encoders ran
};

/// What is deployed: the network and, under a budget, the policy in front of its face encoders.
class Model : public nn::Module {
 public:
  /// Untrained. `place` names the schema's source in errors.
  Model(const Schema& schema, const Recipe& recipe, const std::string& place = "schema")
      : network(Inputs(schema, recipe.design.branches, place), recipe.design),
        schema_(schema),
        recipe_(recipe) {
    if (recipe.gated()) policy.emplace(inputs(), recipe.stages.policy_hidden);
  }

  /// A finished run, float or quantised, ready for inference.
  static Model load(const Path& run) { return load(run_folder::read(run)); }

  static Model load(const run_folder::Stored& run) {
    const OneThread alone;
    Recipe recipe;
    const Schema schema = read_run_config(run, Recipe::kTask, recipe.settings());
    const nn::SizeLimit limit(
        text((run.place / run_folder::kConfig).string(), ": it does not fit its weights"),
        nn::SizeLimit::to_load(run.model));
    Model model(schema, recipe, run.place / run_folder::kConfig);
    nn::load_quantized(model, run.model, run.place / run_folder::kModel);
    model.eval();
    return model;
  }

  /// That of the training set.
  const Schema& schema() const { return schema_; }
  const Recipe& recipe() const { return recipe_; }
  const Inputs& inputs() const { return network.inputs(); }

  /// Takes [batch, frames, ...] of each input, and goes on from `cache`. Threads may share the model.
  Prediction operator()(const TensorMap& frames, nn::Cache& cache) const {
    const NoGrad no_grad;
    cache.rewind();
    const Tensor<float> looked =
        policy ? policy->gates(frames, cache) : cast<float>(tracks_in(inputs(), frames) != 0);
    return {narrow(network(frames, cache, looked).logits, 2, 0, kStates) + offsets, squeeze(looked, 2)};
  }

  void visit(nn::Visitor& v) override {
    v("student", network);
    v("policy", policy);
    v.buffer("offsets", offsets);
  }

  Network network;
  std::optional<FacePolicy> policy;
  Tensor<float> offsets = zeros({kStates});  // of the logits; see Recipe::balance

 private:
  Schema schema_;
  Recipe recipe_;
};

}  // namespace ego::ttm
