#pragma once

#include <algorithm>
#include <cmath>

#include "ego/ops/linear.hpp"
#include "ego/signal/stft.hpp"

namespace ego {

struct LogMelOptions {
  double rate = 16000;
  StftOptions stft{};
  Index bands = 40;
  float offset = 1e-6F;  // added before the logarithm, so that silence is finite
};

/// [bands, bins]: librosa's default filters. They are triangles of equal area up to half the rate, on
/// Slaney's scale, which is linear below 1 kHz and logarithmic above.
inline Tensor<float> mel_filters(double rate, Index bins, Index bands) {
  if (!(rate > 0) || bins < 2 || bands < 1)
    fail("mel_filters", "cannot make ", bands, " bands from ", bins, " bins at ", rate, " Hz");
  constexpr double kKnee = 15, kKneeHz = 1000;
  const double growth = std::log(6.4) / 27, top_hz = rate / 2;
  const double top =
      top_hz < kKneeHz ? top_hz * kKnee / kKneeHz : kKnee + std::log(top_hz / kKneeHz) / growth;
  const auto edge = [&](Index i) {
    const double mel = top * static_cast<double>(i) / static_cast<double>(bands + 1);
    return mel < kKnee ? mel * kKneeHz / kKnee : kKneeHz * std::exp(growth * (mel - kKnee));
  };
  return generate({bands, bins}, [&](Index i) {
    const double hz = top_hz * static_cast<double>(i % bins) / static_cast<double>(bins - 1);
    const double low = edge(i / bins), peak = edge(i / bins + 1), high = edge(i / bins + 2);
    return std::max(std::min((hz - low) / (peak - low), (high - hz) / (high - peak)), 0.0) * 2 / (high - low);
  });
}

/// log(mel power + offset), where the power is that of librosa's melspectrogram with pad_mode="reflect".
class LogMel {
 public:
  explicit LogMel(const LogMelOptions& options = {})
      : spectrogram_(options.stft),
        filters_(mel_filters(options.rate, spectrogram_.bins(), options.bands)),
        offset_(full({options.bands}, options.offset)) {}

  Index frames(Index samples) const { return spectrogram_.frames(samples); }

  /// [..., samples] -> [..., frames, bands].
  Tensor<float> operator()(const Tensor<float>& sound) const {
    return linear(spectrogram_(sound), filters_, {offset_, Unary::log});
  }

 private:
  Spectrogram spectrogram_;
  Weight<float> filters_;
  Tensor<float> offset_;
};

}  // namespace ego
