#pragma once

#include <string>

#include "ego/adapt/evaluation.hpp"
#include "ego/train/quantized_run.hpp"

namespace ego::adapt {

/// Quantises the student and the policy in place, calibrated on a few of the set's examples: of training, if
/// it has any. Reads no labels, and returns the layers.
inline Json quantize(Model& model, const Set& set, const nn::QuantizeOptions& options) {
  const Loader loader(set.seen_by(model.schema()), set.examples("train") > 0 ? "train" : "validation");
  const Batch batch = loader.inputs(loader.sample(96));
  default_rng() = Rng();
  const Tensor<float> gates = model.student.random_gates(batch, 0.75);  // so that every branch has inputs
  Json layers = layers_json(
      "student.", nn::quantize(model.student, [&] { return model.student(batch, gates).logits; }, options));
  if (model.policy->parameter_count() == 0) return layers;
  for (const Json& layer : layers_json(
           "policy.", nn::quantize(*model.policy, [&] { return model.policy->margins(batch); }, options)))
    layers.push_back(layer);
  return layers;
}

/// Writes a quantised copy of a run, and returns what its metrics.json holds.
inline Json quantize_run(Task& task, const Path& run, const Set& set, const nn::QuantizeOptions& options,
                         const run_folder::Writer& folder) {
  run_folder::Stored source = run_folder::read(run);
  check_float(source);
  Model model = Model::load(task, source);
  const Set seen = set.seen_by(model.schema());
  task.check(seen);
  const Loader loader(seen, tuning_split(set));
  const auto scores = [&] { return Evaluation(task, loader, loader.all(), model).summary(model.energy()); };
  Json metrics{{"bits", options.bits}, {"split", tuning_split(set)}, {"float", scores()}};
  const Json layers = quantize(model, set, options);
  metrics.update({{"quantized", scores()}, {"layers", layers}});
  if (!source.config.contains("operating_points"))
    source.config["operating_points"] = model.policy->find_operating_points(loader);
  return write_quantized(folder, source, model, set.schema(), metrics);
}

}  // namespace ego::adapt
