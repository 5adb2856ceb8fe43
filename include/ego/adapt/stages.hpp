#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "ego/adapt/objective.hpp"
#include "ego/adapt/policy.hpp"
#include "ego/adapt/recipe.hpp"
#include "ego/nn/linear.hpp"

namespace ego::adapt {

/// EgoAdapt's training: a teacher, then the paper's three stages (Alg. 1). A subclass owns the networks and
/// visits them, so that as a module it holds all that a checkpoint must.
class Stages : public nn::Module {
 public:
  /// The teacher's and the three. One that has nothing to do has no epochs.
  virtual std::vector<Stage> list() {
    const Index policy_epochs = std::max<Index>(recipe_.epochs / 5, 1),
                student_epochs = (recipe_.epochs - policy_epochs) / 2;
    const Index joint_epochs = recipe_.joint ? recipe_.epochs - policy_epochs - student_epochs : 0;
    std::vector<nn::Module*> teachers, student{student_};
    if (teacher_ != nullptr) teachers.push_back(teacher_);
    if (projection_) student.push_back(&*projection_);
    std::vector<nn::Module*> both = student;
    both.push_back(policy_);

    std::vector<Stage> all{
        stage("teacher", teacher_ ? recipe_.teacher_epochs : 0, recipe_.teacher_rate, teachers, Role::teacher,
              [this](const Batch& batch, Index) { return teacher_loss(batch); }),
        stage("distil", student_epochs, recipe_.rate, student, Role::student,
              [this](const Batch& batch, Index) { return student_loss(batch); }),
        stage("policy", learns() ? policy_epochs : 0, recipe_.rate, {policy_}, Role::policy,
              [this](const Batch& batch, Index epoch) { return policy_loss(batch, epoch); }),
        stage("joint", joint_epochs, recipe_.joint_rate, both, Role::policy,
              [this, policy_epochs](const Batch& batch, Index epoch) {
                return joint_loss(batch, policy_epochs + epoch);
              })};
    all[0].changes = {"teacher."};
    all[1].changes = {"model.student.", "projection.", "median"};
    all[2].changes = {"model.policy.", "lambda"};
    return all;
  }

  void visit(nn::Visitor& v) override {
    v("projection", projection_);
    v.buffer("lambda", lambda_);
    v.buffer("median", median_);
  }

 protected:
  /// The arguments must outlive it.
  Stages(const Objective& task, const Recipe& recipe) : task_(task), recipe_(recipe) {}

  /// Builds a part from a seed of its own, so that changing one leaves the others' first weights alone.
  template <class Build>
  auto seeded(Index part, const Build& build) const {
    default_rng() = Rng(recipe_.loop.seed).fork(-part);
    const nn::SizeLimit limit("settings");
    return build();
  }

  /// Ends the construction. `taught_width` is that of the teacher's features, be it an outside one.
  void enlist(Gated* teacher, Gated& student, Policy& policy, Index taught_width) {
    teacher_ = teacher, student_ = &student, policy_ = &policy;
    lambda_ = recipe_.prices(policy.layout().sensors());
    if (student.feature_width() > 0 && taught_width > 0 && recipe_.beta > 0)
      projection_ = seeded(3, [&] { return nn::Linear(student.feature_width(), taught_width); });
  }

  /// A few scores on validation data, after each epoch. Role::policy stands for the student under its gates.
  virtual Json watch(Role role) = 0;
  virtual void before_epoch() {}
  virtual void augment(Batch& /*batch*/) const {}
  /// What the policy learns besides its gates, if anything.
  virtual Tensor<float> own_loss() const { return {}; }

  const Recipe& recipe() const { return recipe_; }
  bool learns() const { return policy_->parameter_count() > 0; }
  /// Of Objective::error() with every sensor on. Errors below their median count as correct.
  void note_errors(const Tensor<float>& errors) const {
    assign(median_, select(sort(errors).values, 0, errors.numel() / 2));
  }

 private:
  /// Gates are charged what lambda would be this many steps on. Without that, usage swings about the budget.
  static constexpr float kLookAhead = 30;

  Stage stage(const char* name, Index epochs, double rate, const std::vector<nn::Module*>& learners,
              Role watched, const std::function<Tensor<float>(const Batch&, Index)>& loss) {
    Parameters parameters;
    for (const nn::Module* learner : learners) parameters.append_range(learner->parameters());
    const auto prepare = [this, learners] {
      eval(), freeze();  // batch norm's statistics too
      before_epoch();
      for (nn::Module* learner : learners) learner->train(), learner->freeze(false);
    };
    const auto augmented = [this, loss](Batch& batch, Index epoch) {
      as_features([&] { return augment(batch), 0; });
      return loss(batch, epoch);
    };
    return {
        name, epochs, rate, parameters, prepare, augmented, [this, watched] { return validate(watched); }};
  }

  /// Dropping a sensor now and then makes the teacher learn each of them.
  Tensor<float> teacher_loss(const Batch& batch) const {
    return task_.loss((*teacher_)(batch, teacher_->random_gates(batch, recipe_.teacher_keep)).logits, batch);
  }

  /// Stage 1. Random gates teach the student to do without any sensor.
  Tensor<float> student_loss(const Batch& batch) const {
    return distillation((*student_)(batch, student_->random_gates(batch, recipe_.student_keep)), batch);
  }

  /// Stage 2 (Eq. 12).
  Tensor<float> policy_loss(const Batch& batch, Index gate_epoch) {
    const auto [output, penalty] = gated(batch, gate_epoch);
    return task_.loss(output.logits, batch) + penalty;
  }

  /// Stage 3 (Eq. 13).
  Tensor<float> joint_loss(const Batch& batch, Index gate_epoch) {
    if (!learns()) return distillation((*student_)(batch, (*policy_)(batch)), batch);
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
        teacher_ ? (*teacher_)(batch)
                 : Output{task_.taught(batch),
                          projection_ ? batch.at("teacher.features").as<float>() : Tensor<float>()};
    loss = loss + alpha * task_.distillation(student.logits, taught.logits, recipe_.kd_temperature);
    return projection_ ? loss + beta * l1_loss((*projection_)(student.features), taught.features) : loss;
  }

  /// The student's output under sampled gates, and what the policy pays for them.
  std::pair<Output, Tensor<float>> gated(const Batch& batch, Index gate_epoch) {
    const Policy& policy = *policy_;
    const double temperature =
        std::max(recipe_.gumbel_start * std::pow(recipe_.gumbel_decay, static_cast<double>(gate_epoch)),
                 recipe_.gumbel_floor);
    const Tensor<float> margins = policy.margins(batch), gates = policy.draw(margins, temperature);
    const Output output = (*student_)(batch, gates);
    Tensor<float> prices = clone(lambda_);
    if (!recipe_.fixed_lambda && policy.budgeted().defined()) {
      // Dual ascent, on the usage of the gates as they will be deployed. A policy that may leave everything
      // on would learn nothing, so a higher budget is left to calibration.
      const double excess =
          usage(policy.choose(margins.detach()), policy.budgeted()) - std::min(recipe_.budget, 0.8);
      const Tensor<float> change =
          static_cast<float>(recipe_.lambda_step * excess) * policy.layout().by_sensor(policy.budgeted());
      assign(lambda_, relu(lambda_ + change));
      prices = relu(lambda_ + kLookAhead * change);
    }
    const Tensor<float> price = penalty(policy.layout().by_sensor(gates), prices, output.logits, batch),
                        own = own_loss();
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

  Json validate(Role role) {
    eval();
    Json shown = watch(role);
    if (role == Role::policy && policy_->budgeted().defined())
      shown["lambda"] = rounded(max(policy_->layout().by_gate(lambda_) * policy_->budgeted()).item(), 3);
    return shown;
  }

  const Objective& task_;
  const Recipe& recipe_;
  Gated *teacher_ = nullptr, *student_ = nullptr;
  Policy* policy_ = nullptr;
  std::optional<nn::Linear> projection_;  // from the student's features to the teacher's; for training only
  Tensor<float> lambda_ = zeros({1});     // [sensors]
  Tensor<float> median_ = ones({});
};

}  // namespace ego::adapt
