#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "ego/io/csv.hpp"
#include "ego/train/report_parts.hpp"
#include "ego/train/trainer.hpp"

namespace ego {

struct Ablation {
  std::string name;
  Json settings = Json::object();   // changes to those of the full model
  std::string view{}, condition{};  // what of the trained run is scored, and on what, in the task's words
  Index bits = 0;  // in a table of precisions, what the run is quantised to first; 32 leaves it float
};

/// A row for each precision of one model.
inline std::vector<Ablation> precision_rows(const std::string& suffix = "",
                                            const Json& settings = Json::object()) {
  std::vector<Ablation> rows;
  for (const Index bits : {32, 16, 8, 4})
    rows.push_back({text(bits, " bits", suffix), settings, "", "", bits});
  return rows;
}

struct AblationTable {
  std::string name, about;
  std::vector<Ablation> rows;
};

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
  Ablator(const Ablator&) = delete;
  Ablator& operator=(const Ablator&) = delete;
  virtual ~Ablator() = default;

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

 protected:
  /// `config`: that of a run of the full model. Tables of fewer than two rows are left out.
  Ablator(const Set& set, AblateOptions options, const Json& config, std::vector<AblationTable> tables)
      : set_(set),
        options_(std::move(options)),
        config_(parse_json(to_text(config), "settings")),
        tables_(std::move(tables)) {
    set.recordings(options_.split);  // throws now, rather than after the first run
    set.check_labels(options_.split);
    std::erase_if(tables_, [](const AblationTable& table) { return table.rows.size() < 2; });
    std::vector<std::string> names;
    for (const AblationTable& table : tables_) names.push_back(table.name);
    for (const std::string& name : options_.tables) {
      if (!std::ranges::contains(names, name))
        fail_in("--table", "this task and set have no table '", name, "'; they have ", join(names));
    }
    if (options_.tables.empty()) options_.tables = names;
  }

  /// Trains the row with all of these settings, unless that is done, and returns its run_for().
  virtual Path trained(const Ablation& row, const Json& settings, Progress& progress) = 0;
  /// Numbers by name. The first is the one that is plotted.
  virtual Json scored(const Ablation& row, const Path& run) = 0;
  /// The cells that follow a row's first score, as pairs of heading and text. `mean` has dotted keys.
  virtual std::vector<std::array<std::string, 2>> columns(const Json& mean) const = 0;
  /// What a reader must know about every table.
  virtual std::string remark() const = 0;
  virtual void illustrate(Report& /*report*/, const std::string& /*table*/, const Json& /*rows*/) const {}

  const Set& set() const { return set_; }
  const AblateOptions& options() const { return options_; }
  Path run_for(const Json& config) const { return options_.out / "runs" / fingerprint(config); }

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
      Json settings = config_["settings"];
      settings.update(row.settings);
      settings["seed"] = config_["settings"]["seed"].get<Index>() + seed;
      const Path run = trained(row, settings, progress);
      result["runs"].push_back(run.filename().string());
      const Json flat = scored(row, run).flatten();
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
    for (const auto& column : columns(rows[0]["mean"])) table[0].push_back(column[0]);
    for (const Json& row : rows) {
      const Json &mean = row["mean"], &deviation = row["deviation"][score];
      table.push_back(
          {row["row"], decimals(mean[score], 2), deviation.is_null() ? "-" : decimals(deviation, 2)});
      for (const auto& column : columns(mean)) table.back().push_back(column[1]);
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
    Report report("Ablations: " + config_["task"].get<std::string>());
    introduce(report, set_.schema());
    report.paragraph(text("Scores are on the ", options_.split,
                          " split: the mean over seeds, and their standard deviation. ", remark()));
    for (const AblationTable& table : tables_) {
      if (!results.contains(table.name)) continue;
      const Json& rows = results[table.name];
      const std::string score = rows[0]["mean"].begin().key();
      report.heading(table.name);
      report.paragraph(text(table.about, " Seeds: ", rows[0]["runs"].size(), '.'));
      report.table(as_table(rows));
      report.figure(score, dot_plot(rows, score));
      illustrate(report, table.name, rows);
    }
    return report.html();
  }

  const Set& set_;
  AblateOptions options_;
  Json config_;
  std::vector<AblationTable> tables_;
};

}  // namespace ego
