#pragma once

#include <algorithm>
#include <vector>

#include "ego/adapt/fusion.hpp"
#include "ego/data/schema.hpp"

namespace ego::adapt {

/// Whether a sensor gives the direction of the eye in the head.
inline bool is_gaze(const Sensor& sensor) {
  return sensor.name == "gaze" && sensor.kind == SensorKind::series && sensor.shape[0] == 3;
}

/// The first three values of its token are the latest gaze, less straight ahead. So the head gets that
/// exactly, and straight ahead if the gate is closed.
class GazeEncoder : public HistoryEncoder {
 public:
  GazeEncoder(const Sensor& sensor, Index hidden, Index width) : HistoryEncoder(sensor, hidden, width - 3) {}

  Tensor<float> operator()(const AnyTensor& windows) const override {
    return cat({slice(windows.as<float>(), 1, -1) - ahead_, HistoryEncoder::operator()(windows)}, 2);
  }

 private:
  Tensor<float> ahead_ = tensor({3}, {0, 0, 1});
};

/// Directions [batch, behaviours, horizons, 3], as changes from the latest gaze and from straight ahead. A
/// linear path runs from the inputs to the output, since most of a change follows from the present speed.
class DirectionHead : public Head {
 public:
  DirectionHead(const std::vector<Sensor>& sensors, const std::vector<Shape>& tokens, const NetworkSize& size)
      : gaze_(std::ranges::find_if(sensors, is_gaze) - sensors.begin()),
        mixer_(tokens, size),
        dropout_(size.dropout),
        feature_(mixer_.count() * size.width, size.features),
        output_(size.features, kOutputs),
        shortcut_(mixer_.count() * size.width, kOutputs, false) {}

  Output operator()(std::span<const Tensor<float>> tokens) const override {
    const Tensor<float> mixed = flatten(mixer_(tokens), 1), features = feature_(mixed, {Activation::relu});
    const Tensor<float> y = reshape(output_(dropout_(features), {.add = shortcut_(mixed)}), {-1, 3, 3, 4});
    Tensor<float> start = ahead_;
    if (gaze_ < std::ssize(tokens))
      start = start + unsqueeze(pad(narrow(slice(tokens[gaze_], 1, -1), 2, 0, 3), 1, 0, 2), 2);
    return {normalize(narrow(y, 3, 0, 3) * reach_ + start) * exp(clamp(narrow(y, 3, 3, 1) + 3, -3, 9)),
            features};
  }

  void visit(nn::Visitor& v) override {
    v("", mixer_);
    v("dropout", dropout_);
    v("feature", feature_);
    v("output", output_);
    v("shortcut", shortcut_);
  }

 private:
  static constexpr Index kOutputs = 36;  // nine directions, each with its log sharpness

  Index gaze_;  // its place among the sensors; past their end if there is none
  TokenMixer mixer_;
  nn::Dropout dropout_;
  nn::Linear feature_, output_, shortcut_;
  Tensor<float> reach_ = tensor({3, 1, 1}, {0.1F, 0.1F, 1}), ahead_ = tensor({3}, {0, 0, 1});
};

}  // namespace ego::adapt
