#pragma once

#include <string>
#include <vector>

#include "ego/adapt/evaluation.hpp"
#include "ego/train/report_parts.hpp"

// A run's results, for people.
namespace ego::adapt {

inline constexpr std::array<std::array<const char*, 2>, 4> kCompared{{{"teacher", "teacher"},
                                                                      {"student", "student, all on"},
                                                                      {"random_policy", "random gates"},
                                                                      {"learned_policy", "learned policy"}}};

/// Teacher, student, random gates and learned policy, side by side.
inline Table comparison(const Json& metrics, const Schema& schema) {
  const std::string score = metrics["learned_policy"].begin().key();
  Table table{{"model", score}};
  for (const Sensor& sensor : schema.sensors) table[0].push_back(sensor.name + " usage");
  table[0].insert(table[0].end(), {"MMACs", "parameters", "ms/example"});
  for (const auto& [key, title] : kCompared) {
    if (!metrics.contains(key)) continue;
    const Json& own = metrics[key];
    table.push_back({title, decimals(own[score], 2)});
    for (const Sensor& sensor : schema.sensors)
      table.back().push_back(own.contains("usage") ? decimals(own["usage"][sensor.name], 2) : "-");
    table.back().insert(table.back().end(), {cell(own, "/macs", 2, 1e6), cell(own, "/parameters", 0),
                                             cell(own, "/ms_per_example", 3)});
  }
  return table;
}

/// report.html.
class RunReport {
 public:
  /// `learned` holds the model's predictions for all of the loader's items.
  RunReport(const Task& task, const Model& model, const Loader& loader, const Evaluation& learned,
            const Json& metrics)
      : report_("EgoAdapt: " + task.name()),
        schema_(loader.schema()),
        metrics_(metrics),
        score_(metrics["learned_policy"].begin().key()) {
    introduce(report_, schema_);
    report_.paragraph(
        text("Scores are on the ", metrics["split"].get<std::string>(), " split: ", metrics["examples"],
             " examples, each under every condition. Usage is the share of a sensor's gates that are open. "
             "Random gates are the policy's own, dealt out at random."));
    report_.table(comparison(metrics, schema_));
    task.illustrate(report_, model, loader);
    add_cost();
    if (schema_.conditions.size() > 1) add_conditions();
    add_gates(model.layout(), learned, loader.examples());
    add_training();
  }

  std::string html(const Json& config) {
    add_settings(report_, config);
    return report_.html();
  }

 private:
  void add_cost() {
    report_.heading("Cost of one example");
    report_.paragraph(
        "All that ran is counted, the policy included. Latency is measured, one example at a time. Energy is "
        "modelled from the energy settings, not measured. A sensor that the policy reads never sleeps.");
    Table table{{"model", "MB moved", "latency, ms", "energy, mJ", "of which sensors"}};
    for (const Sensor& sensor : schema_.sensors) table[0].push_back(sensor.name + " on, s");
    for (const auto& [key, title] : kCompared) {
      if (!metrics_.contains(key) || !metrics_[key].contains("macs")) continue;
      const Json& own = metrics_[key];
      table.push_back({title, cell(own, "/bytes", 2, 1e6), cell(own, "/latency_ms", 3),
                       cell(own, "/modelled_energy_mj/total", 3),
                       cell(own, "/modelled_energy_mj/sensors", 3)});
      for (const Json& seconds : own["sensor_seconds"]) table.back().push_back(decimals(seconds, 3));
    }
    report_.table(table);
    report_.chart(against("/macs", 1e6, "million MACs"));
    report_.chart(against("/modelled_energy_mj/total", 1, "modelled energy, mJ"));
    if (metrics_["budgets"].empty()) return;
    Chart quality{"budget", score_, {{"learned policy"}, {"random gates"}}};
    for (const Json& point : metrics_["budgets"]) {
      quality.series[0].points.push_back({point["budget"], point[score_]});
      quality.series[1].points.push_back({point["budget"], point["random_policy"][score_]});
    }
    report_.chart(quality);
  }

  /// The score against one of the costs, for each model and, with the same weights, for other budgets.
  Chart against(const char* path, double unit, const std::string& label) const {
    const auto point = [&](const Json& own) {
      return Point{own[Json::json_pointer(path)].get<double>() / unit, own[score_]};
    };
    Chart chart{label, score_, {}};
    for (const auto& [key, title] : kCompared) {
      if (metrics_.contains(key) && metrics_[key].contains("macs"))
        chart.series.push_back({title, {point(metrics_[key])}});
    }
    if (!metrics_["budgets"].empty()) chart.series.push_back({"other budgets, on a sample"});
    for (const Json& own : metrics_["budgets"]) chart.series.back().points.push_back(point(own));
    return chart;
  }

  void add_conditions() {
    report_.heading("Under noise");
    Chart quality{"signal-to-noise ratio", score_, {}}, used{quality.x_label, "usage", {}};
    for (const Condition& condition : schema_.conditions) quality.x_names.push_back(condition.title());
    used.x_names = quality.x_names;
    const auto series = [&](const std::string& name, const Json& model, const auto& value) {
      Series line{name};
      for (const Json& own : model["conditions"])
        line.points.push_back({static_cast<double>(line.points.size()), value(own)});
      return line;
    };
    for (const auto& [key, title] : kCompared) {
      if (metrics_.contains(key) && metrics_[key].contains("conditions"))
        quality.series.push_back(
            series(title, metrics_[key], [&](const Json& own) { return own[score_].get<double>(); }));
    }
    for (const Sensor& sensor : schema_.sensors) {
      used.series.push_back(series(sensor.name, metrics_["learned_policy"],
                                   [&](const Json& own) { return own["usage"][sensor.name].get<double>(); }));
    }
    report_.chart(quality);
    report_.chart(used);
  }

  void add_gates(const GateLayout& layout, const Evaluation& learned, Index examples) {
    constexpr double kLeft = 90, kWidth = 800, kRow = 14;
    const Index shown = std::min<Index>(examples, 100), rows = std::min<Index>(layout.count(), 20);
    report_.heading("Gates over time");
    report_.paragraph(text("The first ", shown,
                           " examples, from left to right. A gate is filled while it is open, and a line "
                           "marks a new recording."));
    const Tensor<float>& gates = learned.predictions().gates;
    const double step = kWidth / static_cast<double>(shown * layout.segments());
    for (Index condition = 0; condition < std::ssize(schema_.conditions); ++condition) {
      const double height = kRow * static_cast<double>(rows);
      Drawing d(kLeft + kWidth + 10, height + 4);
      for (Index gate = 0; gate < rows; ++gate) {
        const double y = 2 + kRow * static_cast<double>(gate);
        d.label({kLeft - 6, y + kRow / 2 - 1}, layout.names()[gate], Drawing::Anchor::end);
        d.fill({kLeft, y, kWidth, kRow - 2}, Colour::pale, 0.5);
        const std::vector<float> open =
            to_vector(narrow(select(gates, 2, gate), 0, condition * examples, shown));
        for (auto from = open.begin(), to = from; (from = std::find(to, open.end(), 1.F)) != open.end();) {
          to = std::find(from, open.end(), 0.F);
          d.fill({kLeft + step * static_cast<double>(from - open.begin()), y,
                  step * static_cast<double>(to - from), kRow - 2},
                 Colour::blue);
        }
      }
      for (Index i = 1; i < shown; ++i) {
        const double x = kLeft + step * static_cast<double>(i * layout.segments());
        if (learned.items()[i].example == 0) d.line({{x, 0}, {x, height + 2}}, Colour::grey, 0.6);
      }
      report_.figure(schema_.conditions[condition].title(), d);
    }
  }

  void add_training() {
    std::vector<std::string> keys{score_};
    for (const Sensor& sensor : schema_.sensors) keys.push_back("usage." + sensor.name);
    add_history(report_, metrics_["history"], keys);
  }

  Report report_;
  const Schema& schema_;
  const Json& metrics_;
  std::string score_;  // the name of the one that the task puts first
};

}  // namespace ego::adapt
