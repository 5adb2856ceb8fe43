#pragma once

#include <sstream>
#include <string>
#include <vector>

#include "ego/io/run_folder.hpp"
#include "ego/nn/quantize.hpp"
#include "ego/train/report_parts.hpp"

// What the command quantize writes, for any task.
namespace ego {

/// The size of a model.safetensors with these tensors.
inline Index stored_bytes(const TensorMap& tensors) {
  std::ostringstream out;
  write_safetensors(out, tensors);
  return static_cast<Index>(out.view().size());
}

/// The summary's layers, with `prefix` before their names.
inline Json layers_json(const std::string& prefix, const nn::Quantized& summary) {
  Json layers = Json::array();
  for (const nn::Quantized::Layer& layer : summary.layers) {
    layers.push_back({{"name", prefix + layer.name},
                      {"parameters", layer.parameters},
                      {"bits", layer.bits},
                      {"inputs", layer.integer ? "int8" : "float"},
                      {"remark", layer.remark}});
  }
  return layers;
}

/// Every layer, or only those that have a remark.
inline Table layer_table(const Json& layers, bool every) {
  Table table{{"layer", "parameters", "bits", "inputs", "why"}};
  for (const Json& layer : layers) {
    if (every || !layer["remark"].get<std::string>().empty())
      table.push_back({layer["name"], layer["parameters"].dump(), layer["bits"].dump(), layer["inputs"],
                       layer["remark"]});
  }
  return table;
}

/// Float beside quantised, from the "float" and "quantized" of such a run's metrics.
inline Table precision_table(const Json& metrics) {
  const std::string score = metrics["float"].flatten().begin().key();
  Table table{{"model", score.substr(1), "latency, ms", "file, kB"}};
  for (const char* key : {"float", "quantized"}) {
    const Json& own = metrics[key];
    table.push_back(
        {key, cell(own, score, 2), cell(own, "/latency_ms", 3), cell(own, "/file_bytes", 1, 1e3)});
  }
  return table;
}

/// Throws if the run is quantised already.
inline void check_float(const run_folder::Stored& run) {
  if (run.config.contains("bits")) fail_in(run.place, "is already quantised; start from the float run");
}

/// `metrics` holds the "bits", the "split", the "layers", and the scores of "float" and "quantized".
inline Json write_quantized(const run_folder::Writer& folder, const run_folder::Stored& source,
                            const nn::Module& model, const Schema& schema, Json metrics) {
  const TensorMap state = nn::quantized_state_dict(model);
  metrics["float"]["file_bytes"] = stored_bytes(source.model);
  metrics["quantized"]["file_bytes"] = stored_bytes(state);
  metrics["simulated"] = schema.simulated();
  Json config = source.config;
  config["bits"] = metrics["bits"];

  Report report(text(config["task"].get<std::string>(), " in ", metrics["bits"], " bits"));
  introduce(report, schema);
  report.paragraph(text("Scores are on the ", metrics["split"].get<std::string>(),
                        " split. Latency is measured, one example at a time."));
  report.table(precision_table(metrics));
  report.heading("Layers");
  report.table(layer_table(metrics["layers"], true));
  folder.finish({config, metrics, state, {}, report.html()});
  return metrics;
}

}  // namespace ego
