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

/// A short-time Fourier transform under a periodic Hann window. It is not differentiable.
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

  /// Its power: [..., samples] -> [..., frames, bins].
  Tensor<float> operator()(const Tensor<float>& sound) const { return transform(sound, false); }

  /// Its real and imaginary parts: [..., samples] -> [..., frames, 2, bins].
  Tensor<float> complex(const Tensor<float>& sound) const { return transform(sound, true); }

 private:
  Tensor<float> transform(const Tensor<float>& sound, bool complex) const {
    const Index size = options_.size, margin = options_.centered ? size / 2 : 0;
    if (sound.rank() == 0 || (margin > 0 && sound.dim(-1) <= margin)) {
      fail<ShapeError>("spectrogram", "the last axis of the sound ", sound.shape(),
                       " must be longer than half a frame of ", size);
    }
    const Tensor<float> x =
        raw::contiguous(margin > 0 ? pad(sound.detach(), -1, margin, margin, {Padding::reflect}) : sound);
    const Index count = frames(sound.dim(-1)), signals = sound.shape().with(-1, 1).numel();
    const Tensor<float> y = empty(sound.shape().with(-1, count) + (complex ? Dims{2, bins()} : Dims{bins()}));
    const Index per_frame =
        size * static_cast<Index>(std::bit_width(static_cast<std::size_t>(size - 1)));  // n log n
    const OpScope scope("spectrogram", {signals * count * per_frame, x.bytes() + y.bytes()});

    constexpr Index kTogether = 16;  // the kernel gives each frame a lane
    const Index groups = ceil_div(count, kTogether);
    const kernels::Spectrum<float> spectrum{size, window_.data(), roots_.data(), complex};
    parallel_for(signals * groups, per_frame, [&, out = y.mutable_data()](Range tasks) {
      for (Index task = tasks.begin; task < tasks.end; ++task) {
        const Index signal = task / groups, first = task % groups * kTogether;
        kernels::spectra<float>().transform(
            spectrum, std::min(kTogether, count - first), out + (signal * count + first) * spectrum.outputs(),
            {x.data() + signal * x.dim(-1) + first * options_.hop, options_.hop});
      }
    });
    return y;
  }

  StftOptions options_;
  Tensor<float> window_, roots_;
};

/// Two complex spectrograms [batch, frames, 2, bins] -> [batch, 2, bins]: a times the conjugate of b, summed
/// over the frames. Its phase is the delay between two microphones. It is not differentiable.
inline Tensor<float> cross_spectrum(const Tensor<float>& a, const Tensor<float>& b) {
  if (a.rank() != 4 || a.dim(2) != 2 || a.shape() != b.shape())
    fail<ShapeError>("cross_spectrum", a.shape(), " and ", b.shape(),
                     " must be [batch, frames, 2, bins] alike");
  const Tensor<float> p = raw::contiguous(a), q = raw::contiguous(b), y = empty(a.shape().without(1));
  const OpScope scope("cross_spectrum", {2 * a.numel(), 2 * a.bytes() + y.bytes()});
  const Index frames = a.dim(1), bins = a.dim(3), size = 2 * frames * bins;
  parallel_for(a.dim(0), size, [&, out = y.mutable_data()](Range some) {
    for (Index i = some.begin; i < some.end; ++i)
      kernels::spectra<float>().cross(frames, bins, out + 2 * i * bins, p.data() + i * size,
                                      q.data() + i * size);
  });
  return y;
}

}  // namespace ego
