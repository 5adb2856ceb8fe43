#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ego/adapt/train.hpp"
#include "ego/train/command_line.hpp"

// The commands train, eval and predict, for any task. Opt-in, as it needs CLI11.
namespace ego::adapt {

/// For predict: a file as a set of one split, preprocessed as the run's training set was. `inputs` gives
/// other files for some sensors, by name.
using FileReader =
    std::function<Set(const Path& file, const std::map<std::string, Path>& inputs, const Schema& schema)>;

class Commands {
 public:
  explicit Commands(Task& task, FileReader reader = {}) : task_(task), reader_(std::move(reader)) {
    app_.description("EgoAdapt for the task '" + task_.name() +
                     "': a small student, and a policy that switches its sensors off.");
    const auto command = [&](const char* name, const char* help, void (Commands::*run)()) {
      CLI::App* sub = app_.add_subcommand(name, help)->callback([this, run] { (this->*run)(); });
      sub->add_option("--budget", budget_, "Share of the time that the costliest sensors may be on")
          ->check(CLI::Range(0.0, 1.0));
      sub->add_flag("--force", force_, "Replace what is already there");
      return sub;
    };

    CLI::App* train = command("train", "Train a teacher, a student and its policy", &Commands::train);
    train->add_option("SET", data_, "The set, with a train split")->required();
    train->add_option("--out", run_, "The run folder to write")->required();
    train->add_option("--seed", seed_, "Of weights, order, noise and gates");
    train->add_option("--config", config_, "A JSON file of settings, or a run's config.json");
    train->add_option("--set", assignments_, "KEY=VALUE: one setting; may be repeated")
        ->allow_extra_args(false);
    train->add_flag("--resume", resume_, "Continue from the run's checkpoint, if it has one")
        ->excludes("--force");
    train->footer("Settings, with their defaults:\n" + recipe_.settings(task_).help());

    CLI::App* eval = command("eval", "Score a run on a set", &Commands::eval);
    eval->add_option("RUN", run_, "A finished run")->required();
    eval->add_option("SET", data_, "A set with the same sensors")->required();
    eval->add_option("--split", split_, "Which examples to score")->capture_default_str();
    eval->add_option("--predictions", predictions_, "Also write a CSV file with a row per example");

    CLI::App* predict = command("predict", "Print predictions as CSV", &Commands::predict);
    predict->add_option("RUN", run_, "A finished run")->required();
    predict->add_option("INPUT", data_, "A recording's file, or a set")->required();
    predict->add_option("--split", split_, "Of a set")->capture_default_str();
    predict->add_option("--input", assignments_, "SENSOR=FILE: read one sensor from another file")
        ->allow_extra_args(false);
  }

  /// For commands of your own.
  CLI::App& app() { return app_; }

  /// Runs the command that the arguments name, and returns main()'s exit code.
  int operator()(int argc, char** argv) { return run_program(app_, argc, argv); }

 private:
  void train() {
    read_settings();
    const Set set{Path(data_)};
    const run_folder::Writer run(run_, resume_  ? run_folder::Existing::resume
                                       : force_ ? run_folder::Existing::replace
                                                : run_folder::Existing::refuse);
    if (run.checkpoint()) {  // the run's own settings are the defaults
      const Json stored = Loop::config_in(*run.checkpoint(), run.checkpoint_path());
      recipe_.settings(task_).read(stored.contains("settings") ? stored["settings"] : Json(),
                                   run.checkpoint_path());
      read_settings();
    }
    Progress progress = terminal_progress();
    if (run.finished()) {
      run_folder::read_config(run_);
      progress.line(run_ + " is already finished.");
      return print_metrics(read_json(Path(run_) / run_folder::kMetrics));
    }
    const Json metrics = adapt::train(task_, recipe_, set, run, progress);
    progress.line(text("\nOn the ", metrics["split"].get<std::string>(), " split:\n",
                       aligned(comparison(metrics, set.schema()))));
    if (set.schema().simulated()) progress.line(kSimulatedWarning);
    progress.line("Report: " + (Path(run_) / run_folder::kReport).string());
    print_metrics(metrics);
  }

  static void print_metrics(Json metrics) {
    metrics.erase("history");
    metrics.erase("budgets");
    std::cout << to_text(metrics);
  }

  /// Later sources win: the config file, --set, then --seed and --budget.
  void read_settings() {
    const Settings settings = recipe_.settings(task_);
    if (!config_.empty()) {
      const Json json = read_json(config_);
      settings.read(json.contains("format") && json.contains("settings") ? json["settings"] : json, config_);
    }
    try {
      for (const std::string& assignment : assignments_) settings.set(assignment, "--set");
      if (seed_) settings.set("seed=" + *seed_, "--seed");
      if (budget_ && recipe_.fixed_lambda)
        fail_in("--budget", "has no effect with penalty.fixed=true; give one of the two");
      if (budget_) settings.set(text("budget=", *budget_), "--budget");
    } catch (const Error& error) {
      throw CLI::ValidationError(error.what());
    }
  }

  void eval() {
    if (!predictions_.empty() && exists(Path(predictions_)) && !force_)
      fail_in(predictions_, "already exists; pass --force to replace it");
    Model model = Model::load(task_, run_);
    const Set set = Set(Path(data_)).seen_by(model.schema());
    task_.check(set);
    const Loader loader(set, split_);
    move_operating_point(model, set);
    const Evaluation learned(task_, loader, loader.all(), model);
    Json json = learned.results(), random = learned.with_random_gates(model.student).results();
    random.erase("conditions");
    json.update({{"random_policy", random},
                 {"split", split_},
                 {"examples", loader.examples()},
                 {"simulated", set.schema().simulated()}});
    if (!predictions_.empty())
      write_file(predictions_, [&](std::ostream& out) { learned.write_csv(out, false); });
    std::cout << to_text(json);
  }

  void predict() {
    Model model = Model::load(task_, run_);
    const bool from_set = is_directory(Path(data_));
    if (from_set && !assignments_.empty())
      throw CLI::ValidationError("--input", "goes with a file, not with a set");
    if (!from_set && budget_)
      throw CLI::ValidationError("--budget", "needs a set to calibrate on, not a single file");
    const Set set = (from_set ? Set(Path(data_)) : read_file(model.schema())).seen_by(model.schema());
    const Loader loader(set, from_set ? split_ : set.splits().begin()->first);
    move_operating_point(model, set);
    Evaluation(task_, loader, loader.all(), model).write_csv(std::cout, true);
  }

  Set read_file(const Schema& schema) const {
    std::map<std::string, Path> inputs;
    for (const std::string& assignment : assignments_) {
      const std::size_t equals = assignment.find('=');
      if (equals == assignment.npos)
        throw CLI::ValidationError("--input", "'" + assignment + "' must be SENSOR=FILE");
      inputs[assignment.substr(0, equals)] = assignment.substr(equals + 1);
    }
    if (!exists(Path(data_))) fail_in(data_, "there is no such file or folder");
    if (!reader_) fail_in(data_, "this program reads only sets");
    return reader_(data_, inputs, schema);
  }

  void move_operating_point(Model& model, const Set& set) const {
    if (!budget_) return;
    if (set.examples(tuning_split(set)) == 0)
      fail_in(data_, "--budget is calibrated on a validation or train split, and this set has neither");
    model.calibrate(Loader(set, tuning_split(set)), *budget_);
  }

  CLI::App app_;
  Task& task_;
  FileReader reader_;
  Recipe recipe_;
  std::string data_, run_, config_, predictions_, split_ = "test";
  std::vector<std::string> assignments_;
  std::optional<std::string> seed_;
  std::optional<double> budget_;
  bool force_ = false, resume_ = false;
};

}  // namespace ego::adapt
