#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "ego/data/set.hpp"

namespace ego {

/// One audio sensor of a split's recordings, heard clean or under the sum of six others.
class Babble {
 public:
  static constexpr Index kVoices = 6;

  /// Reads all the sound once, for its power, if `noisy`.
  Babble(const std::vector<Recording>& recordings, const Sensor& sensor, bool noisy)
      : channels_(sensor.shape[0]), powers_(recordings.size()) {
    for (const Recording& recording : recordings)
      sounds_.push_back(recording.tensors.at(sensor.name).as<std::int16_t>());
    parallel_for(noisy ? std::ssize(sounds_) : 0, sounds_[0].numel(), [&](Range some) {
      for (Index i = some.begin; i < some.end; ++i) {
        Index squares = 0;
        for (const Index sample : std::span(sounds_[i].data(), sounds_[i].numel()))
          squares += sample * sample;
        powers_[i] = static_cast<double>(squares) / static_cast<double>(sounds_[i].numel());
      }
    });
  }

  /// out [window, channels] = a recording from sample `first` on, with full scale at 1 and silence outside
  /// it. The other voices come from the same moment of their recordings, which repeat if they are shorter.
  /// The ratio is that of whole recordings' powers, so a quiet word is harder than a loud one.
  void mix(std::span<float> out, Index recording, Index first, const Condition& condition, Rng rng) const {
    std::ranges::fill(out, 0.F);
    if (condition.snr_db) add_babble(out, recording, first, *condition.snr_db, rng);
    add(out, recording, first, 1);
  }

 private:
  void add_babble(std::span<float> out, Index recording, Index first, double snr_db, Rng rng) const {
    const Index window = std::ssize(out) / channels_;
    pool::Vector<Index> voices;
    double power = 0;
    while (std::ssize(voices) < std::min(kVoices, std::ssize(sounds_) - 1)) {
      const Index other = rng.below(std::ssize(sounds_));
      if (other == recording || std::ranges::contains(voices, other)) continue;
      voices.push_back(other);
      power += powers_[other];
    }
    if (power == 0) return;
    const double gain = std::sqrt(powers_[recording] / power / std::pow(10, snr_db / 10));
    for (const Index voice : voices) {
      const Index length = sounds_[voice].dim(0);
      for (Index at = first % length; at + window > 0; at -= length) add(out, voice, at, gain);
    }
    if (channels_ == 1) return;
    // Each microphone gets another moment of it, so that the babble comes from no direction.
    const pool::Vector<float> aligned(out.begin(), out.end());
    for (Index channel = 1; channel < channels_; ++channel) {
      for (Index i = 0, from = channel * window / channels_; i < window;
           ++i, from = from + 1 < window ? from + 1 : 0)
        out[i * channels_ + channel] = aligned[from * channels_ + channel];
    }
  }

  void add(std::span<float> out, Index recording, Index first, double gain) const {
    const Index begin = std::max<Index>(first, 0),
                end = std::min(first + std::ssize(out) / channels_, sounds_[recording].dim(0));
    if (begin >= end) return;
    const std::int16_t* from = sounds_[recording].data() + begin * channels_;
    float* to = out.data() + (begin - first) * channels_;
    const auto scale = static_cast<float>(gain / 32768);
    Index left = (end - begin) * channels_;
    for (; left >= 16; left -= 16, from += 16, to += 16) {  // a constant count, which compilers vectorise
      for (Index i = 0; i < 16; ++i) to[i] += scale * static_cast<float>(from[i]);
    }
    for (Index i = 0; i < left; ++i) to[i] += scale * static_cast<float>(from[i]);
  }

  Index channels_;
  std::vector<Tensor<std::int16_t>> sounds_;
  std::vector<double> powers_;
};

}  // namespace ego
