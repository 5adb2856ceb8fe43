#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "ego/adapt/ablations.hpp"
#include "ego/adapt/train.hpp"
#include "ego/io/csv.hpp"

namespace ego::adapt {

struct AblateOptions {
  Path out;
  std::vector<std::string> tables{};  // none means all
  Index seeds = 3;
  std::string split = "test";
  bool replace = false;  // results for other settings or data
};

/// Trains and scores tables of ablations in one folder. A run's folder is named after its configuration, so
/// equal rows are trained once, and a second call goes on where the first stopped.
class Ablator {
 public:
  Ablator(Task& task, Recipe recipe, const Set& set, AblateOptions options)
      : task_(task), set_(set), options_(std::move(options)), base_(recipe.settings(task).to_json()) {
    task.check(set);
    task.bind(set.schema());
    set.recordings(options_.split);  // throws now, rather than after the first run
    tables_ = Ablations(task, set, base_).tables();
    std::vector<std::string> names;
    for (const AblationTable& table : tables_) names.push_back(table.name);
    for (const std::string& name : options_.tables) {
      if (!std::ranges::contains(names, name))
        fail_in("--table", "this task and set have no table '", name, "'; they have ", join(names));
    }
    if (options_.tables.empty()) options_.tables = names;
    config_ = parse_json(to_text(Training::config_for(task, recipe, set)), "settings");
  }

  /// The rows of each table that run() would make.
  Json plan() const {
    Json json = Json::object();
    for (const AblationTable& table : chosen()) {
      for (const Ablation& row : table.rows) json[table.name][row.name] = row.settings;
    }
    return json;
  }

  /// Writes TABLE.csv, results.json and report.html, and returns the chosen tables' results.
  Json run(Progress& progress) {
    const FolderLock lock(options_.out);
    const Path file = options_.out / "results.json";
    Json all{{"config", config_}, {"split", options_.split}, {"tables", Json::object()}},
        own = Json::object();
    if (const Json old = exists(file) ? read_json(file) : Json();
        old.contains("tables") && old.value("config", Json()) == config_ &&
        old.value("split", Json()) == options_.split) {
      all = old;
    } else if (!options_.replace && !std::filesystem::is_empty(options_.out)) {
      fail_in(options_.out, exists(file) ? "holds results for other settings or data" : "is not empty",
              "; choose another folder, or pass --force to replace its tables");
    }
    if (!exists(file)) write_file(file, [&](std::ostream& out) { out << to_text(all); });
    create_directories(options_.out / "stages");

    for (const AblationTable& table : chosen()) {
      Json rows = Json::array();
      for (const Ablation& row : table.rows) rows.push_back(over_seeds(table, row, progress));
      all["tables"][table.name] = own[table.name] = rows;
      write_file(options_.out / (table.name + ".csv"),
                 [&](std::ostream& out) { write_csv(out, as_csv(rows)); });
      write_file(file, [&](std::ostream& out) { out << to_text(all); });
      write_file(options_.out / "report.html", [&](std::ostream& out) { out << html(all["tables"]); });
      progress.line(text('\n', table.name, ":\n", aligned(as_table(rows))));
    }
    return own;
  }

 private:
  std::vector<AblationTable> chosen() const {
    std::vector<AblationTable> some = tables_;
    std::erase_if(some, [&](const AblationTable& table) {
      return !std::ranges::contains(options_.tables, table.name);
    });
    return some;
  }

  /// The mean and the sample deviation of every number, by its dotted name.
  Json over_seeds(const AblationTable& table, const Ablation& row, Progress& progress) {
    Json result{{"row", row.name}, {"runs", Json::array()}}, samples;
    for (Index seed = 0; seed < options_.seeds; ++seed) {
      progress.line(text(table.name, ": ", row.name, ", seed ", seed + 1, '/', options_.seeds));
      const Set set = row.condition.empty() ? set_ : set_.heard_under(noise_sweep());
      const Path run = trained(row, base_["seed"].get<Index>() + seed, set, progress);
      result["runs"].push_back(run.filename().string());
      const Json flat = scored(row, run, set).flatten();
      for (const auto& entry : flat.items()) {
        std::string key = entry.key().substr(1);
        std::ranges::replace(key, '/', '.');
        if (entry.value().is_number()) samples[key].push_back(entry.value());
      }
    }
    for (const auto& entry : samples.items()) {
      const auto count = static_cast<double>(entry.value().size());
      double mean = 0, squares = 0;
      for (const double value : entry.value()) mean += value / count;
      for (const double value : entry.value()) squares += (value - mean) * (value - mean);
      result["mean"][entry.key()] = rounded(mean, 5);
      result["deviation"][entry.key()] =
          count > 1 ? Json(rounded(std::sqrt(squares / (count - 1)), 5)) : Json();
    }
    return result;
  }

  Path trained(const Ablation& row, Index seed, const Set& set, Progress& progress) {
    Recipe recipe;
    for (const Json& changes : {base_, row.settings, Json{{"seed", seed}}})
      recipe.settings(task_).read(changes, row.name);
    Path run = options_.out / "runs" / fingerprint(Training::config_for(task_, recipe, set));
    const run_folder::Writer folder(run, run_folder::Existing::resume);
    if (!folder.finished()) train(task_, recipe, set, folder, progress, options_.out / "stages");
    return run;
  }

  Json scored(const Ablation& row, const Path& run, const Set& set) {
    const Model model = Model::load(task_, run);
    const Loader loader(set, options_.split);
    std::vector<Item> items = loader.all();
    std::erase_if(items, [&](const Item& item) {
      return !row.condition.empty() && set.schema().conditions[item.condition].name != row.condition;
    });
    if (row.view == Ablation::View::teacher) {
      Network teacher(task_, Role::teacher, model.schema());
      teacher.load_state_dict(load_safetensors(run / run_folder::kTeacher).tensors,
                              run / run_folder::kTeacher);
      teacher.eval();
      return without_gates(Evaluation(task_, loader, items, teacher).summary(model.energy()));
    }
    const Evaluation learned(task_, loader, items, model);
    return without_gates(
        (row.view == Ablation::View::learned ? learned : learned.with_random_gates(model.student))
            .summary(model.energy()));
  }

  static Json without_gates(Json summary) { return summary.erase("gates"), summary; }

  static Table as_csv(const Json& rows) {
    Table table{{"row", "seeds"}};
    for (const auto& column : rows[0]["mean"].items())
      table[0].insert(table[0].end(), {column.key(), column.key() + ".deviation"});
    for (const Json& row : rows) {
      table.push_back({row["row"], text(row["runs"].size())});
      for (const auto& column : rows[0]["mean"].items()) {
        for (const char* part : {"mean", "deviation"}) {
          const Json value = row[part].value(column.key(), Json());
          table.back().push_back(value.is_null() ? "" : text(std::setprecision(12), value.get<double>()));
        }
      }
    }
    return table;
  }

  Table as_table(const Json& rows) const {
    const std::string score = rows[0]["mean"].begin().key();
    Table table{{"row", score, "deviation"}};
    for (const Sensor& sensor : set_.schema().sensors) table[0].push_back(sensor.name + " usage");
    table[0].insert(table[0].end(), {"MMACs", "parameters", "energy, mJ"});
    for (const Json& row : rows) {
      const Json &mean = row["mean"], &deviation = row["deviation"][score];
      table.push_back(
          {row["row"], decimals(mean[score], 2), deviation.is_null() ? "-" : decimals(deviation, 2)});
      for (const Sensor& sensor : set_.schema().sensors)
        table.back().push_back(decimals(mean.value("usage." + sensor.name, 0.0), 2));
      table.back().insert(table.back().end(), {cell(mean, "/macs", 2, 1e6), cell(mean, "/parameters", 0),
                                               cell(mean, "/modelled_energy_mj.total", 3)});
    }
    return table;
  }

  /// A dot for each row's score, with a line for one deviation either way.
  static Drawing dot_plot(const Json& rows, const std::string& score) {
    constexpr double kLeft = 200, kRight = 430, kRow = 18;
    std::vector<double> ends;
    for (const Json& row : rows) {
      const double mean = row["mean"][score],
                   spread = row["deviation"][score].is_null() ? 0 : row["deviation"][score].get<double>();
      ends.insert(ends.end(), {mean - spread, mean + spread});
    }
    const Scale x(ends, kLeft, kRight);
    const double bottom = kRow * static_cast<double>(rows.size());
    Drawing d(450, bottom + 20);
    for (const double tick : x.ticks()) {
      d.line({{x(tick), 0}, {x(tick), bottom}}, Colour::pale, 1);
      d.label({x(tick), bottom + 10}, text(tick), Drawing::Anchor::middle);
    }
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const double y = kRow * (static_cast<double>(i) + 0.5);
      d.label({kLeft - 10, y}, rows[i]["row"], Drawing::Anchor::end);
      d.line({{x(ends[2 * i]), y}, {x(ends[2 * i + 1]), y}}, Colour::blue);
      d.dot({x(rows[i]["mean"][score]), y}, Colour::blue);
    }
    return d;
  }

  std::string html(const Json& results) const {
    Report report("EgoAdapt ablations: " + task_.name());
    introduce(report, set_.schema());
    report.paragraph(text("Scores are on the ", options_.split,
                          " split: the mean over seeds, and their standard deviation. "
                          "Costs are for one example. Energy is modelled, not measured."));
    for (const AblationTable& table : tables_) {
      if (!results.contains(table.name)) continue;
      const Json& rows = results[table.name];
      const std::string score = rows[0]["mean"].begin().key();
      report.heading(table.name);
      report.paragraph(text(table.about, " Seeds: ", rows[0]["runs"].size(), '.'));
      report.table(as_table(rows));
      report.figure(score, dot_plot(rows, score));
      if (table.name != "sizes" && table.name != "baselines") continue;
      Chart chart{"modelled energy, mJ", score, {}};
      for (const Json& row : rows)
        chart.series.push_back({row["row"], {{row["mean"]["modelled_energy_mj.total"], row["mean"][score]}}});
      report.chart(chart);
    }
    return report.html();
  }

  Task& task_;
  const Set& set_;
  AblateOptions options_;
  Json base_, config_;
  std::vector<AblationTable> tables_;
};

}  // namespace ego::adapt
