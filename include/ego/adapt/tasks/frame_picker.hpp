#pragma once

#include <bit>
#include <optional>

#include "ego/adapt/policy.hpp"
#include "ego/signal/log_mel.hpp"
#include "ego/train/loop.hpp"

namespace ego::adapt {

/// A policy that leaves all other sensors on, and chooses which frames of the video are encoded. Its margins
/// are [batch, picks, frames]: a score of every frame for each pick.
class FramePicker : public Policy {
 public:
  const Sensor& video() const { return layout().sensors()[layout().first(Gating::frames)]; }
  const Sensor& audio() const { return layout().sensors()[audio_]; }

  /// Open frames [batch, frames] -> all gates.
  Tensor<float> gates_for(const Tensor<float>& frames) const {
    const Range own = layout().of(layout().first(Gating::frames));
    return unsqueeze(pad(frames, 1, own.begin, layout().count() - own.end, {.value = 1}), 1);
  }

  Tensor<float> choose(const Tensor<float>& margins) const override { return best(each_.item(), margins); }
  Tensor<float> choose_at(double budget, const Tensor<float>& margins) const override {
    return best(frames_for(budget), margins);
  }
  Tensor<float> draw(const Tensor<float>& margins, double temperature) const override {
    return gates_for(sum(gumbel_softmax(margins, {.temperature = temperature}), 1));
  }
  void calibrate(const Loader& /*loader*/, std::span<const Item> /*items*/, double budget) override {
    *each_.mutable_data() = frames_for(budget);
  }

  void visit(nn::Visitor& v) override {
    v.buffer("frames", each_);
    Policy::visit(v);
  }

 protected:
  static constexpr Index kBands = 40, kSpectra = 4, kHeard = kBands * kSpectra;  // for each frame

  explicit FramePicker(const GateLayout& layout)
      : Policy(layout), audio_(Schema{layout.sensors()}.first(SensorKind::audio)) {
    const Index hop = std::max<Index>(std::llround(audio().rate / video().rate / kSpectra), 1);
    const auto size = static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(3 * hop / 2 + 1)));
    log_mel_.emplace(LogMelOptions{audio().rate, {size, hop}, kBands});
  }

  /// Sound [n, samples, channels] -> [n, frames, kHeard]. The scale is fixed: batch statistics would differ
  /// between examples and whole recordings.
  Tensor<float> hear(const Tensor<float>& sound, Index frames) const {
    return as_features([&] {
      const Tensor<float> spectra =
          resize(unsqueeze((*log_mel_)(sound.dim(2) == 1 ? squeeze(sound, 2) : mean(sound, 2)), 1),
                 {frames * kSpectra, kBands}, Interpolation::nearest);
      return reshape(spectra, {-1, frames, kHeard}) * 0.25F + 2;
    });
  }
  Tensor<float> hear(const Batch& batch) const {
    return hear(layout().windows(batch, audio_).as<float>(), video().window);
  }

 private:
  /// The budget is the share of the frames that a pick takes, and that is at least one.
  Index frames_for(double budget) const {
    return std::max<Index>(static_cast<Index>(budget * static_cast<double>(video().window) + 1e-9), 1);
  }
  Tensor<float> best(Index frames, const Tensor<float>& margins) const {
    const Tensor<Index> chosen = topk(margins, std::clamp<Index>(frames, 1, margins.dim(2))).indices;
    return gates_for(max(one_hot(chosen, margins.dim(2)), {1, 2}));
  }

  Index audio_;
  std::optional<LogMel> log_mel_;

  Tensor<Index> each_ = ones<Index>({});
};

}  // namespace ego::adapt
