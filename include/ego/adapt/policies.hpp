#pragma once

#include <memory>
#include <utility>

#include "ego/adapt/network.hpp"
#include "ego/adapt/policy.hpp"
#include "ego/adapt/recipe.hpp"
#include "ego/nn/recurrent.hpp"
#include "ego/ops/resample.hpp"

// The policies that serve any task: the paper's, and those that it is compared with.
namespace ego::adapt {

/// A margin that no noise or shift overturns.
inline constexpr float kCertain = 100;

/// Cheap encoders, and an LSTM over the segments.
class GlancingPolicy : public Policy {
 public:
  bool reads(const Sensor& sensor) const override {
    if (std::ranges::any_of(layout().sensors(), [](const Sensor& s) { return s.lead > 0; }))
      return sensor.lead > 0;
    return sees_ || sensor.kind != SensorKind::video;
  }

  void visit(nn::Visitor& v) override {
    v("encoders", encoders_);
    v("lstm", lstm_);
    Policy::visit(v);
  }

 protected:
  GlancingPolicy(const Task& task, const Recipe& recipe, const GateLayout& layout)
      : Policy(layout, layout.by_gate(recipe.budgeted(layout.sensors()))),
        sees_(recipe.policy_video),
        encoders_(task, Role::policy, sensors_to_read()),
        lstm_(width(), recipe.policy_hidden) {}

  /// Of glances().
  Index width() const {
    Index values = 0;
    for (const Shape& shape : encoders_.tokens()) values += shape.numel() / layout().segments();
    return values;
  }

  /// [batch, segments, width].
  Tensor<float> glances(const Batch& batch) const {
    pool::Vector<Tensor<float>> all;
    for (Index i = 0; i < encoders_.count(); ++i)
      all.push_back(reshape(encoders_(batch, i), layout().shape(batch).with(2, -1)));
    return cat(all, 2);
  }

  const nn::Lstm& lstm() const { return lstm_; }

 private:
  std::vector<Sensor> sensors_to_read() const {
    std::vector<Sensor> sensors = layout().sensors();
    std::erase_if(sensors, [&](const Sensor& sensor) { return !GlancingPolicy::reads(sensor); });
    if (sensors.empty()) fail_in("policy.video", "the set has only video, so the policy must read it");
    for (Sensor& sensor : sensors) sensor = sensor.lead > 0 ? sensor.earlier() : sensor;
    return sensors;
  }

  bool sees_;
  Encoders encoders_;
  nn::Lstm lstm_;
};

/// The paper's (Eq. 7): two logits for each gate, from the LSTM's state.
class GatePolicy : public GlancingPolicy {
 public:
  GatePolicy(const Task& task, const Recipe& recipe, const GateLayout& layout)
      : GlancingPolicy(task, recipe, layout), gates_(recipe.policy_hidden, 2 * layout.count()) {}

  Tensor<float> margins(const Batch& batch) const override {
    const Tensor<float> logits = reshape(gates_(lstm()(glances(batch))), layout().shape(batch) + Dims{2});
    return select(logits, -1, 1) - select(logits, -1, 0);
  }

  void visit(nn::Visitor& v) override {
    GlancingPolicy::visit(v);
    v("gates", gates_);
  }

 private:
  nn::Linear gates_;
};

/// VS-VIO's: only the budgeted sensors are gated, by an MLP on the glances and the LSTM's state before them.
class VsVioPolicy : public GlancingPolicy {
 public:
  VsVioPolicy(const Task& task, const Recipe& recipe, const GateLayout& layout)
      : GlancingPolicy(task, recipe, layout),
        hidden_(width() + recipe.policy_hidden, recipe.policy_hidden),
        gates_(recipe.policy_hidden, layout.count()) {}

  Tensor<float> margins(const Batch& batch) const override {
    const Tensor<float> now = glances(batch), before = slice(pad(lstm()(now), 1, 1, 0), 1, 0, -1);
    return gates_(hidden_(cat({now, before}, 2), {Activation::relu})) * budgeted() +
           kCertain * (1 - budgeted());
  }

  void visit(nn::Visitor& v) override {
    GlancingPolicy::visit(v);
    v("hidden", hidden_);
    v("gates", gates_);
  }

 private:
  nn::Linear hidden_, gates_;
};

/// The budgeted sensors are on when the sound is quietest; the others always.
class QuietPolicy : public Policy {
 public:
  QuietPolicy(const Recipe& recipe, const GateLayout& layout)
      : Policy(layout, layout.by_gate(recipe.budgeted(layout.sensors()))) {
    sound_ = Schema{layout.sensors()}.first(SensorKind::audio);
    if (sound_ < 0) fail_in("policy.kind", "the heuristic goes by loudness, but the set has no sound");
  }

  bool reads(const Sensor& sensor) const override { return sensor.name == layout().sensors()[sound_].name; }
  Tensor<float> margins(const Batch& batch) const override {
    const Tensor<float> sound =
        reshape(layout().windows(batch, sound_).as<float>(), layout().shape(batch).with(2, -1));
    return kCertain * (1 - budgeted()) - log(mean(square(sound), 2, true) + 1e-12F) * budgeted();
  }

 private:
  Index sound_;
};

/// Ignores the input: the same gates every time or, without any, random ones.
class BlindPolicy : public Policy {
 public:
  explicit BlindPolicy(const GateLayout& layout, Tensor<float> open = {})
      : Policy(layout), open_(std::move(open)) {}

  bool reads(const Sensor& /*sensor*/) const override { return false; }
  Tensor<float> margins(const Batch& batch) const override {
    if (open_.defined()) return expand(2 * open_ - 1, layout().shape(batch));
    // If there are frames to choose from, that is the only choice.
    return layout().random(batch, layout().first(Gating::frames) < 0 ? 0.5 : 1 - 1e-7) * 2 - 1;
  }

 private:
  Tensor<float> open_;
};

inline std::shared_ptr<Policy> make_policy(const Task& task, const Recipe& recipe, const GateLayout& layout) {
  const std::string& kind = recipe.policy;
  if (std::shared_ptr<Policy> own = task.policy(kind, layout)) return own;
  if (kind == "gates") return std::make_shared<GatePolicy>(task, recipe, layout);
  if (kind == "vs_vio") return std::make_shared<VsVioPolicy>(task, recipe, layout);
  if (kind == "heuristic") return std::make_shared<QuietPolicy>(recipe, layout);
  if (kind == "fixed") return std::make_shared<BlindPolicy>(layout, layout.named(recipe.inputs));
  if (kind == "random") return std::make_shared<BlindPolicy>(layout);
  fail_in("policy.kind", "the task ", task.name(), " has no policy '", kind,
          "'; every task has gates, vs_vio, heuristic, fixed and random");
}

}  // namespace ego::adapt
