#pragma once

#include "ego/adapt/fusion.hpp"
#include "ego/adapt/glance.hpp"
#include "ego/adapt/task.hpp"
#include "ego/adapt/tasks/frame_encoder.hpp"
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
  double smoothing = 0.1, flip = 0, crop = 0, mask = 0;
  std::string teacher_depths, student_depths;
  Index side = 0;

  std::string name() const override { return "classify"; }
  std::vector<std::string> targets() const override { return {"label"}; }

  void declare(Settings& s) override {
    s.add("shift", shift, 0, 1024, "training clips move by up to this many pixels");
    s.add("smoothing", smoothing, 0, 1, "share of each label that is spread over all classes");
    teacher.declare(s, "teacher");
    student.declare(s, "student");
    s.add("student.depths", student_depths,
          "FasterNet's blocks in each stage, if it is to encode frames; its width is student.channels");
    s.add("teacher.depths", teacher_depths,
          "the same for the teacher; without any, it is a small network that sees motion");
    s.add("side", side, 0, 1024, "FasterNet's frames are resized to this square; 0 keeps their size");
    s.add("flip", flip, 0, 1, "chance that a training clip is mirrored");
    s.add("crop", crop, 0, 0.9, "training clips lose up to this share of their width and height");
    s.add("mask", mask, 0, 1, "a stretch of up to this share of their sound is silenced");
  }
  Json fine_tuning() const override {
    Json json = Task::fine_tuning();
    json.update({{"flip", 0.5}, {"crop", 0.25}, {"mask", 0.2}});
    return json;
  }

  std::shared_ptr<Encoder> encoder(Role role, const Sensor& sensor) const override {
    if (role == Role::policy) return std::make_shared<Glance>(sensor);
    const std::string& depths = role == Role::teacher ? teacher_depths : student_depths;
    if (depths.empty()) return make_encoder(sensor, size(role));
    if (is_camera(sensor)) return std::make_shared<FrameEncoder>(sensor, size(role), depths, side);
    NetworkSize own = size(role);
    own.channels = ceil_div(own.channels, 2);  // at FasterNet's width, sound would cost far more than a frame
    return make_encoder(sensor, own);
  }
  std::shared_ptr<Head> head(Role role, const Schema& schema,
                             const std::vector<Shape>& tokens) const override {
    return std::make_shared<AttentionFusion>(tokens, std::ssize(schema.classes), size(role));
  }

  void augment(Batch& batch, const Schema& schema) const override {
    for (const Sensor& sensor : schema.sensors) {
      AnyTensor& x = batch[sensor.name];
      if (sensor.kind == SensorKind::video) x = shifted_at_random(x.as<std::uint8_t>(), shift);
      if (sensor.kind == SensorKind::video && (flip > 0 || crop > 0))
        x = cropped_at_random(x.as<std::uint8_t>(), crop, flip);
      if (sensor.kind == SensorKind::audio && mask > 0) x = masked_at_random(x.as<float>(), mask);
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
    return target.item() < 0 ? "" : schema.classes[static_cast<std::size_t>(target.item())];
  }

 protected:
  /// Whether FasterNet encodes it, if there is one.
  virtual bool is_camera(const Sensor& sensor) const { return sensor.kind == SensorKind::video; }
  const NetworkSize& size(Role role) const { return role == Role::teacher ? teacher : student; }
  static Tensor<Index> labels(const Batch& batch) { return batch.at("label").as<Index>(); }
};

}  // namespace ego::adapt
