#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "ego/adapt/evaluation.hpp"
#include "ego/nn/linear.hpp"

namespace ego::adapt {

/// EgoAdapt's training, for any task: a teacher, then the paper's three stages (Alg. 1). As a module it
/// holds all that a checkpoint must.
class Stages : public nn::Module {
 public:
  /// The arguments must outlive it. With an outside teacher, the loaders' set is Set::taught_by() it.
  Stages(const Task& task, const Recipe& recipe, const Loader& training, const Loader& validation)
      : model(seeded(recipe, 1, task), training.schema(), recipe),
        task_(task),
        recipe_(recipe),
        training_(training),
        validation_(validation),
        watched_(validation.sample(kWatched)),
        lambda_(recipe.prices(training.schema().sensors)) {
    if (recipe.distils() && recipe.teacher.empty())
      teacher.emplace(seeded(recipe, 2, task), Role::teacher, training.schema());
    const Index from = model.student.feature_width(),
                to = teacher ? teacher->feature_width() : outside_features();
    seeded(recipe, 3, task);
    if (from > 0 && to > 0 && recipe.beta > 0) projection_.emplace(from, to);
  }

  /// How many validation items are scored after each epoch.
  static constexpr Index kWatched = 2048;

  /// The teacher's and the three. One that has nothing to do has no epochs.
  std::vector<Stage> list() {
    const Index policy_epochs = std::max<Index>(recipe_.epochs / 5, 1),
                student_epochs = (recipe_.epochs - policy_epochs) / 2;
    const Index joint_epochs = recipe_.joint ? recipe_.epochs - policy_epochs - student_epochs : 0;
    std::vector<nn::Module*> teachers, student{&model.student};
    if (teacher) teachers.push_back(&*teacher);
    if (projection_) student.push_back(&*projection_);
    std::vector<nn::Module*> both = student;
    both.push_back(model.policy.get());

    std::vector<Stage> all{stage(
                               "teacher", teacher ? recipe_.teacher_epochs : 0, recipe_.teacher_rate,
                               teachers, [this](const Batch& batch, Index) { return teacher_loss(batch); },
                               [this] { return watch(*teacher); }),
                           stage(
                               "distil", student_epochs, recipe_.rate, student,
                               [this](const Batch& batch, Index) { return student_loss(batch); },
                               [this] { return watch(model.student); }),
                           stage(
                               "policy", learns() ? policy_epochs : 0, recipe_.rate, {model.policy.get()},
                               [this](const Batch& batch, Index epoch) { return policy_loss(batch, epoch); },
                               [this] { return watch(model); }),
                           stage(
                               "joint", joint_epochs, recipe_.joint_rate, both,
                               [this, policy_epochs](const Batch& batch, Index epoch) {
                                 return joint_loss(batch, policy_epochs + epoch);
                               },
                               [this] { return watch(model); })};
    all[0].changes = {"teacher."};
    all[1].changes = {"model.student.", "projection.", "median"};
    all[2].changes = {"model.policy.", "lambda"};
    return all;
  }

  void visit(nn::Visitor& v) override {
    v("teacher", teacher);
    v("model", model);
    v("projection", projection_);
    v.buffer("lambda", lambda_);
    v.buffer("median", median_);
  }

  std::optional<Network> teacher;  // absent without distillation, and with an outside teacher
  Model model;

 private:
  /// Gates are charged what lambda would be this many steps on. Without that, usage swings about the budget.
  static constexpr float kLookAhead = 30;

  /// Each part draws its first weights from a seed of its own, so that changing one leaves the others alone.
  static const Task& seeded(const Recipe& recipe, Index part, const Task& task) {
    default_rng() = Rng(recipe.loop.seed).fork(-part);
    return task;  // NOLINT(bugprone-return-const-ref-from-parameter): it outlives the stages
  }

  bool learns() const { return model.policy->parameter_count() > 0; }

  /// Checks the outside teacher's logits, if there is one, and returns the width of its features.
  Index outside_features() const {
    if (recipe_.teacher.empty()) return 0;
    const Batch first = training_.targets(training_.sample(1));
    const Shape given = task_.taught(first).shape().without(0);
    if (given != model.student.logit_shape()) {
      fail_in("teacher '" + recipe_.teacher + "'", "it gives ", given, " for an example, but the task ",
              task_.name(), " predicts ", model.student.logit_shape());
    }
    return first.contains("teacher.features") ? first.at("teacher.features").dim(1) : 0;
  }

  Stage stage(const char* name, Index epochs, double rate, const std::vector<nn::Module*>& learners,
              const std::function<Tensor<float>(const Batch&, Index)>& loss,
              const std::function<Json()>& validate) {
    Parameters parameters;
    for (const nn::Module* learner : learners) parameters.append_range(learner->parameters());
    const auto prepare = [this, learners] {
      eval(), freeze();  // batch norm's statistics too
      if (!learns()) model.policy->calibrate(validation_, watched_, recipe_.budget);
      for (nn::Module* learner : learners) learner->train(), learner->freeze(false);
    };
    const auto augmented = [this, loss](Batch& batch, Index epoch) {
      as_features([&] { return task_.augment(batch, model.schema()), 0; });
      return loss(batch, epoch);
    };
    return {name, epochs, rate, parameters, prepare, augmented, validate};
  }

  /// Dropping a sensor now and then makes the teacher learn each of them.
  Tensor<float> teacher_loss(const Batch& batch) const {
    return task_.loss((*teacher)(batch, teacher->layout().random(batch, recipe_.teacher_keep)).logits, batch);
  }

  /// Stage 1. Random gates teach the student to do without any sensor.
  Tensor<float> student_loss(const Batch& batch) const {
    return distillation(model.student(batch, model.layout().random(batch, recipe_.student_keep)), batch);
  }

  /// Stage 2 (Eq. 12).
  Tensor<float> policy_loss(const Batch& batch, Index gate_epoch) {
    const auto [output, penalty] = gated(batch, gate_epoch);
    return task_.loss(output.logits, batch) + penalty;
  }

  /// Stage 3 (Eq. 13).
  Tensor<float> joint_loss(const Batch& batch, Index gate_epoch) {
    if (!learns()) return distillation(model.student(batch, (*model.policy)(batch)), batch);
    const auto [output, penalty] = gated(batch, gate_epoch);
    return static_cast<float>(recipe_.eta1) * penalty +
           static_cast<float>(recipe_.eta2) * distillation(output, batch);
  }

  /// Eq. 6. The teacher sees every sensor.
  Tensor<float> distillation(const Output& student, const Batch& batch) const {
    const auto alpha = static_cast<float>(recipe_.alpha), beta = static_cast<float>(recipe_.beta);
    Tensor<float> loss = (1 - alpha) * task_.loss(student.logits, batch);
    if (!recipe_.distils()) return loss;
    const Output taught =
        teacher ? (*teacher)(batch)
                : Output{task_.taught(batch),
                         projection_ ? batch.at("teacher.features").as<float>() : Tensor<float>()};
    loss = loss + alpha * task_.distillation(student.logits, taught.logits, recipe_.kd_temperature);
    return projection_ ? loss + beta * l1_loss((*projection_)(student.features), taught.features) : loss;
  }

  /// The student's output under sampled gates, and what the policy pays for them.
  std::pair<Output, Tensor<float>> gated(const Batch& batch, Index gate_epoch) {
    const Policy& policy = *model.policy;
    const double temperature =
        std::max(recipe_.gumbel_start * std::pow(recipe_.gumbel_decay, static_cast<double>(gate_epoch)),
                 recipe_.gumbel_floor);
    const Tensor<float> margins = policy.margins(batch), gates = policy.draw(margins, temperature);
    const Output output = model.student(batch, gates);
    Tensor<float> prices = clone(lambda_);
    if (!recipe_.fixed_lambda && policy.budgeted().defined()) {
      // Dual ascent, on the usage of the gates as they will be deployed. A policy that may leave everything
      // on would learn nothing, so a higher budget is left to calibration.
      const double excess =
          usage(policy.choose(margins.detach()), policy.budgeted()) - std::min(recipe_.budget, 0.8);
      const Tensor<float> change =
          static_cast<float>(recipe_.lambda_step * excess) * model.layout().by_sensor(policy.budgeted());
      assign(lambda_, relu(lambda_ + change));
      prices = relu(lambda_ + kLookAhead * change);
    }
    const Tensor<float> price = penalty(model.layout().by_sensor(gates), prices, output.logits, batch),
                        own = policy.own_loss(training_);
    return {output, own.defined() ? price + own : price};
  }

  /// `open`: [batch, segments, sensors].
  Tensor<float> penalty(const Tensor<float>& open, const Tensor<float>& prices, const Tensor<float>& logits,
                        const Batch& batch) const {
    if (recipe_.linear_penalty) return sum(mean(open, {0, 1}) * prices);
    const Tensor<float> error = task_.error(logits, batch);
    const Tensor<bool> correct = error.defined() ? error < median_ : task_.correct(logits.detach(), batch);
    const Tensor<float> chance = !recipe_.soft_gamma ? Tensor<float>()
                                 : error.defined()   ? median_ / (median_ + error + 1e-12F)
                                                     : task_.chance_correct(logits, batch);
    if (!chance.defined()) return efficiency_penalty(open, correct, prices, recipe_.gamma);
    return efficiency_penalty(open, correct, prices, 0) +
           static_cast<float>(recipe_.gamma) * (1 - mean(chance));
  }

  /// The single numbers among the scores on a fixed sample of the validation split.
  Json watch(const Predictor& predictor) {
    eval();
    const Evaluation evaluation(task_, validation_, watched_, predictor);
    const Json scores = evaluation.scores();
    Json shown{{scores.begin().key(), scores.front()}};
    if (predictor.policy == nullptr) {
      const Tensor<float> errors =
          task_.error(evaluation.predictions().logits, validation_.targets(watched_));
      if (errors.defined()) assign(median_, select(sort(errors).values, 0, errors.numel() / 2));
      return shown;
    }
    for (const auto& entry : scores["usage"].items()) shown["usage." + entry.key()] = entry.value();
    const Tensor<float>& budgeted = model.policy->budgeted();
    if (budgeted.defined())
      shown["lambda"] = rounded(max(model.layout().by_gate(lambda_) * budgeted).item(), 3);
    return shown;
  }

  const Task& task_;
  const Recipe& recipe_;
  const Loader &training_, &validation_;
  std::vector<Item> watched_;
  std::optional<nn::Linear> projection_;  // from the student's features to the teacher's; for training only
  Tensor<float> lambda_;                  // [sensors]
  Tensor<float> median_ = ones({});       // of Task::error(), when it was last measured with every sensor on
};

}  // namespace ego::adapt
