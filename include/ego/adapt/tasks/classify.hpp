#pragma once

#include "ego/adapt/fusion.hpp"
#include "ego/adapt/glance.hpp"
#include "ego/adapt/task.hpp"
#include "ego/adapt/tasks/scores.hpp"
#include "ego/data/augment.hpp"
#include "ego/ops/order.hpp"

namespace ego::adapt {

/// One class for each example, from any sensors.
class Classify : public Task {
 public:
  NetworkSize teacher{
      .channels = 32, .width = 96, .blocks = 3, .layers = 2, .features = 384, .dropout = 0.15},
      student;
  Index shift = 3;
  double smoothing = 0.1;

  std::string name() const override { return "classify"; }
  std::vector<std::string> targets() const override { return {"label"}; }

  void declare(Settings& s) override {
    s.add("shift", shift, 0, 1024, "training clips move by up to this many pixels");
    s.add("smoothing", smoothing, 0, 1, "share of each label that is spread over all classes");
    teacher.declare(s, "teacher");
    student.declare(s, "student");
  }

  std::shared_ptr<Encoder> encoder(Role role, const Sensor& sensor) const override {
    return role == Role::policy ? std::make_shared<Glance>(sensor) : make_encoder(sensor, size(role));
  }
  std::shared_ptr<Head> head(Role role, const Schema& schema,
                             const std::vector<Shape>& tokens) const override {
    return std::make_shared<AttentionFusion>(tokens, std::ssize(schema.classes), size(role));
  }

  void augment(Batch& batch, const Schema& schema) const override {
    for (const Sensor& sensor : schema.sensors) {
      if (sensor.kind == SensorKind::video)
        batch[sensor.name] = shifted_at_random(batch[sensor.name].as<std::uint8_t>(), shift);
    }
  }
  Tensor<float> loss(const Tensor<float>& logits, const Batch& batch) const override {
    return cross_entropy(logits, labels(batch), {smoothing});
  }
  Tensor<bool> correct(const Tensor<float>& logits, const Batch& batch) const override {
    return argmax(logits) == labels(batch);
  }
  Tensor<float> chance_correct(const Tensor<float>& logits, const Batch& batch) const override {
    return squeeze(gather(softmax(logits), 1, unsqueeze(labels(batch), 1)), 1);
  }

  Json metrics(const Tensor<float>& logits, const Batch& targets, const Schema& /*schema*/) const override {
    return class_scores(logits, targets);
  }
  std::string prediction_text(const Tensor<float>& logits, const Schema& schema) const override {
    return schema.classes[argmax(logits).item()];
  }
  std::string target_text(const Tensor<double>& target, const Schema& schema) const override {
    return schema.classes[static_cast<std::size_t>(target.item())];
  }

 protected:
  const NetworkSize& size(Role role) const { return role == Role::teacher ? teacher : student; }
  static Tensor<Index> labels(const Batch& batch) { return batch.at("label").as<Index>(); }
};

}  // namespace ego::adapt
