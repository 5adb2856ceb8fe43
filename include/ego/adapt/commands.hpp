#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ego/adapt/ablate.hpp"
#include "ego/io/npy.hpp"
#include "ego/train/commands.hpp"

// The commands train, eval, predict and ablate, for any task. Opt-in, as it needs CLI11.
namespace ego::adapt {

/// For predict: a file as a set of one split, preprocessed as the run's training set was. `inputs` gives
/// other files for some sensors, by name.
using FileReader =
    std::function<Set(const Path& file, const std::map<std::string, Path>& inputs, const Schema& schema)>;

class Commands : public TrainerCommands {
 public:
  explicit Commands(Task& task, FileReader reader = {})
      : TrainerCommands("EgoAdapt for the task '" + task.name() +
                            "': a small student, and a policy that switches its sensors off.",
                        "Share of the time that the costliest sensors may be on"),
        task_(task),
        reader_(std::move(reader)) {
    for (const char* name : {"train", "ablate"})
      app().get_subcommand(name)->add_option("--teacher", teacher_, "An outside teacher that the set holds");
    CLI::App* predict = app().get_subcommand("predict");
    predict->add_option("--logits", logits_,
                        "Also write the raw outputs as a .npy file, with a row per example");
    predict->add_option("--input", inputs_, "SENSOR=FILE: read one sensor from another file")
        ->allow_extra_args(false);
  }

 private:
  Settings start_from(const std::string& preset) override {
    recipe_ = Recipe::preset(task_, preset);
    return recipe_.settings(task_);
  }
  Json fine_tuning() const override { return task_.fine_tuning(); }
  void check(const Set& set) const override { task_.check(set); }
  std::unique_ptr<Trainer> trainer(const Set& set) override {
    return std::make_unique<Training>(task_, recipe_, set);
  }
  std::unique_ptr<Ablator> ablator(const Set& set, const AblateOptions& options) override {
    return std::make_unique<TaskAblator>(task_, recipe_, set, options);
  }
  Table summary(const Json& metrics, const Schema& schema) const override {
    return comparison(metrics, schema);
  }

  Json quantized(const Set& set, const nn::QuantizeOptions& options,
                 const run_folder::Writer& folder) override {
    return quantize_run(task_, run_, set, options, folder);
  }

  void eval() override {
    check_free(predictions_);
    const Model model = Model::load(task_, run_);
    const Set set = Set(Path(data_)).seen_by(model.schema());
    task_.check(set);
    set.check_labels(split_);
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

  void predict() override {
    check_free(logits_);
    const Model model = Model::load(task_, run_);
    const bool from_set = is_directory(Path(data_));
    if (from_set && !inputs_.empty())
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
    for (const std::string& assignment : inputs_) {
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
    const Loader loader(set, calibration_split(set));
    model.policy->calibrate(loader, loader.all(), *budget_);
  }

  Task& task_;
  FileReader reader_;
  Recipe recipe_;
  std::string logits_;
  std::vector<std::string> inputs_;
};

}  // namespace ego::adapt
