#pragma once

#include <string>
#include <vector>

#include "ego/data/schema.hpp"
#include "ego/train/report.hpp"

// What the reports of all tasks have in common.
namespace ego {

inline constexpr const char* kSimulatedWarning =
    "The data is simulated: these figures show that the code runs, not how accurate it is on real "
    "recordings.";

/// The number at a path such as "/usage/video", divided by `unit`; a dash if there is none.
inline std::string cell(const Json& json, const std::string& path, int places, double unit = 1) {
  const Json::json_pointer pointer(path);
  return json.contains(pointer) ? decimals(json[pointer].get<double>() / unit, places) : "-";
}

/// Says where the data comes from.
inline void introduce(Report& report, const Schema& schema) {
  if (schema.simulated()) report.warning(kSimulatedWarning);
  if (schema.source.contains("credit") && schema.source["credit"].is_string())
    report.paragraph("Data: " + schema.source["credit"].get<std::string>() + ".");
}

/// The loss and each of `keys` over the epochs of a Loop, with a line for each stage.
inline void add_history(Report& report, const Json& history, std::vector<std::string> keys) {
  report.heading("Training");
  if (history.front()["stage"] != history.back()["stage"])
    report.paragraph("Each stage has a loss of its own, so losses compare only within a stage.");
  keys.insert(keys.begin(), "loss");
  for (const std::string& key : keys) {
    Chart chart{"epoch", key, {}};
    for (std::size_t i = 0; i < history.size(); ++i) {
      if (chart.series.empty() || history[i]["stage"] != chart.series.back().name)
        chart.series.push_back({history[i]["stage"]});
      if (history[i].contains(key))
        chart.series.back().points.push_back({static_cast<double>(i + 1), history[i][key]});
    }
    report.chart(chart);
  }
}

inline void add_settings(Report& report, const Json& config) {
  report.heading("Settings");
  Table settings{{"key", "value"}};
  for (const auto& entry : config["settings"].items())
    settings.push_back({entry.key(), entry.value().dump()});
  report.table(settings);
}

}  // namespace ego
