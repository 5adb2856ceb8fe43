#pragma once

#include <algorithm>
#include <array>

#include "ego/base/index.hpp"

namespace ego::front {

/// Whether someone may be speaking: the sound, at 16 kHz, is well above the quietest moment of the last
/// second. Silence and steady noise are not.
class VoiceActivity {
 public:
  void add(float sample) {
    const float change = sample - 0.9F * last_;  // less of the rumble
    last_ = sample, energy_ += change * change;
    if (++samples_ % kFrame != 0) return;
    if (samples_ == kFrame) recent_.fill(energy_);
    recent_[samples_ / kFrame % recent_.size()] = energy_;
    const float factor =
        voiced_until_ > 0 && samples_ - voiced_until_ < 50 * kFrame ? 2.2F : 4;  // less, to go on
    run_ = energy_ > std::max(factor * std::ranges::min(recent_), kFrame * 1e-7F) ? run_ + 1 : 0;
    if (run_ >= 4) voiced_until_ = samples_;  // a click is shorter
    energy_ = 0;
  }

  Index samples() const { return samples_; }
  /// The sample at which it last heard a voice; 0 if it never has.
  Index voiced_until() const { return voiced_until_; }

 private:
  static constexpr Index kFrame = 320;

  std::array<float, 50> recent_{};
  float last_ = 0, energy_ = 0;
  Index samples_ = 0, voiced_until_ = 0, run_ = 0;
};

}  // namespace ego::front
