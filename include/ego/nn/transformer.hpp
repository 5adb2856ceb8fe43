#pragma once

#include <vector>

#include "ego/nn/attention.hpp"
#include "ego/nn/dropout.hpp"
#include "ego/nn/norm.hpp"

// PyTorch's Transformer layers, batch first. Dropout acts on each branch's result and inside the
// feed-forward part, but not on the attention weights.
namespace ego::nn {

struct TransformerOptions {
  Index feed_forward = 2048;
  double dropout = 0.1;
  Activation act = Activation::relu;
  bool norm_first = false;
  double epsilon = 1e-5;
};

/// What encoder and decoder layers share: residual branches, each with a norm before or after it.
class TransformerLayer : public Module {
 public:
  void visit(Visitor& v) override {
    v("self_attn", attention_);
    v("linear1", linear1_);
    v("linear2", linear2_);
    for (std::size_t i = 0; i < norms_.size(); ++i) v(text("norm", i + 1), norms_[i]);
    v("dropout", dropout_);
  }

 protected:
  TransformerLayer(Index width, Index heads, const TransformerOptions& options, Index branches)
      : options_(options),
        attention_(width, heads),
        linear1_(width, options.feed_forward),
        linear2_(options.feed_forward, width),
        dropout_(options.dropout) {
    for (Index i = 0; i < branches; ++i) norms_.emplace_back(width, options.epsilon);
  }

  /// x plus branch(input, add), around norm `index`.
  template <class Branch>
  Tensor<float> residual(std::size_t index, const Tensor<float>& x, const Branch& branch) const {
    const Tensor<float> input = options_.norm_first ? norms_[index](x) : x;
    const Tensor<float> y =
        dropout_.residual(x, [&](const Tensor<float>& add) { return branch(input, add); });
    return options_.norm_first ? y : norms_[index](y);
  }

  Tensor<float> attend(const Tensor<float>& x, const AttentionMask& mask) const {
    return residual(0, x, [&](const Tensor<float>& input, const Tensor<float>& add) {
      return attention_(input, mask, add);
    });
  }

  Tensor<float> feed_forward(const Tensor<float>& x) const {
    return residual(norms_.size() - 1, x, [&](const Tensor<float>& input, const Tensor<float>& add) {
      return linear2_(dropout_(linear1_(input, {options_.act})), {.add = add});
    });
  }

 private:
  TransformerOptions options_;
  MultiheadAttention attention_;
  Linear linear1_, linear2_;
  std::vector<LayerNorm> norms_;
  Dropout dropout_;
};

class TransformerEncoderLayer : public TransformerLayer {
 public:
  TransformerEncoderLayer(Index width, Index heads, const TransformerOptions& options = {})
      : TransformerLayer(width, heads, options, 2) {}

  Tensor<float> operator()(const Tensor<float>& x, const AttentionMask& mask = {}) const {
    return feed_forward(attend(x, mask));
  }
};

class TransformerDecoderLayer : public TransformerLayer {
 public:
  TransformerDecoderLayer(Index width, Index heads, const TransformerOptions& options = {})
      : TransformerLayer(width, heads, options, 3), cross_(width, heads) {}

  Tensor<float> operator()(const Tensor<float>& x, const Tensor<float>& memory,
                           const AttentionMask& mask = {}, const AttentionMask& memory_mask = {}) const {
    const auto look = [&](const Tensor<float>& input, const Tensor<float>& add) {
      return cross_.cross(input, memory, memory_mask, add);
    };
    return feed_forward(residual(1, attend(x, mask), look));
  }

  void visit(Visitor& v) override {
    TransformerLayer::visit(v);
    v("multihead_attn", cross_);
  }

 private:
  MultiheadAttention cross_;
};

}  // namespace ego::nn
