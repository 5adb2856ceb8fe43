#pragma once

#include <string>
#include <vector>

#include "ego/adapt/ablations.hpp"
#include "ego/adapt/quantize.hpp"
#include "ego/adapt/train.hpp"

namespace ego::adapt {

/// Trains and scores a Task's ablations. Its runs share the stages that they have in common.
class TaskAblator : public Ablator {
 public:
  TaskAblator(Task& task, const Recipe& recipe, const Set& set, const AblateOptions& options)
      : TaskAblator(task, Training::config_for(task, recipe, set), set, options) {}

 private:
  TaskAblator(Task& task, const Json& config, const Set& set, const AblateOptions& options)
      : Ablator(set, options, config, tables(task, config, set)), task_(task) {}

  static std::vector<AblationTable> tables(Task& task, const Json& config, const Set& set) {
    task.check(set);
    task.bind(set.schema());
    return Ablations(task, set, config["settings"]).tables();
  }

  Set heard(const Ablation& row) const {
    return row.condition.empty() ? set() : set().heard_under(noise_sweep());
  }

  Path trained(const Ablation& row, const Json& settings, Progress& progress) override {
    Recipe recipe;
    recipe.settings(task_).read(settings, row.name);
    const Set own = heard(row);
    Path run = run_for(Training::config_for(task_, recipe, own));
    const run_folder::Writer folder(run, run_folder::Existing::resume);
    create_directories(options().out / "stages");
    if (!folder.finished()) train(task_, recipe, own, folder, progress, options().out / "stages");
    return run;
  }

  Json scored(const Ablation& row, const Path& run) override {
    Model model = Model::load(task_, run);
    if (row.bits > 0 && row.bits < 32) quantize(model, set(), {row.bits});
    const Loader loader(heard(row).seen_by(model.schema()), options().split);
    std::vector<Item> items = loader.all();
    std::erase_if(items, [&](const Item& item) {
      return !row.condition.empty() && loader.schema().conditions[item.condition].name != row.condition;
    });
    const auto summary = [&](const Evaluation& evaluation) {
      Json json = evaluation.summary(model.energy());
      json.erase("gates");
      if (row.bits > 0)
        json["file_bytes"] =
            stored_bytes(row.bits < 32 ? nn::quantized_state_dict(model) : model.state_dict());
      return json;
    };
    if (row.view == "teacher") {
      Network teacher(task_, Role::teacher, model.schema());
      teacher.load_state_dict(load_safetensors(run / run_folder::kTeacher).tensors,
                              run / run_folder::kTeacher);
      teacher.eval();
      return summary(Evaluation(task_, loader, items, teacher));
    }
    const Evaluation learned(task_, loader, items, model);
    return summary(row.view == "random_gates" ? learned.with_random_gates(model.student) : learned);
  }

  std::vector<std::array<std::string, 2>> columns(const Json& mean) const override {
    std::vector<std::array<std::string, 2>> all;
    for (const Sensor& sensor : set().schema().sensors)
      all.push_back({sensor.name + " usage", decimals(mean.value("usage." + sensor.name, 0.0), 2)});
    all.insert(all.end(), {{"MMACs", cell(mean, "/macs", 2, 1e6)},
                           {"parameters", cell(mean, "/parameters", 0)},
                           {"energy, mJ", cell(mean, "/modelled_energy_mj.total", 3)}});
    if (mean.contains("file_bytes")) {
      all.insert(all.end(), {{"power, mW", cell(mean, "/modelled_power_mw", 2)},
                             {"latency, ms", cell(mean, "/latency_ms", 3)},
                             {"file, kB", cell(mean, "/file_bytes", 1, 1e3)}});
    }
    return all;
  }

  std::string remark() const override {
    return "Costs are for one example. Energy and power are modelled, not measured.";
  }

  void illustrate(Report& report, const std::string& table, const Json& rows) const override {
    if (table != "sizes" && table != "baselines") return;
    const std::string score = rows[0]["mean"].begin().key();
    Chart chart{"modelled energy, mJ", score, {}};
    for (const Json& row : rows)
      chart.series.push_back({row["row"], {{row["mean"]["modelled_energy_mj.total"], row["mean"][score]}}});
    report.chart(chart);
  }

  Task& task_;
};

}  // namespace ego::adapt
