#pragma once

#include <string>

#include "ego/adapt/report.hpp"
#include "ego/adapt/stages.hpp"

namespace ego::adapt {
namespace detail {

/// Scores the trained models and their baselines, and leaves the policy at the recipe's operating point.
inline Json measure(const Task& task, const Recipe& recipe, Stages& trained, const Loader& loader) {
  Model& model = trained.model;
  trained.eval();
  Json budgets = Json::array();
  for (const double budget : {0.0, 0.2, 0.4, 0.6, 0.8, 1.0}) {
    model.calibrate(loader, budget);
    const Evaluation learned(task, loader, loader.all(), model);
    budgets.push_back({{"budget", budget}});
    budgets.back().update(learned.results());
    budgets.back().erase("conditions");
    budgets.back()["random_policy"] = learned.with_random_gates(model.student).scores();
  }
  recipe.fixed_lambda ? model.policy.set_shift(zeros({1})) : model.calibrate(loader, recipe.budget);

  const auto results = [](const Evaluation& evaluation, const nn::Module& module) {
    Json json = evaluation.results();
    json["parameters"] = module.parameter_count();
    return json;
  };
  const Evaluation learned(task, loader, loader.all(), model);
  return {{"teacher", results({task, loader, loader.all(), trained.teacher}, trained.teacher)},
          {"student", results({task, loader, loader.all(), model.student}, model.student)},
          {"random_policy", results(learned.with_random_gates(model.student), model.student)},
          {"learned_policy", results(learned, model)},
          {"budgets", budgets}};
}

/// A checkpoint continues only the very run that wrote it.
inline void check_same_run(const Json& stored, const Json& wanted, const Path& path) {
  check_format(path, stored, "ego-run", run_folder::kVersion);
  const Json differences = Json::diff(stored, parse_json(to_text(wanted), path));
  if (differences.empty()) return;
  fail_in(path, "was written for other settings or data (",
          differences[0]["path"].get<std::string>().substr(1),
          " differs); resume with the same ones, or pass --force to start again");
}

}  // namespace detail

/// Trains a teacher, then a student and its policy, on the set's "train" split, and writes the run.
/// Returns what metrics.json holds.
inline Json train(Task& task, Recipe recipe, const Set& set, const run_folder::Writer& run,
                  Progress& progress) {
  const Stopwatch clock;
  task.check(set);
  const std::string split = tuning_split(set);
  const Loader training(set, "train"), validation(set, split);
  if (training.examples() < 2) fail_in(set.place(), "training needs at least two examples");
  if (split == "train")
    progress.line("The set has no validation split, so scores and calibration use the training split.");
  const Json config{{"format", "ego-run"},
                    {"version", run_folder::kVersion},
                    {"task", task.name()},
                    {"settings", recipe.settings(task).to_json()},
                    {"training_examples", training.examples()},
                    {"data", set.schema().to_json()}};

  seed(recipe.loop.seed);
  Stages stages(task, recipe, validation);
  Loop loop(stages, training, recipe.loop, run.checkpoint_path(), config);
  if (run.checkpoint()) {
    detail::check_same_run(Loop::config_in(*run.checkpoint(), run.checkpoint_path()), config,
                           run.checkpoint_path());
    loop.resume(*run.checkpoint());
  }
  const Json history = loop.run(stages.list(), progress);

  Json metrics{
      {"split", split}, {"examples", validation.examples()}, {"simulated", set.schema().simulated()}};
  metrics.update(detail::measure(task, recipe, stages, validation));
  metrics["seconds"] = rounded(clock.seconds(), 1);
  metrics["history"] = history;
  run.finish({config, metrics, stages.model.state_dict(), stages.teacher.state_dict(),
              report_html(config, metrics, set.schema())});
  return metrics;
}

}  // namespace ego::adapt
