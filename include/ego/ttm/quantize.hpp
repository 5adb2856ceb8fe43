#pragma once

#include <vector>

#include "ego/train/quantized_run.hpp"
#include "ego/ttm/evaluation.hpp"

namespace ego::ttm {

/// Quantises the network and the policy in place, calibrated on a few clips of the set: of training, if it
/// has any. Returns the layers.
inline Json quantize(Model& model, const Set& set, const nn::QuantizeOptions& options) {
  const bool large = model.inputs().find("face") != nullptr && model.recipe().design.face_side > 64;
  const Clips clips(set, set.examples("train") > 0 ? "train" : "validation", model.inputs(), large ? 16 : 64);
  std::vector<Item> items = clips.shuffled(Rng(), 0);
  items.resize(std::min<std::size_t>(items.size(), large ? 4 : 24));
  const Batch batch = clips(items);
  Json layers = layers_json(
      "student.", nn::quantize(model.network, [&] { return model.network(batch).logits; }, options));
  if (!model.policy) return layers;
  const auto margins = [&] {
    return clamp(model.policy->margins(batch), -10);
  };  // frames without a face lie far below
  for (const Json& layer : layers_json("policy.", nn::quantize(*model.policy, margins, options)))
    layers.push_back(layer);
  return layers;
}

/// Writes a quantised copy of a run, and returns what its metrics.json holds.
inline Json quantize_run(const Path& run, const Set& set, const nn::QuantizeOptions& options,
                         const run_folder::Writer& folder) {
  const run_folder::Stored source = run_folder::read(run);
  check_float(source);
  check_labelled(set);
  Model model = Model::load(source);
  const Clips clips(set, tuning_split(set), model.inputs(), model.recipe().clip, model.recipe().binary);
  Json metrics{{"bits", options.bits},
               {"protocol", protocol_of(set.schema())},
               {"split", tuning_split(set)},
               {"float", Evaluation(model, clips).results()}};
  const Json layers = quantize(model, set, options);
  metrics.update({{"quantized", Evaluation(model, clips).results()}, {"layers", layers}});
  return write_quantized(folder, source, model, set.schema(), metrics);
}

}  // namespace ego::ttm
