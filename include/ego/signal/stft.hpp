#pragma once

#include <bit>
#include <cmath>
#include <numbers>

#include "ego/kernels/spectrum.hpp"
#include "ego/ops/resample.hpp"

namespace ego {

struct StftOptions {
  Index size = 400, hop = 160;  // in samples; the size is even
  bool centered = true;         // frame i is centred on sample i * hop, and the ends are mirrored
};

/// The power of a short-time Fourier transform under a periodic Hann window. It is not differentiable.
class Spectrogram {
 public:
  explicit Spectrogram(const StftOptions& options = {}) : options_(options) {
    if (options.size < 2 || options.size % 2 != 0 || options.hop < 1) {
      fail("Spectrogram", "the size must be even and the hop positive, not ", options.size, " and ",
           options.hop);
    }
    const auto angle = [&](Index i) {
      return 2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(options.size);
    };
    window_ = generate({options.size}, [&](Index i) { return (1 - std::cos(angle(i))) / 2; });
    roots_ = generate({options.size, 2},
                      [&](Index i) { return i % 2 == 0 ? std::cos(angle(i / 2)) : -std::sin(angle(i / 2)); });
  }

  Index bins() const { return options_.size / 2 + 1; }
  Index frames(Index samples) const {
    return options_.centered         ? samples / options_.hop + 1
           : samples < options_.size ? 0
                                     : (samples - options_.size) / options_.hop + 1;
  }

  /// [..., samples] -> [..., frames, bins].
  Tensor<float> operator()(const Tensor<float>& sound) const {
    const Index size = options_.size, margin = options_.centered ? size / 2 : 0;
    if (sound.rank() == 0 || (margin > 0 && sound.dim(-1) <= margin)) {
      fail<ShapeError>("spectrogram", "the last axis of the sound ", sound.shape(),
                       " must be longer than half a frame of ", size);
    }
    const Tensor<float> x =
        raw::contiguous(margin > 0 ? pad(sound.detach(), -1, margin, margin, {Padding::reflect}) : sound);
    const Index count = frames(sound.dim(-1)), signals = sound.shape().with(-1, 1).numel();
    const Tensor<float> power = empty(sound.shape().with(-1, count) + Dims{bins()});
    const Index per_frame =
        size * static_cast<Index>(std::bit_width(static_cast<std::size_t>(size - 1)));  // n log n
    const OpScope scope("spectrogram", {signals * count * per_frame, x.bytes() + power.bytes()});

    constexpr Index kTogether = 16;  // the kernel gives each frame a lane
    const Index groups = ceil_div(count, kTogether);
    const kernels::Spectrum<float> spectrum{size, window_.data(), roots_.data()};
    parallel_for(signals * groups, per_frame, [&, out = power.mutable_data()](Range tasks) {
      for (Index task = tasks.begin; task < tasks.end; ++task) {
        const Index signal = task / groups, first = task % groups * kTogether;
        kernels::spectra<float>().power(spectrum, std::min(kTogether, count - first),
                                        out + (signal * count + first) * bins(),
                                        {x.data() + signal * x.dim(-1) + first * options_.hop, options_.hop});
      }
    });
    return power;
  }

 private:
  StftOptions options_;
  Tensor<float> window_, roots_;
};

}  // namespace ego
