#pragma once

#include <string>
#include <vector>

#include "ego/data/schema.hpp"
#include "ego/train/report.hpp"

// A run's metrics.json, for people.
namespace ego::adapt {
namespace detail {

/// The name of the score that the task puts first.
inline std::string headline(const Json& metrics) { return metrics["learned_policy"].begin().key(); }

inline std::string score_text(double score) { return decimals(score, std::abs(score) < 10 ? 3 : 1); }

inline Table by_condition(const Json& metrics, const Schema& schema) {
  const std::string score = headline(metrics);
  Table table{{"condition", "teacher", "student", "random gates", "learned policy"}};
  for (const Sensor& sensor : schema.sensors) table[0].push_back(sensor.name + " usage");
  for (const Condition& condition : schema.conditions) {
    table.push_back({condition.snr_db ? text("babble at ", *condition.snr_db, " dB") : condition.name});
    for (const char* key : {"teacher", "student", "random_policy", "learned_policy"})
      table.back().push_back(detail::score_text(metrics[key]["conditions"][condition.name][score]));
    for (const Json& share : metrics["learned_policy"]["conditions"][condition.name]["usage"])
      table.back().push_back(decimals(share, 2));
  }
  return table;
}

/// One value over the epochs, as a line for each stage that has it.
inline Chart by_epoch(const Json& history, const std::string& key, const std::string& label) {
  Chart chart{"epoch", label, {}};
  for (std::size_t i = 0; i < history.size(); ++i) {
    if (chart.series.empty() || history[i]["stage"] != chart.series.back().name)
      chart.series.push_back({history[i]["stage"]});
    if (history[i].contains(key))
      chart.series.back().points.push_back({static_cast<double>(i + 1), history[i][key]});
  }
  return chart;
}

}  // namespace detail

/// Teacher, student, random gates and learned policy, side by side.
inline Table comparison(const Json& metrics, const Schema& schema) {
  const std::string score = detail::headline(metrics);
  Table table{{"model", score}};
  for (const Sensor& sensor : schema.sensors) table[0].push_back(sensor.name + " usage");
  table[0].insert(table[0].end(), {"MACs", "parameters", "ms/example"});
  const std::vector<std::pair<const char*, const char*>> rows{{"teacher", "teacher"},
                                                              {"student", "student"},
                                                              {"random_policy", "random gates"},
                                                              {"learned_policy", "learned policy"}};
  for (const auto& [key, title] : rows) {
    const Json& own = metrics[key];
    table.push_back({title, detail::score_text(own[score])});
    for (const Json& share : own["usage"]) table.back().push_back(decimals(share, 2));
    table.back().insert(table.back().end(), {decimals(own["macs"].get<double>() / 1e6, 2) + " M",
                                             text(own["parameters"]), decimals(own["ms_per_example"], 3)});
  }
  return table;
}

inline constexpr const char* kSimulatedWarning =
    "The data is simulated: these figures show that the code runs, not how accurate it is on real "
    "recordings.";

inline std::string report_html(const Json& config, const Json& metrics, const Schema& schema) {
  const std::string score = detail::headline(metrics);
  Report report("EgoAdapt: " + config["task"].get<std::string>());
  if (schema.simulated()) report.warning(kSimulatedWarning);
  report.paragraph(text("Scores are on the ", metrics["split"].get<std::string>(),
                        " split: ", metrics["examples"], " examples, each under every condition. ",
                        "Usage is the share of the time that a sensor is on. MACs count all that ran for one "
                        "example, the policy included. ",
                        "Random gates are the policy's own, dealt out at random."));
  if (schema.source.contains("credit") && schema.source["credit"].is_string())
    report.paragraph("Data: " + schema.source["credit"].get<std::string>());
  report.table(comparison(metrics, schema));

  report.heading("By condition");
  report.paragraph(text("The ", score, " of each model, and the learned policy's usage."));
  report.table(detail::by_condition(metrics, schema));

  report.heading("Other budgets");
  report.paragraph("The same weights, with the operating point moved as eval --budget does.");
  Chart quality{"budget", score, {{"learned policy"}, {"random gates"}}},
      cost{"budget", "million MACs", {{"learned policy"}}};
  for (const Json& point : metrics["budgets"]) {
    quality.series[0].points.push_back({point["budget"], point[score]});
    quality.series[1].points.push_back({point["budget"], point["random_policy"][score]});
    cost.series[0].points.push_back({point["budget"], point["macs"].get<double>() / 1e6});
  }
  report.chart(quality);
  report.chart(cost);

  report.heading("Training");
  report.paragraph("Each stage has a loss of its own, so losses compare only within a stage.");
  const Json& history = metrics["history"];
  report.chart(detail::by_epoch(history, "loss", "training loss"));
  report.chart(detail::by_epoch(history, score, score));
  for (const Sensor& sensor : schema.sensors)
    report.chart(detail::by_epoch(history, "usage." + sensor.name, sensor.name + " usage"));

  report.heading("Settings");
  Table settings{{"key", "value"}};
  for (auto entry = config["settings"].begin(); entry != config["settings"].end(); ++entry)
    settings.push_back({entry.key(), entry->dump()});
  report.table(settings);
  return report.html();
}

}  // namespace ego::adapt
