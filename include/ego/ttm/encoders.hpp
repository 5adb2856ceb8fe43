#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "ego/adapt/parts.hpp"
#include "ego/models/vit.hpp"
#include "ego/ops/pooling.hpp"
#include "ego/ttm/inputs.hpp"
#include "ego/ttm/recipe.hpp"

// The paper's branches (4.2, 4.3). None has batch norm, which would mix later frames into training.
namespace ego::ttm {

/// Two layers with a GELU after each.
class Mlp : public nn::Module {
 public:
  Mlp(Index inputs, Index outputs) : first_(inputs, 2 * outputs), second_(2 * outputs, outputs) {}

  Tensor<float> operator()(const Tensor<float>& x) const {
    return second_(first_(x, {Activation::gelu}), {Activation::gelu});
  }

  void visit(nn::Visitor& v) override {
    v("first", first_);
    v("second", second_);
  }

 private:
  nn::Linear first_, second_;
};

/// A small CNN on the lower half of a face, then a causal convolution on how its features change.
class MouthEncoder : public nn::Module {
 public:
  MouthEncoder(Index colours, const Design& d) : motion_(d.mouth_width, d.mouth_width, 5) {
    Shape image{colours, d.face_side - d.face_side / 2, d.face_side};
    if (d.face_side >= 96) {
      convs_.emplace_back(colours, d.channels, 4, nn::ConvOptions{.stride = 4});
      image = {d.channels, image[1] / 4, image[2] / 4};
    }
    while (convs_.empty() || image[1] * image[2] > 32) {
      const Index filters = d.channels * std::min<Index>(std::ssize(convs_) + 1, 3);
      convs_.emplace_back(image[0], filters, 3, nn::ConvOptions{.stride = 2, .padding = 1});
      image = {filters, ceil_div(image[1], 2), ceil_div(image[2], 2)};
    }
    embed_.emplace(image.numel(), d.mouth_width);
    norm_.emplace(d.mouth_width);
  }

  /// Faces [n, colours, side, side] -> [n, width].
  Tensor<float> shape(const Tensor<float>& faces) const {
    Tensor<float> x = slice(faces, 2, faces.dim(2) / 2);
    for (const nn::Conv2d& conv : convs_) x = conv(x, {.act = Activation::relu});
    return (*norm_)((*embed_)(flatten(permute(x, {0, 2, 3, 1}), 1)));
  }

  /// Those as [batch, frames, width]. The change is zero unless this frame and the one before are both
  /// `open`, and of one `track`; these two are [batch, frames, 1].
  Tensor<float> motion(const Tensor<float>& shapes, const Tensor<float>& open, const Tensor<float>& track,
                       nn::Cache& cache) const {
    const Tensor<float> before = slice(cache.extend_padded(cat({open, track, shapes}, 2), 1), 1, 0, -1);
    const Tensor<float> same = open * narrow(before, 2, 0, 1) * cast<float>(track == narrow(before, 2, 1, 1));
    return motion_((shapes - slice(before, 2, 2)) * same, cache, Activation::relu);
  }

  void visit(nn::Visitor& v) override {
    v("convs", convs_);
    v("embed", embed_);
    v("norm", norm_);
    v("motion", motion_);
  }

 private:
  std::vector<nn::Conv2d> convs_;
  std::optional<nn::Linear> embed_;
  std::optional<nn::LayerNorm> norm_;
  nn::CausalConv motion_;
};

/// The branches that look at the face: the ViT, the mouth, and the head features' MLP.
class FaceEncoder : public nn::Module {
 public:
  FaceEncoder(const Inputs& inputs, const Design& d) : side_(d.face_side) {
    const Index colours = inputs.find("face") != nullptr ? inputs.find("face")->shape[0] : 0;
    if (inputs.has("vit"))
      vit_.emplace(models::VitConfig{side_, d.patch, d.vit_width, d.vit_layers, d.heads, 0, colours});
    if (inputs.has("head")) head_.emplace(inputs.find("head")->shape[0], d.head_width);
    if (inputs.has("mouth")) mouth_.emplace(colours, d);
    still_ = (vit_ ? d.vit_width : 0) + (head_ ? d.head_width : 0);
    width_ = still_ + (mouth_ ? d.mouth_width : 0);
  }

  Index width() const { return width_; }

  /// [batch, frames, width]. Only the frames that are `open` are encoded; see MouthEncoder::motion().
  Tensor<float> operator()(const TensorMap& frames, const Tensor<float>& open, const Tensor<float>& track,
                           nn::Cache& cache) const {
    const auto encode = [&](const adapt::Rows& rows) {
      const auto own = [&](const char* name) {
        const AnyTensor& x = frames.find(name)->second;
        return rows(reshape(x, x.shape().without(0).with(0, open.numel())));
      };
      const Tensor<float> faces =
          vit_ || mouth_ ? as_features([&] { return pixels(own("face")); }) : Tensor<float>();
      pool::Vector<Tensor<float>> parts;
      if (vit_) parts.push_back((*vit_)(faces));
      if (head_) parts.push_back((*head_)(own("head").as<float>()));
      if (mouth_) parts.push_back(mouth_->shape(faces));
      return cat(parts, 1);
    };
    const Tensor<float> y =
        reshape(adapt::where_open(flatten(open), {width_}, *this, encode), open.shape().with(2, width_));
    return mouth_ ? cat({slice(y, 2, 0, still_), mouth_->motion(slice(y, 2, still_), open, track, cache)}, 2)
                  : y;
  }

  void visit(nn::Visitor& v) override {
    v("vit", vit_);
    v("head", head_);
    v("mouth", mouth_);
  }

 private:
  /// Bytes, at about unit scale and the model's size. Floats are taken to be at that scale already.
  Tensor<float> pixels(const AnyTensor& crops) const {
    Tensor<float> x = crops.dtype() == DType::f32 ? crops.as<float>() : empty(crops.shape());
    if (crops.dtype() != DType::f32)
      for_each_value(
          "pixels", [](std::uint8_t level) { return static_cast<float>(level - 128) / 64; }, x,
          crops.as<std::uint8_t>());
    return std::min(x.dim(2), x.dim(3)) > side_ ? adaptive_avg_pool2d(x, side_) : resize(x, {side_, side_});
  }

  Index side_, still_, width_;
  std::optional<models::Vit> vit_;
  std::optional<Mlp> head_;
  std::optional<MouthEncoder> mouth_;
};

/// A CNN on the waveform that ends with a frame, and the logarithm of each filter's mean response.
class SoundEncoder : public nn::Module {
 public:
  SoundEncoder(Index microphones, const Design& d)
      : convs_{{microphones, d.channels, 16, {.stride = 8, .padding = 4, .bias = false}},
               {d.channels, 2 * d.channels, 4, {.stride = 4, .padding = 1, .bias = false}},
               {2 * d.channels, 4 * d.channels, 3, {.stride = 2, .padding = 1, .bias = false}}},
        embed_(4 * d.channels, d.width) {}

  /// [batch, frames, samples, microphones] -> [batch, frames, width]. The gain is fixed.
  Tensor<float> operator()(const Tensor<float>& sound) const {
    Tensor<float> x = transpose(flatten(sound, 0, 1));
    for (const nn::Conv1d& conv : convs_) x = conv(x, {.act = Activation::relu});
    return reshape(embed_(log(mean(x, 2) * 1000 + 0.1F)), {sound.dim(0), sound.dim(1), -1});
  }

  void visit(nn::Visitor& v) override {
    v("convs", convs_);
    v("embed", embed_);
  }

 private:
  std::vector<nn::Conv1d> convs_;
  nn::Linear embed_;
};

/// A set's other series side by side, in deviations from their means in training, so that any units do.
class Cues : public nn::Module {
 public:
  explicit Cues(const Inputs& inputs) {
    Index values = 0;
    for (const Sensor& sensor : inputs.sensors()) {
      if (Inputs::is_cue(sensor)) names_.push_back(sensor.name), values += sensor.shape[0];
    }
    mean_ = zeros({values}), scale_ = ones({values});
  }

  Index width() const { return mean_.numel(); }

  /// [batch, frames, width].
  Tensor<float> operator()(const TensorMap& frames) const {
    return as_features([&] { return clamp((joined(frames) - mean_) * scale_, -8, 8); });
  }

  /// Takes the means and deviations from a sample of frames.
  void fit(const TensorMap& frames) const {
    if (names_.empty()) return;
    const Tensor<float> x = flatten(joined(frames), 0, 1), spread = deviation(x, 0, false, 0);
    assign(mean_, mean(x, 0));
    assign(scale_, 1 / masked_fill(spread, spread <= 1e-6F * abs(mean_), 1));
  }

  void visit(nn::Visitor& v) override {
    if (names_.empty()) return;
    v.buffer("mean", mean_);
    v.buffer("scale", scale_);
  }

 private:
  Tensor<float> joined(const TensorMap& frames) const {
    pool::Vector<Tensor<float>> parts;
    for (const std::string& name : names_) parts.push_back(frames.at(name).as<float>());
    return cat(parts, 2);
  }

  std::vector<std::string> names_;
  Tensor<float> mean_, scale_;
};

}  // namespace ego::ttm
