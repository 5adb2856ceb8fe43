#pragma once

#include <string>

#include "ego/io/run_folder.hpp"
#include "ego/nn/module.hpp"

// Weights to start training from: an earlier run's, or a file of them.
namespace ego {

/// Loads what fits into the part of the module that the weights fit best, so that a backbone's own names
/// serve. Returns a sentence on what was taken, or nothing if none fits.
inline std::string load_best_fit(const nn::Module& module, const TensorMap& weights) {
  const TensorMap own = module.state_dict();
  std::string best;
  Index most = 0, taken = 0;
  nn::Visitor v;
  v.on_module = [&](const std::string& path, nn::Module&) {
    const std::string prefix = path.empty() ? "" : path + '.';
    Index values = 0, tensors = 0;
    for (const auto& [name, x] : weights) {
      const auto entry = own.find(prefix + name);
      if (entry != own.end() && entry->second.shape() == x.shape() && x.rank() > 0)
        values += x.numel(), ++tensors;
    }
    if (values > most) best = prefix, most = values, taken = tensors;
  };
  module.show(v);
  if (most == 0) return "";
  module.load_matching(prefixed(best, weights));
  Index all = 0;
  for (const auto& entry : own) all += entry.second.numel();
  return text(taken, " tensors", best.empty() ? "" : " under " + best.substr(0, best.size() - 1), ", or ",
              100 * most / all, "% of its values");
}

struct HeadStart {
  Path place;
  Json config;  // null for a file of weights
  TensorMap model, teacher;

  explicit HeadStart(const Path& source) : place(source) {
    if (!is_directory(source)) {
      if (exists(source) && source.extension() != ".safetensors")
        fail_in(
            source,
            "is neither a run nor a .safetensors file; data_tools/convert_weights.py converts other weights");
      teacher = model = load_safetensors(source).tensors;
      return;
    }
    const run_folder::Stored run = run_folder::read(source);
    if (run.config.contains("bits")) fail_in(source, "is quantised; start from the float run");
    config = run.config, model = run.model;
    if (exists(source / run_folder::kTeacher))
      teacher = load_safetensors(source / run_folder::kTeacher).tensors;
    for (const char* tuned : {"policy.shift", "policy.rule", "offsets"})
      model.erase(tuned), teacher.erase(tuned);  // to its own data
  }

  /// The run's settings that shape its networks, if it is a run of this task.
  Json design(const Json& known) const {
    Json kept = Json::object();
    if (config.is_null()) return kept;
    for (const auto& entry : config.at("settings").items()) {
      const std::string& key = entry.key();
      const bool schedule = key.ends_with("epochs") || key.ends_with("rate") || key.ends_with("batch") ||
                            key == "seed" || key == "budget" || key == "teacher.name";
      if (!schedule && known.contains(key)) kept[key] = entry.value();
    }
    return kept;
  }

  /// Returns what to tell the user. Throws if nothing fits the model.
  std::string load(const nn::Module& into, const nn::Module* teacher_into) const {
    const std::string own = load_best_fit(into, model),
                      taught = teacher_into != nullptr ? load_best_fit(*teacher_into, teacher) : "";
    if (own.empty() && taught.empty())
      fail_in(place, "none of its tensors has the name and shape of one in this model");
    return text("From ", place.string(), ", the model takes ", own.empty() ? "nothing" : own,
                taught.empty() ? "" : "; the teacher " + taught, '.');
  }
};

}  // namespace ego
