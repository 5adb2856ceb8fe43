#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ego/train/ablator.hpp"
#include "ego/train/command_line.hpp"
#include "ego/train/loop.hpp"
#include "ego/train/quantized_run.hpp"
#ifdef EGO_MPI
#include "ego/train/mpi.hpp"
#endif

namespace ego {

/// The commands that every trainer has, and their options. Opt-in, as it needs CLI11.
class TrainerCommands {
 public:
  TrainerCommands(const TrainerCommands&) = delete;
  TrainerCommands& operator=(const TrainerCommands&) = delete;
  virtual ~TrainerCommands() = default;

  /// For commands of your own.
  CLI::App& app() { return app_; }

  /// Runs the command that the arguments name, and returns main()'s exit code.
  int operator()(int argc, char** argv) {
    for (const char* name : {"train", "ablate"})
      app_.get_subcommand(name)->footer("Settings, with their defaults:\n" + start_from("small").help());
    Interruption::wanted = true;
    return run_program(app_, argc, argv);
  }

 protected:
  /// `budget_help` says what a budget limits.
  TrainerCommands(const std::string& description, const char* budget_help) : app_(description) {
    const auto command = [&](const char* name, const char* help, void (TrainerCommands::*run)()) {
      CLI::App* sub = app_.add_subcommand(name, help)->callback([this, name, run] {
        if (std::string_view(name) != "train" && processes() > 1)
          throw CLI::ValidationError("mpirun", "only train runs in several processes");
        (this->*run)();
      });
      sub->add_option("--budget", budget_, budget_help)->check(CLI::Range(0.0, 1.0));
      sub->add_flag("--force", force_, "Replace what is already there");
      return sub;
    };

    const auto training = [&](const char* name, const char* help, void (TrainerCommands::*run)()) {
      CLI::App* sub = command(name, help, run);
      sub->add_option("SET", data_, "The set, with a train split")->required();
      sub->add_option("--out", run_, "The folder to write");
      sub->add_option("--preset", preset_,
                      "small; paper, for the paper's sizes and hyper-parameters; or, for EgoAdapt, device, "
                      "which lets sensors sleep")
          ->capture_default_str();
      sub->add_option("--seed", seed_, "Of weights, order, noise and gates");
      sub->add_option("--config", config_, "A JSON file of settings, or a run's config.json");
      sub->add_option("--set", assignments_, "KEY=VALUE: one setting; may be repeated")
          ->allow_extra_args(false);
      sub->add_flag("--resume", resume_, "Continue from the folder's checkpoint, if it has one")
          ->excludes("--force");
      sub->add_flag("--dry-run", dry_run_, "Only say what it would take");
      return sub;
    };
    training("train", "Train a model on a set", &TrainerCommands::train)
        ->add_option("--init", init_, "Fine-tune: start from a run, or from a .safetensors file of weights");

    CLI::App* ablate =
        training("ablate", "Train and score the paper's baselines and ablations", &TrainerCommands::ablate);
    ablate->add_option("--table", tables_, "Only this table; may be repeated. --dry-run lists them")
        ->allow_extra_args(false)
        ->delimiter(',');
    ablate->add_option("--seeds", seeds_, "Runs for each row")
        ->check(CLI::Range(1, 100))
        ->capture_default_str();
    ablate->add_option("--split", split_, "Which examples to score")->capture_default_str();

    CLI::App* eval = command("eval", "Score a run on a set", &TrainerCommands::eval);
    eval->add_option("RUN", run_, "A finished run")->required();
    eval->add_option("SET", data_, "A set with the same sensors")->required();
    eval->add_option("--split", split_, "Which examples to score")->capture_default_str();
    eval->add_option("--predictions", predictions_, "Also write a CSV file with a row per example");

    CLI::App* predict = command("predict", "Print predictions as CSV", &TrainerCommands::predict);
    predict->add_option("RUN", run_, "A finished run")->required();
    predict->add_option("INPUT", data_, "A recording's file, or a set")->required();
    predict->add_option("--split", split_, "Of a set")->capture_default_str();

    CLI::App* quantize =
        app_.add_subcommand("quantize", "Write a smaller, faster copy of a run")->callback([this] {
          this->quantize();
        });
    quantize->add_option("RUN", run_, "A finished run")->required();
    quantize->add_option("SET", data_, "Examples to calibrate on, and to compare the two on")->required();
    quantize->add_option("--out", out_, "The folder to write")->required();
    quantize->add_option("--bits", precision_.bits, "Of the weights")
        ->check(CLI::IsMember({16, 8, 4}))
        ->capture_default_str();
    quantize
        ->add_option("--tolerance", precision_.tolerance,
                     "Layers stay wider until the output's relative error is below this")
        ->check(CLI::Range(1e-6, 10.0));
    quantize->add_flag("--force", force_, "Replace what is already there");
  }

  /// Sets the recipe to a preset, and binds its settings. Throws an Error if there is no such preset.
  virtual Settings start_from(const std::string& preset) = 0;
  /// The settings that --init changes.
  virtual Json fine_tuning() const { return Json::object(); }
  /// Throws unless the set suits the recipe.
  virtual void check(const Set& set) const = 0;
  virtual std::unique_ptr<Trainer> trainer(const Set& set) = 0;
  virtual std::unique_ptr<Ablator> ablator(const Set& set, const AblateOptions& options) = 0;
  /// A run's metrics in short.
  virtual Table summary(const Json& metrics, const Schema& schema) const = 0;
  virtual void eval() = 0;
  virtual void predict() = 0;
  /// Writes a quantised copy of the run, and returns its metrics.
  virtual Json quantized(const Set& set, const nn::QuantizeOptions& options,
                         const run_folder::Writer& folder) = 0;

  void check_free(const std::string& file) const {
    if (!file.empty() && exists(Path(file)) && !force_)
      fail_in(file, "already exists; pass --force to replace it");
  }

  /// The one that --budget is calibrated on.
  std::string calibration_split(const Set& set) const {
    if (set.examples(tuning_split(set)) == 0)
      fail_in(data_, "--budget is calibrated on a validation or train split, and this set has neither");
    return tuning_split(set);
  }

  std::string data_, run_, predictions_, split_ = "test";
  std::optional<std::string> teacher_;
  std::optional<double> budget_;

 private:
  /// Runs read(), whose errors are wrong usage.
  template <class Read>
  static std::invoke_result_t<Read> as_usage(const Read& read) {
    try {
      return read();
    } catch (const Error& error) {
      throw CLI::ValidationError(error.what());
    }
  }

  /// How many mpirun has started.
  static Index processes() {
    for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
      if (const char* count = std::getenv(name)) return std::strtol(count, nullptr, 10);
    }
    return 1;
  }

  void train() {
#ifdef EGO_MPI
    std::optional<MpiTeam> team;
    if (processes() > 1) team.emplace();
#else
    if (processes() > 1) fail_in("mpirun", "this program was built without MPI; build it with make MPI=ON");
#endif
    const bool leads = Team::current().leads();
    read_settings();
    const Set set{Path(data_)};
    std::optional<run_folder::Writer> run;
    if (!dry_run_) {
      check(set);
      using run_folder::Existing;
      run.emplace(run_, resume_ ? Existing::resume : force_ ? Existing::replace : Existing::refuse, !leads);
    }
    Progress progress = leads ? terminal_progress() : Progress();
    if (!leads && (!run || run->finished())) return;
    if (run && run->finished()) {
      run_folder::read_config(run_);
      progress.line(run_ + " is already finished.");
      return print_metrics(read_json(Path(run_) / run_folder::kMetrics));
    }
    if (run && run->checkpoint()) read_settings(Loop::config_in(*run->checkpoint(), run->checkpoint_path()));

    const std::unique_ptr<Trainer> training = trainer(set);
    if (!init_.empty() && !(run && run->checkpoint())) progress.line(training->start_from(HeadStart(init_)));
    if (run) training->resume(*run);
    if (!leads) return void(training->run(*run, progress));
    const Json forecast = training->forecast();
    progress.line(text("Expect about ", clock_time(forecast["seconds"]), " (minutes:seconds) and ",
                       forecast["memory_mib"], " MiB, besides the set's mapped files."));
    if (!run) return void(std::cout << to_text(forecast));

    const Json metrics = training->run(*run, progress);
    progress.line(text("\nOn the ", metrics["split"].get<std::string>(), " split:\n",
                       aligned(summary(metrics, set.schema()))));
    print_metrics(metrics);
    name_report(run_, set, progress);
  }

  void ablate() {
    read_settings();
    const Set set{Path(data_)};
    const std::unique_ptr<Ablator> own = ablator(set, {run_, tables_, seeds_, split_, force_});
    Progress progress = terminal_progress();
    std::cout << to_text(dry_run_ ? own->plan() : own->run(progress));
    if (!dry_run_) name_report(run_, set, progress);
  }

  void quantize() {
    run_folder::read_config(run_);
    if (exists(Path(out_)) && equivalent(Path(out_), Path(run_)))
      fail_in(out_, "is the float run itself; choose another folder");
    const Set set{Path(data_)};
    using run_folder::Existing;
    const Json metrics = quantized(set, precision_, {out_, force_ ? Existing::replace : Existing::refuse});
    Progress progress = terminal_progress();
    if (const Table wider = layer_table(metrics["layers"], false); wider.size() > 1)
      progress.line("These layers stay wider, or keep float inputs:\n" + aligned(wider));
    progress.line(
        text("On the ", metrics["split"].get<std::string>(), " split:\n", aligned(precision_table(metrics))));
    std::cout << to_text(metrics);
    name_report(out_, set, progress);
  }

  static void name_report(const Path& folder, const Set& set, Progress& progress) {
    std::cout.flush();
    if (set.schema().simulated()) progress.line(kSimulatedWarning);
    progress.line("Report: " + (folder / run_folder::kReport).string());
  }

  static void print_metrics(Json metrics) {
    metrics.erase("history");
    metrics.erase("budgets");
    std::cout << to_text(metrics);
  }

  /// Later sources win: the preset, the run to start from or to resume, the config file, --set, then the
  /// other options.
  void read_settings(const Json& resumed = {}) {
    if (run_.empty() && !dry_run_) throw CLI::RequiredError("--out");
    const Settings settings = as_usage([&] { return start_from(preset_); });
    if (!init_.empty() && resumed.is_null()) {
      settings.read(HeadStart(init_).design(settings.to_json()), init_);
      settings.read(fine_tuning(), "--init");
    }
    if (budget_) settings.set("penalty.fixed=false", "--budget");
    if (resumed.contains("settings")) settings.read(resumed["settings"], run_);
    if (!config_.empty()) {
      const Json json = read_json(config_);
      settings.read(json.contains("format") && json.contains("settings") ? json["settings"] : json, config_);
    }
    as_usage([&] {
      for (const std::string& assignment : assignments_) settings.set(assignment, "--set");
      if (seed_) settings.set("seed=" + *seed_, "--seed");
      if (teacher_) settings.set("teacher.name=" + *teacher_, "--teacher");
      if (budget_ && settings.to_json()["penalty.fixed"] == true)
        fail_in("--budget", "has no effect with penalty.fixed=true; give one of the two");
      if (budget_) settings.set(text("budget=", *budget_), "--budget");
    });
  }

  CLI::App app_;
  nn::QuantizeOptions precision_;
  std::string out_, init_, config_, preset_ = "small";
  std::vector<std::string> assignments_, tables_;
  std::optional<std::string> seed_;
  Index seeds_ = 3;
  bool force_ = false, resume_ = false, dry_run_ = false;
};

}  // namespace ego
