#pragma once

#include <optional>
#include <vector>

#include "ego/adapt/evaluation.hpp"
#include "ego/adapt/stages.hpp"

namespace ego::adapt {

/// The stages on a Task's networks.
class TaskStages : public Stages {
 public:
  /// The arguments must outlive it. With an outside teacher, the loaders' set is Set::taught_by() it.
  TaskStages(const Task& task, const Recipe& recipe, const Loader& training, const Loader& validation)
      : Stages(task, recipe),
        model(seeded(1, [&] { return Model(task, training.schema(), recipe); })),
        task_(task),
        training_(training),
        validation_(validation),
        watched_(validation.sample(kWatched)) {
    if (recipe.distils() && recipe.teacher.empty())
      teacher = seeded(2, [&] { return Network(task, Role::teacher, training.schema()); });
    enlist(teacher ? &*teacher : nullptr, model.student, *model.policy,
           teacher ? teacher->feature_width() : outside_features());
  }

  /// How many validation items are scored after each epoch.
  static constexpr Index kWatched = 2048;

  void visit(nn::Visitor& v) override {
    v("teacher", teacher);
    v("model", model);
    Stages::visit(v);
  }

  std::optional<Network> teacher;  // absent without distillation, and with an outside teacher
  Model model;

 private:
  /// Checks the outside teacher's logits, if there is one, and returns the width of its features.
  Index outside_features() const {
    if (recipe().teacher.empty()) return 0;
    const Batch first = training_.targets(training_.sample(1));
    const Shape given = task_.taught(first).shape().without(0);
    if (given != model.student.logit_shape()) {
      fail_in("teacher '" + recipe().teacher + "'", "it gives ", given, " for an example, but the task ",
              task_.name(), " predicts ", model.student.logit_shape());
    }
    return first.contains("teacher.features") ? first.at("teacher.features").dim(1) : 0;
  }

  void before_epoch() override {
    if (!learns()) model.policy->calibrate(validation_, watched_, recipe().budget);
  }
  void augment(Batch& batch) const override { task_.augment(batch, model.schema()); }
  Tensor<float> own_loss() const override { return model.policy->own_loss(training_); }

  Json watch(Role role) override {
    const Evaluation evaluation(
        task_, validation_, watched_,
        role == Role::policy ? Predictor(model) : Predictor(role == Role::teacher ? *teacher : model.student),
        Team::current());
    const Json scores = evaluation.scores();
    Json shown{{scores.begin().key(), scores.front()}};
    if (role == Role::policy) {
      for (const auto& entry : scores["usage"].items()) shown["usage." + entry.key()] = entry.value();
      return shown;
    }
    const Tensor<float> errors = task_.error(evaluation.predictions().logits, validation_.targets(watched_));
    if (errors.defined()) note_errors(errors);
    return shown;
  }

  const Task& task_;
  const Loader &training_, &validation_;
  std::vector<Item> watched_;
};

}  // namespace ego::adapt
