#pragma once

#include <string>
#include <utility>

#include "ego/adapt/report.hpp"
#include "ego/adapt/task_stages.hpp"

namespace ego::adapt {

/// One run: a teacher, then a student and its policy, on a set's "train" split.
class Training : public Trainer {
 public:
  /// `shared`: a folder in which runs leave finished stages for each other.
  Training(Task& task, Recipe recipe, const Set& set, const Path& shared = {})
      : task_(task),
        recipe_(std::move(recipe)),
        set_(prepared(set)),
        split_(tuning_split(set)),
        training_(set_, "train"),
        validation_(set_, split_),
        config_(config_for(task, recipe_, set)),
        stages_(task, recipe_, training_, validation_),
        list_(stages_.list()),
        loop_(stages_, training_, recipe_.loop, config_) {
    for (std::size_t i = 0; i < 3 && !shared.empty(); ++i) {
      Json key = config_;
      key["settings"] = Recipe::up_to_stage(i, config_["settings"]);
      list_[i].shared = shared / text(list_[i].name, '-', fingerprint(key), ".safetensors");
    }
  }

  /// What config.json will hold.
  static Json config_for(Task& task, Recipe recipe, const Set& set) {
    Json config = run_config(task.name(), recipe.settings(task), set);
    if (set.teachers().contains(recipe.teacher)) config["teacher_file"] = set.teachers().at(recipe.teacher);
    return config;
  }

  std::string start_from(const HeadStart& given) override {
    HeadStart own = given;
    // Other classes need another head, even if they are as many.
    if (!own.config.is_null() && own.config["data"]["classes"] != config_["data"]["classes"]) {
      for (TensorMap* weights : {&own.model, &own.teacher})
        std::erase_if(*weights, [](const auto& entry) {
          return entry.first.contains("heads.") && entry.first.contains(".output.");
        });
    }
    return own.load(stages_.model, stages_.teacher ? &*stages_.teacher : nullptr);
  }

  void resume(const run_folder::Writer& folder) override { loop_.resume(folder); }

  Json forecast() override {
    const Loop::Forecast steps = loop_.forecast(list_);
    // Scoring an item costs about a third of training on one. The end scores them all a few times more.
    double epochs = 0;
    for (const Stage& stage : list_) epochs += static_cast<double>(stage.epochs);
    const auto items = static_cast<double>(validation_.all().size());
    const double scored = (std::min<double>(items, TaskStages::kWatched) + 5 * items / epochs) / 3;
    return {
        {"seconds", std::llround(steps.seconds * (1 + scored / static_cast<double>(training_.examples())))},
        {"memory_mib", steps.bytes >> 20},
        {"parameters",
         {{"teacher", stages_.teacher ? stages_.teacher->parameter_count() : 0},
          {"student", stages_.model.student.parameter_count()},
          {"policy", stages_.model.policy->parameter_count()}}}};
  }

  Json run(const run_folder::Writer& folder, Progress& progress) override {
    const Stopwatch clock;
    if (split_ == "train") progress.line(kTunedOnTraining);
    const Json history = loop_.run(list_, folder.checkpoint_path(), progress);
    if (!Team::current().leads()) return {};
    stages_.eval();
    Model& model = stages_.model;
    const Json budgets = at_other_budgets();
    if (!recipe_.fixed_lambda) model.policy->calibrate(validation_, validation_.all(), recipe_.budget);
    model.policy->tune(validation_);

    const Evaluation learned(task_, validation_, validation_.all(), model);
    Json metrics{
        {"split", split_}, {"examples", validation_.examples()}, {"simulated", set_.schema().simulated()}};
    metrics.update(comparisons(learned));
    metrics["seconds"] = loop_.seconds(clock.seconds());
    metrics.update({{"budgets", budgets}, {"history", history}});
    Json config = config_;
    config["operating_points"] = model.policy->find_operating_points(validation_);
    folder.finish({config, metrics, model.state_dict(),
                   stages_.teacher ? stages_.teacher->state_dict() : TensorMap(),
                   RunReport(task_, model, validation_, learned, metrics).html(config_)});
    return metrics;
  }

 private:
  Set prepared(const Set& set) const {
    task_.check(set);
    set.check_labels("train"), set.check_labels("validation");
    if (set.examples("train") == 1) fail_in(set.place(), "training needs at least two examples");
    task_.bind(set.schema());
    return (recipe_.teacher.empty() ? set : set.taught_by(recipe_.teacher))
        .seen_by(recipe_.with_leads(set.schema()));
  }

  /// On enough whole recordings of the validation split, evenly spread. It leaves the operating point where
  /// it was.
  Json at_other_budgets() {
    const Model& model = stages_.model;
    std::vector<Item> items = validation_.all();
    const Index stride = ceil_div(std::ssize(items), 3 * TaskStages::kWatched), first = items[0].recording;
    std::erase_if(items, [&](const Item& item) { return (item.recording - first) % stride != 0; });
    const Tensor<float> shift = model.policy->state_dict().at("shift").as<float>(), before = clone(shift);
    Json points = Json::array();
    for (const double budget : {0.0, 0.2, 0.4, 0.6, 0.8, 1.0}) {
      if (!model.policy->budgeted().defined()) break;
      model.policy->calibrate(validation_, items, budget);
      const Evaluation learned(task_, validation_, items, model);
      points.push_back({{"budget", budget}});
      points.back().update(learned.summary(model.energy()));
      points.back()["random_policy"] = learned.with_random_gates(model.student).scores();
    }
    assign(shift, before);
    return points;
  }

  Json comparisons(const Evaluation& learned) const {
    const Model& model = stages_.model;
    const std::vector<Item> items = validation_.all();
    Json json = Json::object();
    if (stages_.teacher)
      json["teacher"] = Evaluation(task_, validation_, items, *stages_.teacher).results(model.energy());
    if (!recipe_.teacher.empty()) {
      const Batch targets = validation_.targets(items);
      json["teacher"] = task_.metrics(task_.taught(targets), targets, validation_.schema());
    }
    json["student"] = Evaluation(task_, validation_, items, model.student).results(model.energy());
    json["random_policy"] = learned.with_random_gates(model.student).results(model.energy());
    json["learned_policy"] = learned.results(model.energy());
    json["learned_policy"].update(task_.more_results(model, validation_));
    return json;
  }

  Task& task_;
  Recipe recipe_;
  Set set_;
  std::string split_;
  Loader training_, validation_;
  Json config_;
  TaskStages stages_;
  std::vector<Stage> list_;
  Loop loop_;
};

/// Trains or resumes a run, and returns what metrics.json holds.
inline Json train(Task& task, const Recipe& recipe, const Set& set, const run_folder::Writer& folder,
                  Progress& progress, const Path& shared = {}) {
  Training training(task, recipe, set, shared);
  training.resume(folder);
  return training.run(folder, progress);
}

}  // namespace ego::adapt
