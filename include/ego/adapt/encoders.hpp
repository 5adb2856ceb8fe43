#pragma once

#include <memory>
#include <vector>

#include "ego/adapt/parts.hpp"
#include "ego/nn/conv.hpp"
#include "ego/nn/dropout.hpp"
#include "ego/signal/log_mel.hpp"
#include "ego/train/loop.hpp"

// Teachers' and students' encoders for each kind of sensor: small convolutions, then a few over time.
namespace ego::adapt {

struct NetworkSize {
  Index channels = 16;  // of the first convolution; the next have twice and three times as many
  Index width = 64;     // of a token
  Index blocks = 2;     // convolutions over time in each encoder
  Index layers = 1;     // of attention across sensors
  Index heads = 4;
  Index features = 256;  // of the wide layer before the output
  double dropout = 0.1;

  void declare(Settings& s, const std::string& role) {
    s.add(role + ".channels", channels, 1, 512, "of each encoder's first convolution");
    s.add(role + ".width", width, 8, 2048, "of a token; a multiple of the heads");
    s.add(role + ".blocks", blocks, 0, 16, "convolutions over time in each encoder");
    s.add(role + ".layers", layers, 0, 16, "of attention across sensors");
    s.add(role + ".heads", heads, 1, 64, "of that attention");
    s.add(role + ".features", features, 8, 8192, "width of the last hidden layer");
    s.add(role + ".dropout", dropout, 0, 0.9, "on tokens and features");
  }
};

/// Convolution, batch norm and ReLU, in one call.
template <Index Axes>
class ConvUnit : public nn::Module {
 public:
  ConvUnit(Index channels, Index filters, Size2 kernel, nn::ConvOptions options)
      : conv_(channels, filters, kernel, without_bias(options)), norm_(filters) {}

  Tensor<float> operator()(const Tensor<float>& x, const Tensor<float>& add = {}) const {
    return conv_(x, {&norm_, Activation::relu, add});
  }

  void visit(nn::Visitor& v) override {
    v("conv", conv_);
    v("norm", norm_);
  }

 private:
  static nn::ConvOptions without_bias(nn::ConvOptions options) {
    options.bias = false;
    return options;
  }

  nn::Conv<Axes> conv_;
  nn::BatchNorm norm_;
};

/// What the encoders share: 3 x 3 convolutions that shrink an image, and tokens made of what is left.
class ConvEncoder : public Encoder {
 public:
  void visit(nn::Visitor& v) override {
    v("convs", convs_);
    v("embed", embed_);
    v("blocks", blocks_);
    v("dropout", dropout_);
  }

 protected:
  /// `image`: [channels, height, width].
  ConvEncoder(const NetworkSize& size, const Shape& image)
      : image_(image), size_(size), dropout_(size.dropout) {}

  /// The image after the convolutions so far.
  const Shape& image() const { return image_; }
  Index depth() const { return std::ssize(convs_); }

  void add_conv(Size2 stride) {
    const Index filters = size_.channels * std::min<Index>(depth() + 1, 3);
    convs_.emplace_back(image_[0], filters, Size2(3, image_[2] > 1 ? 3 : 1),
                        nn::ConvOptions{.stride = stride, .padding = {1, image_[2] > 1 ? 1 : 0}});
    image_ = {filters, ceil_div(image_[1], stride.height), ceil_div(image_[2], stride.width)};
  }

  /// Ends the construction, given how many values make one token.
  void add_tokens(Index values) {
    embed_.emplace(values, size_.width, 1, nn::ConvOptions{});
    for (Index i = 0; i < size_.blocks; ++i)
      blocks_.emplace_back(size_.width, size_.width, 3,
                           nn::ConvOptions{.padding = i % 2 + 1, .dilation = i % 2 + 1});
  }

  /// Images [m, channels, height, width], which together hold `n` examples in time order -> their tokens.
  Tensor<float> encode(Tensor<float> x, Index n) const {
    for (const ConvUnit<2>& conv : convs_) x = conv(x);
    x = (*embed_)(transpose(dropout_(reshape(permute(x, {0, 2, 3, 1}), {n, tokens(), -1}))));
    for (const ConvUnit<1>& block : blocks_) x = block(x, x);
    return transpose(x);
  }

  virtual Index tokens() const { return image_[1]; }

 private:
  Shape image_;
  NetworkSize size_;
  std::vector<ConvUnit<2>> convs_;
  std::optional<ConvUnit<1>> embed_;
  std::vector<ConvUnit<1>> blocks_;
  nn::Dropout dropout_;
};

/// [n, frames, channels, height, width] -> the same with twice the channels: each picture, and its change
/// since the frame before, at about unit scale. They lie inside `margin` pixels of zeros, which spares a
/// convolution its own padded copy.
inline Tensor<float> video_planes(const Tensor<std::uint8_t>& clips, Index margin = 0) {
  return as_features([&] {
    const Index channels = clips.dim(2);
    Tensor<float> all = empty(
        {clips.dim(0), clips.dim(1), 2 * channels, clips.dim(3) + 2 * margin, clips.dim(4) + 2 * margin});
    for (const Index axis : {3, 4}) {
      raw::fill(narrow(all, axis, 0, margin), 0);
      raw::fill(narrow(all, axis, all.dim(axis) - margin, margin), 0);
    }
    const Tensor<float> both = narrow(narrow(all, 3, margin, clips.dim(3)), 4, margin, clips.dim(4));
    const Tensor<float> change = narrow(both, 2, channels, channels);
    const OpScope scope("video_planes", {.bytes = clips.bytes() + both.bytes()});
    const auto level = [](std::uint8_t now) { return static_cast<float>(now - 128) / 64; };
    const auto step = [](std::uint8_t now, std::uint8_t before) {
      return static_cast<float>(now - before) / 8;
    };
    for_each_value("video_planes", level, narrow(both, 2, 0, channels), clips);
    for_each_value("video_planes", step, slice(change, 1, 1), slice(clips, 1, 1), slice(clips, 1, 0, -1));
    raw::fill(narrow(change, 1, 0, 1), 0);
    return all;
  });
}

/// A token for each frame, from its picture and its change since the frame before.
class VideoEncoder : public ConvEncoder {
 public:
  VideoEncoder(const Sensor& sensor, const NetworkSize& size)
      : ConvEncoder(size, sensor.shape.with(0, 2 * sensor.shape[0])), frames_(sensor.window) {
    while (depth() == 0 || image()[1] * image()[2] > 24) add_conv(2);
    add_tokens(image().numel());
  }

  Tensor<float> operator()(const AnyTensor& windows) const override {
    return encode(flatten(video_planes(windows.as<std::uint8_t>()), 0, 1), windows.dim(0));
  }

 private:
  Index tokens() const override { return frames_; }

  Index frames_;
};

/// A token for every 40 ms or more, from 40 log-mel bands of each channel.
class AudioEncoder : public ConvEncoder {
 public:
  AudioEncoder(const Sensor& sensor, const NetworkSize& size)
      : AudioEncoder(sensor, size, features(sensor)) {}

  Tensor<float> operator()(const AnyTensor& windows) const override {
    return encode(as_features([&] { return log_mel_(transpose(windows.as<float>())) * 0.25F + 2; }),
                  windows.dim(0));
  }

 private:
  AudioEncoder(const Sensor& sensor, const NetworkSize& size, const LogMel& log_mel)
      : ConvEncoder(size, {sensor.shape[0], log_mel.frames(sensor.window), 40}), log_mel_(log_mel) {
    add_conv({1, 2});
    while (depth() < 3 || image()[1] > 32) add_conv(2);
    add_tokens(image()[0] * image()[2]);
  }

  /// Frames of 25 ms, every 10 ms.
  static LogMel features(const Sensor& sensor) {
    const Index hop = std::max<Index>(std::llround(sensor.rate / 100), 1), size = round_up(hop * 5 / 2, 2);
    if (sensor.window < size)
      fail("AudioEncoder", "sensor '", sensor.name, "' needs a window of at least 25 ms, not ", sensor.window,
           " samples");
    return LogMel({sensor.rate, {size, hop, false}});
  }

  LogMel log_mel_;
};

/// For motion and other slow signals, in any units.
class SeriesEncoder : public ConvEncoder {
 public:
  SeriesEncoder(const Sensor& sensor, const NetworkSize& size)
      : ConvEncoder(size, {sensor.shape[0], sensor.window, 1}), norm_(sensor.shape[0]) {
    add_conv(1);
    while (image()[1] > 16) add_conv({2, 1});
    add_tokens(image()[0]);
  }

  Tensor<float> operator()(const AnyTensor& windows) const override {
    return encode(unsqueeze(norm_(transpose(windows.as<float>())), -1), windows.dim(0));
  }

  void visit(nn::Visitor& v) override {
    v("norm", norm_);
    ConvEncoder::visit(v);
  }

 private:
  nn::BatchNorm norm_;
};

/// One token for a short series, from all its values and their changes: a linear map plus an MLP.
class HistoryEncoder : public Encoder {
 public:
  HistoryEncoder(const Sensor& sensor, Index hidden, Index width)
      : norm_(2 * sensor.shape[0]),
        first_(2 * sensor.window * sensor.shape[0], width + hidden),
        second_(hidden, width),
        width_(width) {}

  Tensor<float> operator()(const AnyTensor& windows) const override {
    const Tensor<float> both = as_features([&] {
      const Tensor<float> x = windows.as<float>();
      return cat({x, x - slice(pad(x, 1, 1, 0, {Padding::replicate}), 1, 0, -1)}, 2);
    });
    // Saccades and jerks lie many deviations out, so the values are squashed.
    const Tensor<float> y = first_(reshape(tanh(norm_(flatten(both, 0, 1)) / 3) * 3, {both.dim(0), 1, -1}));
    return second_(relu(slice(y, 2, width_)), {.add = narrow(y, 2, 0, width_)});
  }

  void visit(nn::Visitor& v) override {
    v("norm", norm_);
    v("first", first_);
    v("second", second_);
  }

 private:
  nn::BatchNorm norm_;
  nn::Linear first_, second_;
  Index width_;
};

inline std::shared_ptr<Encoder> make_encoder(const Sensor& sensor, const NetworkSize& size) {
  if (sensor.kind == SensorKind::video) return std::make_shared<VideoEncoder>(sensor, size);
  if (sensor.kind == SensorKind::audio) return std::make_shared<AudioEncoder>(sensor, size);
  return std::make_shared<SeriesEncoder>(sensor, size);
}

}  // namespace ego::adapt
