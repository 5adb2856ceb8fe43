#pragma once

#include <vector>

#include "ego/adapt/encoders.hpp"
#include "ego/nn/transformer.hpp"

namespace ego::adapt {

/// The student's and the teacher's head. Each sensor's tokens are scaled by a learned weight and given
/// positions; attention mixes them all; and their mean goes through one wide layer.
class AttentionFusion : public Head {
 public:
  AttentionFusion(const std::vector<Shape>& tokens, Index outputs, const NetworkSize& size)
      : weights_(nn::parameter(ones({std::ssize(tokens)}))),
        norm_(size.width),
        dropout_(size.dropout),
        feature_(size.width, 4 * size.width),
        output_(4 * size.width, outputs) {
    Index count = 0;
    for (const Shape& shape : tokens) count += shape[0];
    positions_ = nn::normal_parameter({count, size.width}, 0.2);
    for (Index i = 0; i < size.layers; ++i)
      layers_.emplace_back(size.width, 4,
                           nn::TransformerOptions{2 * size.width, size.dropout, Activation::relu, true});
  }

  Output operator()(std::span<const Tensor<float>> tokens) const override {
    pool::Vector<Tensor<float>> scaled;
    for (const Tensor<float>& own : tokens) scaled.push_back(own * select(weights_, 0, std::ssize(scaled)));
    Tensor<float> x = cat(scaled, 1) + positions_;
    for (const nn::TransformerEncoderLayer& layer : layers_) x = layer(x);
    const Tensor<float> features = feature_(norm_(mean(x, 1)), {Activation::relu});
    return {output_(dropout_(features)), features};
  }

  void visit(nn::Visitor& v) override {
    v("weights", weights_);
    v("positions", positions_);
    v("layers", layers_);
    v("norm", norm_);
    v("dropout", dropout_);
    v("feature", feature_);
    v("output", output_);
  }

 private:
  Tensor<float> weights_, positions_;
  std::vector<nn::TransformerEncoderLayer> layers_;
  nn::LayerNorm norm_;
  nn::Dropout dropout_;
  nn::Linear feature_, output_;
};

}  // namespace ego::adapt
