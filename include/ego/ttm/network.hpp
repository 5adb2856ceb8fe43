#pragma once

#include <memory>
#include <optional>

#include "ego/ttm/baselines.hpp"
#include "ego/ttm/encoders.hpp"

namespace ego::ttm {

/// [batch, frames], after checking that `frames` holds [batch, frames, ...] of each sensor.
inline Shape checked_frames(const Inputs& inputs, const TensorMap& frames) {
  Shape lead;
  for (const Sensor& sensor : inputs.sensors()) {
    const auto entry = frames.find(sensor.name);
    if (entry == frames.end()) fail("ttm", "the frames have no '", sensor.name, "'");
    const AnyTensor& x = entry->second;
    if (lead.rank() == 0 && x.rank() > 2) lead = x.shape().slice(0, 2);
    if (x.shape() != lead + Inputs::frame_shape(sensor) || lead.rank() == 0 || x.numel() == 0) {
      fail<ShapeError>("ttm", "'", sensor.name, "' is ", x.shape(), ", but must be [batch, frames, ",
                       join(Inputs::frame_shape(sensor)), "], with as many frames as the other inputs");
    }
  }
  return lead;
}

/// [batch, frames, 1]: whose face each frame shows, or 0. Without boxes there is always one, and the same.
inline Tensor<float> tracks_in(const Inputs& inputs, const TensorMap& frames) {
  const Shape lead = checked_frames(inputs, frames);
  return inputs.find("box") != nullptr ? narrow(frames.find("box")->second.as<float>(), 2, kTrack, 1)
                                       : ones(lead + Dims{1});
}

/// The paper's network (Fig. 3), or a baseline on its encoders.
class Network : public adapt::Gated {
 public:
  Network(const Inputs& inputs, const Design& d) : inputs_(inputs), cues_(inputs), dropout_(d.dropout) {
    if (inputs.looks()) face_.emplace(inputs, d);
    if (inputs.has("geometry")) geometry_.emplace(kTrack, d.geometry_width);
    if (cues_.width() > 0) cue_layers_.emplace(cues_.width(), d.cue_width);
    visual_.emplace(1 + (face_ ? face_->width() : 0) + (geometry_ ? d.geometry_width : 0) +
                        (cue_layers_ ? d.cue_width : 0),
                    d.width);
    if (inputs.has("audio")) sound_.emplace(inputs.find("audio")->shape[0], d);
    if (inputs.has("text")) text_.emplace(inputs.find("text")->shape[0], d.width);
    temporal_ = make_temporal(d, sound_.has_value());
    feature_width_ = temporal_->feature_width(d);
  }

  const Inputs& inputs() const { return inputs_; }
  const Temporal& temporal() const { return *temporal_; }
  const Cues& cues() const { return cues_; }

  /// Goes on from `cache`. The face encoders run where there is a face and `gates` [batch, frames, 1], if
  /// given, are open.
  adapt::Output operator()(const TensorMap& frames, nn::Cache& cache, const Tensor<float>& gates = {}) const {
    const auto series = [&](const char* name) { return frames.find(name)->second.as<float>(); };
    const Tensor<float> track = tracks_in(inputs_, frames), found = cast<float>(track != 0);
    const Tensor<float> open = gates.defined() ? gates * found : found;

    pool::Vector<Tensor<float>> parts{open};
    if (face_) parts.push_back((*face_)(frames, open, track, cache));
    if (geometry_)
      parts.push_back((*geometry_)(4 * slice(series("box"), 2, 0, kTrack) - 2 * found, {Activation::gelu}));
    if (cue_layers_) parts.push_back((*cue_layers_)(dropout_(cues_(frames))));
    const Features features{(*visual_)(dropout_(cat(parts, 2))),
                            sound_ ? (*sound_)(series("audio")) : Tensor<float>(),
                            text_ ? (*text_)(series("text")) : Tensor<float>()};
    return (*temporal_)(features, cache);
  }

  // For training: clips that start afresh, with a row of the outputs, and of gates [n, 1, 1], for each frame.

  adapt::Output operator()(const TensorMap& clips, const Tensor<float>& gates = {}) const override {
    nn::Cache cache;
    const auto [logits, features] = (*this)(
        clips, cache, gates.defined() ? reshape(gates, checked_frames(inputs_, clips) + Dims{1}) : gates);
    return {flatten(logits, 0, 1), flatten(features, 0, 1)};
  }
  Tensor<float> random_gates(const TensorMap& clips, double chance) const override {
    return cast<float>(rand({checked_frames(inputs_, clips).numel(), 1, 1}) < static_cast<float>(chance));
  }
  Index feature_width() const override { return feature_width_; }

  void visit(nn::Visitor& v) override {
    v("face", face_);
    v("geometry", geometry_);
    v("cues", cues_);
    v("cues", cue_layers_);
    v("visual", visual_);
    v("sound", sound_);
    v("text", text_);
    v("temporal", temporal_);
    v("dropout", dropout_);
  }

 private:
  Inputs inputs_;
  std::optional<FaceEncoder> face_;
  Cues cues_;
  std::optional<Mlp> cue_layers_;
  std::optional<SoundEncoder> sound_;
  std::optional<nn::Linear> geometry_, visual_, text_;
  std::shared_ptr<Temporal> temporal_;
  nn::Dropout dropout_;
  Index feature_width_;
};

}  // namespace ego::ttm
