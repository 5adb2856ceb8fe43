#pragma once

#include <vector>

#include "ego/adapt/encoders.hpp"
#include "ego/nn/transformer.hpp"

namespace ego::adapt {

/// Scales each sensor's tokens by a learned weight, gives them positions, and mixes them all by attention.
class TokenMixer : public nn::Module {
 public:
  TokenMixer(const std::vector<Shape>& tokens, const NetworkSize& size)
      : weights_(nn::parameter(ones({std::ssize(tokens)}))) {
    Index count = 0;
    for (const Shape& shape : tokens) count += shape[0];
    positions_ = nn::normal_parameter({count, size.width}, 0.2);
    for (Index i = 0; i < size.layers; ++i)
      layers_.emplace_back(size.width, size.heads,
                           nn::TransformerOptions{2 * size.width, size.dropout, Activation::relu, true});
  }

  Index count() const { return positions_.dim(0); }

  /// -> [batch, count, width], in the sensors' order.
  Tensor<float> operator()(std::span<const Tensor<float>> tokens) const {
    pool::Vector<Tensor<float>> scaled;
    for (const Tensor<float>& own : tokens) scaled.push_back(own * select(weights_, 0, std::ssize(scaled)));
    Tensor<float> x = cat(scaled, 1) + positions_;
    for (const nn::TransformerEncoderLayer& layer : layers_) x = layer(x);
    return x;
  }

  void visit(nn::Visitor& v) override {
    v("weights", weights_);
    v("positions", positions_);
    v("layers", layers_);
  }

 private:
  Tensor<float> weights_, positions_;
  std::vector<nn::TransformerEncoderLayer> layers_;
};

/// A head for any task: the mean of the mixed tokens goes through one wide layer.
class AttentionFusion : public Head {
 public:
  AttentionFusion(const std::vector<Shape>& tokens, Index outputs, const NetworkSize& size)
      : mixer_(tokens, size),
        norm_(size.width),
        dropout_(size.dropout),
        feature_(size.width, size.features),
        output_(size.features, outputs) {}

  Output operator()(std::span<const Tensor<float>> tokens) const override { return pooled(mixer_(tokens)); }

  void visit(nn::Visitor& v) override {
    v("", mixer_);
    v("norm", norm_);
    v("dropout", dropout_);
    v("feature", feature_);
    v("output", output_);
  }

 protected:
  const TokenMixer& mixer() const { return mixer_; }

  Output pooled(const Tensor<float>& mixed) const {
    const Tensor<float> features = feature_(norm_(mean(mixed, 1)), {Activation::relu});
    return {output_(dropout_(features)), features};
  }

 private:
  TokenMixer mixer_;
  nn::LayerNorm norm_;
  nn::Dropout dropout_;
  nn::Linear feature_, output_;
};

}  // namespace ego::adapt
