#pragma once

#include <vector>

#include "ego/adapt/fusion.hpp"
#include "ego/adapt/tasks/scores.hpp"
#include "ego/signal/shrink.hpp"

namespace ego::adapt {

/// A token for each cell of a coarse grid over the picture. A window's frames are its channels.
class GridEncoder : public Encoder {
 public:
  /// Pictures first shrink by `factor`; `sensor` has their size after that.
  GridEncoder(const Sensor& sensor, const NetworkSize& size, Index factor = 1) : factor_(factor) {
    Index channels = 2 * sensor.window * sensor.shape[0];
    for (Index i = 0; i < halvings(sensor); ++i) {
      const Index filters = size.channels * std::min<Index>(i + 1, 3);
      convs_.emplace_back(std::exchange(channels, filters), filters, 3,
                          nn::ConvOptions{.stride = 2, .padding = i == 0 ? 0 : 1});
    }
    for (Index i = 0; i < size.blocks; ++i)
      blocks_.emplace_back(channels, channels, 3, nn::ConvOptions{.padding = 1});
    embed_.emplace(channels, size.width);
  }

  /// [rows, columns].
  static Shape grid(const Sensor& sensor) { return halved(sensor, halvings(sensor)); }

  Tensor<float> operator()(const AnyTensor& windows) const override {
    Tensor<float> x = flatten(video_planes(shrink(windows.as<std::uint8_t>(), factor_), 1), 1, 2);
    for (const ConvUnit<2>& conv : convs_) x = conv(x);
    for (const ConvUnit<2>& block : blocks_) x = block(x, x);
    return (*embed_)(transpose(flatten(x, 2)));
  }

  void visit(nn::Visitor& v) override {
    v("convs", convs_);
    v("blocks", blocks_);
    v("embed", embed_);
  }

 private:
  static Shape halved(const Sensor& sensor, Index times) {
    return {ceil_div(sensor.shape[1], Index{1} << times), ceil_div(sensor.shape[2], Index{1} << times)};
  }
  static Index halvings(const Sensor& sensor) {
    Index times = 1;
    while (halved(sensor, times).numel() > 64) ++times;
    return times;
  }

  Index factor_;
  std::vector<ConvUnit<2>> convs_, blocks_;
  std::optional<nn::Linear> embed_;
};

/// A microphone array, with a gate for each microphone. Direction lies in the phase between two of them, so
/// it reads the real and imaginary parts of each pair's coherence, and each one's own power. The first layer
/// is a sum of their shares, and a share is computed only while its microphones are on.
class ArrayEncoder : public Encoder {
 public:
  ArrayEncoder(const Sensor& sensor, const NetworkSize& size)
      : stft_({frame_size(sensor), frame_size(sensor), false}),
        microphones_(sensor.shape[0]),
        frames_(stft_.frames(sensor.window)),
        bins_(std::min(stft_.bins(), kMostBins)),
        width_(size.width),
        norm_(size.width),
        hidden_(size.width, size.features / 2),
        tokens_(size.features / 2, kTokens * size.width) {
    if (frames_ == 0 || microphones_ > 16)
      fail("ArrayEncoder", "sensor '", sensor.name,
           "' needs a window of at least 16 ms and at most 16 channels");
    for (Index a = 0; a < microphones_; ++a) {
      for (Index b = 0; b <= a; ++b) shares_.emplace_back((a == b ? 1 : 2) * bins_, width_, a == b);
    }
  }

  Tensor<float> operator()(const AnyTensor& windows) const override {
    return partly(windows, ones({windows.dim(0), microphones_}));
  }

  Tensor<float> partly(const AnyTensor& windows, const Tensor<float>& gates) const override {
    pool::Vector<Tensor<float>> spectra, scales;
    Tensor<float> x = zeros({}), none = ones({});
    auto share = shares_.begin();
    for (Index a = 0; a < microphones_; ++a) {
      const Tensor<float> gate = select(gates, 1, a);
      spectra.push_back(
          spectrum(select(windows.as<float>(), 2, a), needs_grad(gate) ? ones(gate.shape()) : gate));
      Tensor<float> power = where_open(needs_grad(gate) ? ones(gate.shape()) : gate, {bins_}, *this,
                                       [&](const Rows& rows) {
                                         return as_features([&] {
                                           const Tensor<float> own = rows(spectra[a]);
                                           return select(cross_spectrum(own, own), 1, 0);
                                         });
                                       }) +
                            1e-9F;
      scales.push_back(unsqueeze(rsqrt(power), 1));
      for (Index b = 0; b <= a; ++b, ++share) {
        x = x +
            where_open(a == b ? gate : gate * select(gates, 1, b), {width_}, *this, [&](const Rows& rows) {
              return (*share)(as_features([&] {
                return a == b ? log(rows(power)) * 0.05F
                              : flatten(cross_spectrum(rows(spectra[a]), rows(spectra[b])) *
                                            rows(scales[a] * scales[b]),
                                        1);
              }));
            });
      }
      none = none * (1 - gate);
    }
    return where_open(1 - none, {kTokens, width_}, *this, [&](const Rows& rows) {
      return reshape(tokens_(hidden_(norm_(rows(x)), {Activation::relu})), {-1, kTokens, width_});
    });
  }

  void visit(nn::Visitor& v) override {
    v("shares", shares_);
    v("norm", norm_);
    v("hidden", hidden_);
    v("tokens", tokens_);
  }

 private:
  static constexpr Index kTokens = 2, kMostBins = 65;  // up to 4 kHz

  /// 16 ms.
  static Index frame_size(const Sensor& sensor) {
    return 2 * std::max<Index>(std::llround(sensor.rate * 0.008), 1);
  }

  /// [n, samples] -> [n, frames, 2, bins].
  Tensor<float> spectrum(const Tensor<float>& sound, const Tensor<float>& gate) const {
    return as_features([&] {
      return where_open(gate, {frames_, 2, bins_}, *this, [&](const Rows& rows) {
        return contiguous(narrow(stft_.complex(rows(sound)), 3, 0, bins_));
      });
    });
  }

  Spectrogram stft_;
  Index microphones_, frames_, bins_, width_;
  std::vector<nn::Linear> shares_;  // for each microphone: with each earlier one, and then alone
  nn::LayerNorm norm_;
  nn::Linear hidden_, tokens_;
};

/// Logits [batch, rows, columns] over the picture: a low-rank map from all tokens, plus a patch from each
/// token of the first camera's last segment.
class HeatMapHead : public AttentionFusion {
 public:
  HeatMapHead(const Schema& schema, const std::vector<Shape>& tokens, const NetworkSize& size)
      : AttentionFusion(tokens, size.width / 2, size), map_(size.width / 2, kMapRows * kMapCols) {
    assign(map_.bias.detach(), -3);  // most cells hold no speaker
    const Index camera = schema.first(SensorKind::video);
    if (camera < 0) return;
    grid_ = GridEncoder::grid(schema.sensors[camera]);
    for (Index i = 0; i <= camera; ++i) grid_end_ += tokens[i][0];
    patches_.emplace(size.width, kPatch * kPatch);
  }

  Output operator()(std::span<const Tensor<float>> tokens) const override {
    const Tensor<float> mixed = mixer()(tokens);
    const Output pooled_output = pooled(mixed);
    const Tensor<float> map = reshape(map_(pooled_output.logits), {-1, kMapRows, kMapCols});
    if (!patches_) return {map, pooled_output.features};
    const Tensor<float> patches = reshape((*patches_)(slice(mixed, 1, grid_end_ - grid_.numel(), grid_end_)),
                                          {-1, grid_[0], grid_[1], kPatch, kPatch});
    const Tensor<float> picture =
        reshape(transpose(patches, 2, 3), {-1, 1, grid_[0] * kPatch, grid_[1] * kPatch});
    return {map + squeeze(resize(picture, {kMapRows, kMapCols}), 1), pooled_output.features};
  }

  void visit(nn::Visitor& v) override {
    AttentionFusion::visit(v);
    v("map", map_);
    v("patches", patches_);
  }

 private:
  static constexpr Index kPatch = 4;

  nn::Linear map_;
  std::optional<nn::Linear> patches_;
  Shape grid_;
  Index grid_end_ = 0;  // among all tokens
};

}  // namespace ego::adapt
