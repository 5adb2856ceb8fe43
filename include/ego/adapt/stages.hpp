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
  /// The arguments must outlive it.
  Stages(const Task& task, const Recipe& recipe, const Loader& validation)
      : teacher(task, Role::teacher, validation.schema()),
        model(task, validation.schema(), recipe),
        task_(task),
        recipe_(recipe),
        validation_(validation),
        watched_(validation.shuffled(Rng())),
        lambda_(recipe.prices(validation.schema())) {
    watched_.resize(std::min<std::size_t>(watched_.size(), 2048));
    const Index from = model.student.feature_width(), to = teacher.feature_width();
    if (from > 0 && to > 0) projection_.emplace(from, to);
  }

  std::vector<Stage> list() {
    const Index policy_epochs = std::max<Index>(recipe_.epochs / 5, 1),
                student_epochs = (recipe_.epochs - policy_epochs) / 2;
    const Index joint_epochs = recipe_.epochs - policy_epochs - student_epochs;
    const auto in_stage = [this](const char* name, Index epochs, double rate,
                                 std::vector<nn::Module*> learners, auto loss, auto validate) {
      Parameters parameters;
      for (const nn::Module* learner : learners)
        std::ranges::copy(learner->parameters(), std::back_inserter(parameters));
      const auto prepare = [this, learners] {
        eval(), freeze();  // batch norm's statistics too
        for (nn::Module* learner : learners) learner->train(), learner->freeze(false);
      };
      const auto augmented = [this, loss](Batch& batch, Index epoch) {
        task_.augment(batch, model.schema());
        return loss(batch, epoch);
      };
      return Stage{
          name, epochs, rate, parameters, prepare, augmented, [this, validate] { return watch(*validate); }};
    };
    std::vector<nn::Module*> student{&model.student};
    if (projection_) student.push_back(&*projection_);
    std::vector<nn::Module*> both = student;
    both.push_back(&model.policy);
    return {in_stage(
                "teacher", recipe_.teacher_epochs, recipe_.teacher_rate, {&teacher},
                [this](const Batch& b, Index) { return teacher_loss(b); }, &teacher),
            in_stage(
                "distil", student_epochs, recipe_.rate, student,
                [this](const Batch& b, Index) { return student_loss(b); }, &model.student),
            in_stage(
                "policy", policy_epochs, recipe_.rate, {&model.policy},
                [this](const Batch& b, Index epoch) { return policy_loss(b, epoch); }, &model),
            in_stage(
                "joint", joint_epochs, recipe_.joint_rate, both,
                [this, policy_epochs](const Batch& b, Index epoch) {
                  return joint_loss(b, policy_epochs + epoch);
                },
                &model)};
  }

  void visit(nn::Visitor& v) override {
    v("teacher", teacher);
    v("model", model);
    v("projection", projection_);
    v.buffer("lambda", lambda_);
  }

  Network teacher;
  Model model;

 private:
  /// Dropping a sensor now and then makes the teacher learn each of them.
  Tensor<float> teacher_loss(const Batch& batch) const {
    return task_.loss(teacher(batch, random_gates(teacher.gate_shape(batch), recipe_.teacher_keep)).logits,
                      batch);
  }

  /// Stage 1. Random gates teach the student to do without any sensor.
  Tensor<float> student_loss(const Batch& batch) const {
    return distillation(model.student(batch, random_gates(teacher.gate_shape(batch), 0.5)), batch);
  }

  /// Stage 2 (Eq. 12).
  Tensor<float> policy_loss(const Batch& batch, Index gate_epoch) {
    const auto [output, penalty] = gated(batch, gate_epoch);
    return task_.loss(output.logits, batch) + penalty;
  }

  /// Stage 3 (Eq. 13).
  Tensor<float> joint_loss(const Batch& batch, Index gate_epoch) {
    const auto [output, penalty] = gated(batch, gate_epoch);
    return static_cast<float>(recipe_.eta1) * penalty +
           static_cast<float>(recipe_.eta2) * distillation(output, batch);
  }

  /// Eq. 6. The teacher sees every sensor.
  Tensor<float> distillation(const Output& student, const Batch& batch) const {
    const Output taught = teacher(batch);
    const auto alpha = static_cast<float>(recipe_.alpha), beta = static_cast<float>(recipe_.beta);
    const Tensor<float> loss =
        alpha * task_.distillation(student.logits, taught.logits, recipe_.kd_temperature) +
        (1 - alpha) * task_.loss(student.logits, batch);
    return projection_ ? loss + beta * l1_loss((*projection_)(student.features), taught.features) : loss;
  }

  /// The student's output under sampled gates, and what those gates cost.
  std::pair<Output, Tensor<float>> gated(const Batch& batch, Index gate_epoch) {
    const double temperature =
        std::max(recipe_.gumbel_start * std::pow(recipe_.gumbel_decay, static_cast<double>(gate_epoch)),
                 recipe_.gumbel_floor);
    const Tensor<float> logits = model.policy.logits(batch), gates = sample(logits, temperature);
    const Output output = model.student(batch, gates);
    if (!recipe_.fixed_lambda) {  // dual ascent on the usage of the gates as they will be deployed
      const double excess = usage(decide(margins_of(logits.detach())), model.budgeted()) - recipe_.budget;
      assign(lambda_, relu(lambda_ + static_cast<float>(recipe_.lambda_step * excess) * model.budgeted()));
    }
    const Tensor<bool> correct = task_.correct(output.logits.detach(), batch);
    const Tensor<float> chance =
        recipe_.soft_gamma ? task_.chance_correct(output.logits, batch) : Tensor<float>();
    if (!chance.defined()) return {output, efficiency_penalty(gates, correct, lambda_, recipe_.gamma)};
    return {output, efficiency_penalty(gates, correct, lambda_, 0) +
                        static_cast<float>(recipe_.gamma) * (1 - mean(chance))};
  }

  /// Scores on a fixed sample of the validation split, after an epoch.
  template <class Predictor>
  Json watch(const Predictor& predictor) {
    eval();
    Json scores = Evaluation(task_, validation_, watched_, predictor).scores();
    const Json used = scores["usage"];
    scores.erase("usage");
    if constexpr (std::is_same_v<Predictor, Model>) {
      for (auto entry = used.begin(); entry != used.end(); ++entry) scores["usage." + entry.key()] = *entry;
      scores["lambda"] = rounded(max(lambda_ * model.budgeted()).item(), 3);
    }
    return scores;
  }

  const Task& task_;
  const Recipe& recipe_;
  const Loader& validation_;
  std::vector<Item> watched_;
  std::optional<nn::Linear> projection_;  // from the student's features to the teacher's; for training only
  Tensor<float> lambda_;                  // [sensors]
};

}  // namespace ego::adapt
