#pragma once

#include <algorithm>
#include <optional>

#include "ego/adapt/parts.hpp"
#include "ego/nn/conv.hpp"
#include "ego/signal/log_mel.hpp"
#include "ego/train/loop.hpp"

namespace ego::adapt {

/// The policy's encoder for any sensor: a thumbnail, then twice convolution, max pooling and ReLU. The
/// thumbnail of video is a few frames at every n-th pixel, and that of sound a few spectra.
class Glance : public Encoder {
 public:
  explicit Glance(const Sensor& sensor, Index width = 32) : sensor_(sensor) {
    if (sensor.kind == SensorKind::audio) {
      const Index size = std::max<Index>(std::min<Index>(sensor.window, 256) / 2 * 2, 2);
      log_mel_.emplace(LogMelOptions{
          sensor.rate, {size, std::max<Index>((sensor.window - size) / (kSteps - 1), 1), false}, 16});
    }
    const Shape shape = thumbnail(blank(sensor)).shape();
    const Size2 kernel(shape[2] > 1 ? 3 : 1, 3), padding(shape[2] > 1 ? 1 : 0, 1);
    const Index own = sensor.kind == SensorKind::video ? width / 2 : width;
    norm_.emplace(shape[1]);
    convs_ = {{shape[1], own / 2, kernel, {.padding = padding}},
              {own / 2, own, kernel, {.padding = padding}}};
  }

  Tensor<float> operator()(const AnyTensor& windows) const override {
    Tensor<float> x = (*norm_)(as_features([&] { return thumbnail(windows); }));
    for (const nn::Conv2d& conv : convs_) {
      x = conv(x, {.act = Activation::relu,
                   .max_pool = {std::min<Index>(x.dim(2), 2), std::min<Index>(x.dim(3), 2)}});
    }
    return transpose(flatten(x, 2));
  }

  void visit(nn::Visitor& v) override {
    v("norm", norm_);
    v("convs", convs_);
  }

 private:
  static constexpr Index kSteps = 16;

  /// [n, channels, height, width]; time runs along the width for sound and series.
  Tensor<float> thumbnail(const AnyTensor& windows) const {
    const auto thinned = [](const auto& x, Index axis, Index most) {
      const Index step = ceil_div(x.dim(axis), most);
      return slice(x, axis, (step - 1) / 2, kEnd, step);
    };
    if (sensor_.kind == SensorKind::video)
      return flatten(cast<float>(thinned(thinned(thinned(windows.as<std::uint8_t>(), 1, 2), 3, 8), 4, 8)), 1,
                     2);
    const Tensor<float> x = transpose(windows.as<float>());
    return unsqueeze(log_mel_ ? flatten(transpose((*log_mel_)(x)), 1, 2) : thinned(x, 2, 2 * kSteps), 2);
  }

  Sensor sensor_;
  std::optional<LogMel> log_mel_;
  std::optional<nn::BatchNorm> norm_;
  std::vector<nn::Conv2d> convs_;
};

}  // namespace ego::adapt
