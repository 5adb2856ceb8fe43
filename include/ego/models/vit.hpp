#pragma once

#include <optional>
#include <vector>

#include "ego/nn/attention.hpp"
#include "ego/nn/conv.hpp"

// The Vision Transformer (Dosovitskiy and others, 2021) with a class token, and timm's parameter names.
namespace ego::models {

struct VitConfig {
  Index side = 224, patch = 16;
  Index width = 192, layers = 12, heads = 3;  // ViT-Tiny
  Index classes = 1000;                       // 0 gives the class token's features
  Index channels = 3;
};

class Vit : public nn::Module {
 public:
  explicit Vit(const VitConfig& config = {})
      : side_(config.side),
        patches_(config.channels, config.width, config.patch, {.stride = config.patch}),
        class_token_(nn::normal_parameter({1, 1, config.width}, 1e-6)),
        norm_(config.width, kEpsilon) {
    if (config.patch < 1 || config.side < config.patch)
      fail("Vit", "a patch of ", config.patch, " does not fit a side of ", config.side);
    const Index across = config.side / config.patch;
    positions_ = nn::normal_parameter({1, across * across + 1, config.width}, 0.02);
    for (Index i = 0; i < config.layers; ++i) blocks_.emplace_back(config.width, config.heads);
    if (config.classes > 0) head_.emplace(config.width, config.classes);
  }

  /// [batch, channels, side, side] -> [batch, width].
  Tensor<float> features(const Tensor<float>& images) const {
    if (images.rank() != 4 || images.dim(2) != side_ || images.dim(3) != side_) {
      fail<ShapeError>("Vit", "images ", images.shape(), " must be [batch, channels, ", side_, ", ", side_,
                       "]");
    }
    const Tensor<float> first = expand(class_token_, class_token_.shape().with(0, images.dim(0)));
    Tensor<float> x = cat({first, transpose(flatten(patches_(images), 2))}, 1) + positions_;
    for (const Block& block : blocks_) x = block(x, &block == &blocks_.back());
    return norm_(select(x, 1, 0));
  }

  Tensor<float> operator()(const Tensor<float>& images) const {
    return head_ ? (*head_)(features(images)) : features(images);
  }

  void visit(nn::Visitor& v) override {
    v("cls_token", class_token_);
    v("pos_embed", positions_);
    v("patch_embed.proj", patches_);
    v("blocks", blocks_);
    v("norm", norm_);
    v("head", head_);
  }

 private:
  static constexpr double kEpsilon = 1e-6;

  class Block : public nn::Module {
   public:
    Block(Index width, Index heads)
        : norm1_(width, kEpsilon),
          norm2_(width, kEpsilon),
          attention_(width, heads),
          fc1_(width, 4 * width),
          fc2_(4 * width, width) {}

    /// Nothing reads the last block's patch tokens, so it computes the class token alone.
    Tensor<float> operator()(Tensor<float> x, bool last) const {
      const Tensor<float> tokens = norm1_(x);
      x = last ? attention_.cross(narrow(tokens, 1, 0, 1), tokens, {}, narrow(x, 1, 0, 1))
               : attention_(tokens, {}, x);
      return fc2_(fc1_(norm2_(x), {Activation::gelu}), {.add = x});
    }

    void visit(nn::Visitor& v) override {
      v("norm1", norm1_);
      v("attn.qkv", attention_.in_proj);
      v("attn.proj", attention_.out_proj);
      v("norm2", norm2_);
      v("mlp.fc1", fc1_);
      v("mlp.fc2", fc2_);
    }

   private:
    nn::LayerNorm norm1_, norm2_;
    nn::MultiheadAttention attention_;
    nn::Linear fc1_, fc2_;
  };

  Index side_;
  nn::Conv2d patches_;
  Tensor<float> class_token_, positions_;
  std::vector<Block> blocks_;
  nn::LayerNorm norm_;
  std::optional<nn::Linear> head_;
};

}  // namespace ego::models
