#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ego/adapt/ablate.hpp"
#include "ego/io/npy.hpp"
#include "ego/train/command_line.hpp"

// The commands train, eval, predict and ablate, for any task. Opt-in, as it needs CLI11.
namespace ego::adapt {

/// For predict: a file as a set of one split, preprocessed as the run's training set was. `inputs` gives
/// other files for some sensors, by name.
using FileReader =
    std::function<Set(const Path& file, const std::map<std::string, Path>& inputs, const Schema& schema)>;

class Commands {
 public:
  explicit Commands(Task& task, FileReader reader = {})
      : task_(task), reader_(std::move(reader)), recipe_(Recipe::preset(task)) {
    app_.description("EgoAdapt for the task '" + task_.name() +
                     "': a small student, and a policy that switches its sensors off.");
    const auto command = [&](const char* name, const char* help, void (Commands::*run)()) {
      CLI::App* sub = app_.add_subcommand(name, help)->callback([this, run] { (this->*run)(); });
      sub->add_option("--budget", budget_, "Share of the time that the costliest sensors may be on")
          ->check(CLI::Range(0.0, 1.0));
      sub->add_flag("--force", force_, "Replace what is already there");
      return sub;
    };

    const auto trainer = [&](const char* name, const char* help, void (Commands::*run)()) {
      CLI::App* sub = command(name, help, run);
      sub->add_option("SET", data_, "The set, with a train split")->required();
      sub->add_option("--out", run_, "The folder to write");
      sub->add_option("--preset", preset_, "small, or paper for the paper's sizes and hyper-parameters")
          ->capture_default_str();
      sub->add_option("--seed", seed_, "Of weights, order, noise and gates");
      sub->add_option("--teacher", teacher_, "An outside teacher that the set holds");
      sub->add_option("--config", config_, "A JSON file of settings, or a run's config.json");
      sub->add_option("--set", assignments_, "KEY=VALUE: one setting; may be repeated")
          ->allow_extra_args(false);
      sub->add_flag("--resume", resume_, "Continue from the folder's checkpoint, if it has one")
          ->excludes("--force");
      sub->add_flag("--dry-run", dry_run_, "Only say what it would take");
      sub->footer("Settings, with their defaults:\n" + recipe_.settings(task_).help());
      return sub;
    };
    trainer("train", "Train a teacher, a student and its policy", &Commands::train);

    CLI::App* ablate =
        trainer("ablate", "Train and score the paper's baselines and ablations", &Commands::ablate);
    ablate->add_option("--table", tables_, "Only this table; may be repeated. --dry-run lists them")
        ->allow_extra_args(false)
        ->delimiter(',');
    ablate->add_option("--seeds", seeds_, "Runs for each row")
        ->check(CLI::Range(1, 100))
        ->capture_default_str();
    ablate->add_option("--split", split_, "Which examples to score")->capture_default_str();

    CLI::App* eval = command("eval", "Score a run on a set", &Commands::eval);
    eval->add_option("RUN", run_, "A finished run")->required();
    eval->add_option("SET", data_, "A set with the same sensors")->required();
    eval->add_option("--split", split_, "Which examples to score")->capture_default_str();
    eval->add_option("--predictions", predictions_, "Also write a CSV file with a row per example");

    CLI::App* predict = command("predict", "Print predictions as CSV", &Commands::predict);
    predict->add_option("RUN", run_, "A finished run")->required();
    predict->add_option("INPUT", data_, "A recording's file, or a set")->required();
    predict->add_option("--split", split_, "Of a set")->capture_default_str();
    predict->add_option("--logits", logits_,
                        "Also write the raw outputs as a .npy file, with a row per example");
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
    std::optional<run_folder::Writer> run;
    if (!dry_run_) {
      task_.check(set);
      using run_folder::Existing;
      run.emplace(run_, resume_ ? Existing::resume : force_ ? Existing::replace : Existing::refuse);
    }
    Progress progress = terminal_progress();
    if (run && run->finished()) {
      run_folder::read_config(run_);
      progress.line(run_ + " is already finished.");
      return print_metrics(read_json(Path(run_) / run_folder::kMetrics));
    }
    if (run && run->checkpoint()) read_settings(Loop::config_in(*run->checkpoint(), run->checkpoint_path()));

    Training training(task_, recipe_, set);
    if (run) training.resume(*run);
    const Json forecast = training.forecast();
    progress.line(text("Expect about ", clock_time(forecast["seconds"]), " (minutes:seconds) and ",
                       forecast["memory_mib"], " MiB, besides the set's mapped files."));
    if (!run) return void(std::cout << to_text(forecast));

    const Json metrics = training.run(*run, progress);
    progress.line(text("\nOn the ", metrics["split"].get<std::string>(), " split:\n",
                       aligned(comparison(metrics, set.schema()))));
    print_metrics(metrics);
    name_report(set, progress);
  }

  void ablate() {
    read_settings();
    const Set set{Path(data_)};
    Ablator ablator(task_, recipe_, set, {run_, tables_, seeds_, split_, force_});
    Progress progress = terminal_progress();
    std::cout << to_text(dry_run_ ? ablator.plan() : ablator.run(progress));
    if (!dry_run_) name_report(set, progress);
  }

  void name_report(const Set& set, Progress& progress) const {
    std::cout.flush();
    if (set.schema().simulated()) progress.line(kSimulatedWarning);
    progress.line("Report: " + (Path(run_) / run_folder::kReport).string());
  }

  static void print_metrics(Json metrics) {
    metrics.erase("history");
    metrics.erase("budgets");
    std::cout << to_text(metrics);
  }

  /// Later sources win: the preset or the run to resume, the config file, --set, then the other options.
  void read_settings(const Json& resumed = {}) {
    if (run_.empty() && !dry_run_) throw CLI::RequiredError("--out");
    if (!task_.presets().contains(preset_))
      throw CLI::ValidationError("--preset", "the task " + task_.name() + " has no preset '" + preset_ + "'");
    recipe_ = Recipe::preset(task_, preset_);
    const Settings settings = recipe_.settings(task_);
    if (budget_) recipe_.fixed_lambda = false;
    if (resumed.contains("settings")) settings.read(resumed["settings"], run_);
    if (!config_.empty()) {
      const Json json = read_json(config_);
      settings.read(json.contains("format") && json.contains("settings") ? json["settings"] : json, config_);
    }
    try {
      for (const std::string& assignment : assignments_) settings.set(assignment, "--set");
      if (seed_) settings.set("seed=" + *seed_, "--seed");
      if (teacher_) recipe_.teacher = *teacher_;
      if (budget_ && recipe_.fixed_lambda)
        fail_in("--budget", "has no effect with penalty.fixed=true; give one of the two");
      if (budget_) settings.set(text("budget=", *budget_), "--budget");
    } catch (const Error& error) {
      throw CLI::ValidationError(error.what());
    }
  }

  void check_free(const std::string& file) const {
    if (!file.empty() && exists(Path(file)) && !force_)
      fail_in(file, "already exists; pass --force to replace it");
  }

  void eval() {
    check_free(predictions_);
    const Model model = Model::load(task_, run_);
    const Set set = Set(Path(data_)).seen_by(model.schema());
    task_.check(set);
    const Loader loader(set, split_);
    move_operating_point(model, set);
    const Evaluation learned(task_, loader, loader.all(), model);
    Json json = learned.results(model.energy());
    json.update(task_.more_results(model, loader));
    json.update({{"random_policy", learned.with_random_gates(model.student).summary(model.energy())},
                 {"split", split_},
                 {"examples", loader.examples()},
                 {"simulated", set.schema().simulated()}});
    if (!predictions_.empty())
      write_file(predictions_, [&](std::ostream& out) { write_csv(out, learned.table(false)); });
    std::cout << to_text(json);
  }

  void predict() {
    check_free(logits_);
    const Model model = Model::load(task_, run_);
    const bool from_set = is_directory(Path(data_));
    if (from_set && !assignments_.empty())
      throw CLI::ValidationError("--input", "goes with a file, not with a set");
    if (!from_set && budget_)
      throw CLI::ValidationError("--budget", "needs a set to calibrate on, not a single file");
    const Set set = (from_set ? Set(Path(data_)) : read_file(model.schema())).seen_by(model.schema());
    const Loader loader(set, from_set ? split_ : set.splits().begin()->first);
    move_operating_point(model, set);
    if (const Table events = logits_.empty() ? task_.timeline(model, loader) : Table(); !events.empty())
      return write_csv(std::cout, events);
    const Evaluation all(task_, loader, loader.all(), model);
    if (!logits_.empty()) save_npy(logits_, all.predictions().logits);
    write_csv(std::cout, all.table(true));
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

  void move_operating_point(const Model& model, const Set& set) const {
    if (!budget_) return;
    if (set.examples(tuning_split(set)) == 0)
      fail_in(data_, "--budget is calibrated on a validation or train split, and this set has neither");
    const Loader loader(set, tuning_split(set));
    model.policy->calibrate(loader, loader.all(), *budget_);
  }

  CLI::App app_;
  Task& task_;
  FileReader reader_;
  Recipe recipe_;
  std::string data_, run_, config_, predictions_, logits_, split_ = "test", preset_ = "small";
  std::vector<std::string> assignments_, tables_;
  std::optional<std::string> seed_, teacher_;
  Index seeds_ = 3;
  std::optional<double> budget_;
  bool force_ = false, resume_ = false, dry_run_ = false;
};

}  // namespace ego::adapt
