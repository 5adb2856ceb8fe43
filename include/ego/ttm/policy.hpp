#pragma once

#include "ego/adapt/policy.hpp"
#include "ego/ttm/network.hpp"

namespace ego::ttm {

/// EgoAdapt's policy in front of the face encoders: an LSTM on the box, the loudness, the text and the cues
/// decides for each frame whether the face is worth a look.
class FacePolicy : public adapt::Policy {
 public:
  FacePolicy(const Inputs& inputs, Index hidden)
      : Policy({{{"face", SensorKind::video, inputs.rate(), {}, 1}}, {adapt::Gating::whole}, 1}, ones({1})),
        inputs_(inputs),
        cues_(inputs),
        lstm_(2 + (inputs.has("geometry") ? kTrack : 0) + (inputs.has("audio") ? 2 : 0) +
                  (inputs.has("text") ? inputs.find("text")->shape[0] : 0) + cues_.width(),
              hidden),
        gate_(hidden, 1) {
    if (!inputs.looks()) fail_in("budget", "it limits the face encoders, and this model has none");
  }

  const Cues& cues() const { return cues_; }

  /// [batch, frames, 1], going on from `cache`. A gate is open where this, plus the operating point, is above
  /// 0.
  Tensor<float> urges(const TensorMap& frames, nn::Cache& cache) const {
    const Tensor<float> own = margins(frames, cache);
    return own + dither(cache.advance(own.dim(1)), own.dim(1));
  }
  Tensor<float> gates(const TensorMap& frames, nn::Cache& cache) const {
    return above_zero(urges(frames, cache) + shift());
  }

  /// Moves the operating point so that frames with these urges keep to the budget.
  void keep_to(double budget, const Tensor<float>& urges) const {
    const Tensor<float> faces = masked_select(urges, urges > kNoFace / 2);
    const double share =
        faces.numel() > 0 ? budget * static_cast<double>(urges.numel()) / static_cast<double>(faces.numel())
                          : 1;
    assign(shift(), adapt::calibrate(reshape(faces, {faces.numel(), 1, 1}), budgeted(), std::min(share, 1.0),
                                     above_zero));
  }

  // For the three stages, with a row for each frame of the clips.

  Tensor<float> margins(const TensorMap& clips) const override {
    nn::Cache cache;
    return reshape(margins(clips, cache), {-1, 1, 1});
  }
  Tensor<float> choose(const Tensor<float>& margins) const override {
    return above_zero(margins + unsqueeze(dither(0, margins.dim(0)), 2) + shift());
  }
  Tensor<float> draw(const Tensor<float>& margins, double temperature) const override {
    return adapt::sample_each(margins, temperature);
  }
  bool reads(const Sensor& sensor) const override { return sensor.name != "face" && sensor.name != "head"; }

  void visit(nn::Visitor& v) override {
    v("cues", cues_);
    v("lstm", lstm_);
    v("gate", gate_);
    Policy::visit(v);
  }

 private:
  static constexpr float kNoFace = -3e4;  // below the shift of any budget

  /// Unlike EgoAdapt's student, this one has other inputs, so its only gate may close.
  static Tensor<float> above_zero(const Tensor<float>& margins) { return cast<float>(margins > 0); }

  /// [count, 1]. Training draws gates at random, so a margin means "look this often". A plain threshold would
  /// turn that into long blind stretches; this is the same logistic noise, evenly spread and never random.
  static Tensor<float> dither(Index first, Index count) {
    return generate({count, 1}, [&](Index i) {
      const double share =
          (static_cast<double>((first + i) % 89 * 55 % 89) + 0.5) / 89;  // steps of the golden ratio
      return std::log(share / (1 - share));
    });
  }

  Tensor<float> margins(const TensorMap& frames, nn::Cache& cache) const {
    const auto series = [&](const char* name) { return frames.find(name)->second.as<float>(); };
    const Tensor<float> track = tracks_in(inputs_, frames);
    pool::Vector<Tensor<float>> parts{
        cast<float>(track != 0), cast<float>(track != slice(cache.extend_padded(clone(track), 1), 1, 0, -1))};
    if (inputs_.has("geometry")) parts.push_back(slice(series("box"), 2, 0, kTrack));
    if (inputs_.has("audio")) {
      const Tensor<float> sound = series("audio");
      for (const Tensor<float>& x : {sound, slice(sound, 2, 1) - slice(sound, 2, 0, -1)})  // and its highs
        parts.push_back(0.4F * log(mean(flatten(square(x), 2), 2, true) + 1e-8F) + 3);
    }
    if (inputs_.has("text")) parts.push_back(series("text"));
    if (cues_.width() > 0) parts.push_back(cues_(frames));
    return masked_fill(gate_(cache.recur(lstm_, cat(parts, 2))), track == 0, kNoFace);
  }

  Inputs inputs_;
  Cues cues_;
  nn::Lstm lstm_;
  nn::Linear gate_;
};

}  // namespace ego::ttm
