#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ego/adapt/stages.hpp"
#include "ego/ttm/objective.hpp"
#include "ego/ttm/report.hpp"

namespace ego::ttm {

/// Without gates, one stage on the labels. With them, that stage makes the teacher of EgoAdapt's three.
class Lessons : public adapt::Stages {
 public:
  /// The arguments must outlive it.
  Lessons(const Objective& objective, Model& model, const Clips& training, const Clips& validation)
      : Stages(objective, model.recipe().stages),
        objective_(objective),
        model_(model),
        validation_(validation) {
    std::vector<Item> some = training.shuffled(Rng(), 0);
    some.resize(std::min<std::size_t>(some.size(), model.network.cues().width() > 0 ? 128 : 1));
    const Batch sample = training(some);
    model.network.cues().fit(sample);
    if (!model.policy) return;
    Recipe ungated = model.recipe();
    ungated.stages.budget = 1, ungated.stages.fixed_lambda = false;
    if (recipe().distils()) teacher = seeded(2, [&] { return Model(model.schema(), ungated); });
    if (teacher) teacher->network.cues().fit(sample);
    model.policy->cues().fit(sample);
    enlist(teacher ? &teacher->network : nullptr, model.network, *model.policy,
           teacher ? model.network.feature_width() : 0);
  }

  /// How many validation frames are scored after each epoch.
  static constexpr Index kWatched = 100'000;

  std::vector<Stage> list() override {
    if (model_.policy) return Stages::list();
    return {{"train", recipe().epochs, recipe().rate, model_.parameters(), [this] { train(); },
             [this](Batch& batch, Index) { return objective_.loss(model_.network(batch).logits, batch); },
             [this] { return eval(), watch(adapt::Role::student); }}};
  }

  void visit(nn::Visitor& v) override {
    v("teacher", teacher);
    v("model", model_);
    Stages::visit(v);
  }

  std::optional<Model> teacher;

 private:
  Json watch(adapt::Role role) override {
    Model seen = role == adapt::Role::teacher ? *teacher : model_;
    if (role != adapt::Role::policy) seen.policy.reset();
    const Evaluation evaluation(seen, validation_, {}, kWatched, Team::current());
    const Confusion confusion(evaluation.timelines());
    Json shown{{"f1.TTM", rounded(confusion.f1(kToMe), 2)}};
    if (!model_.recipe().binary) shown["f1.mean"] = rounded(confusion.mean_f1(), 2);
    if (seen.policy) shown["usage.face"] = evaluation.usage();
    return shown;
  }

  const Objective& objective_;
  Model& model_;
  const Clips& validation_;
};

class Training : public Trainer {
 public:
  Training(const Recipe& recipe, const Set& set)
      : model_(first_model(recipe, set)),
        split_(tuning_split(set)),
        training_(set, "train", model_.inputs(), recipe.clip, recipe.binary),
        validation_(set, split_, model_.inputs(), recipe.clip, recipe.binary),
        examples_(set.examples(split_)),
        config_(config_for(recipe, set)),
        objective_(model_.recipe(), model_.network.temporal()),
        lessons_(objective_, model_, training_, validation_),
        list_(lessons_.list()),
        loop_(lessons_, training_, recipe.stages.loop, config_) {}

  static Json config_for(Recipe recipe, const Set& set) {
    return run_config(Recipe::kTask, recipe.settings(), set);
  }

  std::string start_from(const HeadStart& given) override {
    HeadStart own = given;
    own.teacher = own.model;
    return own.load(model_, lessons_.teacher ? &*lessons_.teacher : nullptr);
  }

  void resume(const run_folder::Writer& folder) override { loop_.resume(folder); }

  Json forecast() override {
    const Loop::Forecast steps = loop_.forecast(list_);
    // Scoring a frame costs about a third of training on one.
    const double scored = std::min<double>(examples_, Lessons::kWatched) / 3,
                 trained = static_cast<double>(training_.examples() * model_.recipe().clip);
    return {{"seconds", std::llround(steps.seconds * (1 + scored / trained))},
            {"memory_mib", steps.bytes >> 20},
            {"parameters", model_.parameter_count()}};
  }

  Json run(const run_folder::Writer& folder, Progress& progress) override {
    const Stopwatch clock;
    if (split_ == "train") progress.line(kTunedOnTraining);
    const Json history = loop_.run(list_, folder.checkpoint_path(), progress);
    if (!Team::current().leads()) return {};
    lessons_.eval();
    const adapt::Recipe& stages = model_.recipe().stages;
    if (model_.policy && !stages.fixed_lambda) Evaluation::calibrate(model_, validation_, stages.budget);

    const Evaluation learned = balanced(model_);
    Json metrics = learned.results();
    if (lessons_.teacher) metrics["teacher"] = balanced(*lessons_.teacher).results();
    metrics.update({{"protocol", protocol_of(model_.schema())},
                    {"split", split_},
                    {"examples", examples_},
                    {"simulated", model_.schema().simulated()},
                    {"seconds", loop_.seconds(clock.seconds())},
                    {"history", history}});
    folder.finish({config_, metrics, model_.state_dict(),
                   lessons_.teacher ? lessons_.teacher->state_dict() : TensorMap(),
                   report(model_, validation_, learned, metrics, config_)});
    return metrics;
  }

 private:
  static Model first_model(const Recipe& recipe, const Set& set) {
    check_labelled(set);
    if (recipe.gated() && recipe.stages.epochs < 3) fail_in("epochs", "the three stages need at least 3");
    default_rng() = Rng(recipe.stages.loop.seed).fork(-1);
    const nn::SizeLimit limit("settings");
    return {set.schema(), recipe, set.place()};
  }

  /// Sets the model's offsets, if the recipe asks for that, and scores it.
  Evaluation balanced(const Model& model) const {
    Evaluation evaluation(model, validation_);
    if (!model.recipe().balance) return evaluation;
    assign(model.offsets, tensor({kStates}, balancing_offsets(evaluation.timelines())));
    for (const Timeline& t : evaluation.timelines()) assign(t.logits, t.logits + model.offsets);
    return evaluation;
  }

  Model model_;
  std::string split_;
  Clips training_, validation_;
  Index examples_;
  Json config_;
  Objective objective_;
  Lessons lessons_;
  std::vector<Stage> list_;
  Loop loop_;
};

}  // namespace ego::ttm
