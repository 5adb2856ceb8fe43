#pragma once

#include <optional>
#include <vector>

#include "ego/nn/conv.hpp"
#include "ego/ops/reduce.hpp"

// FasterNet (Chen and others, 2023), with timm's parameter names.
namespace ego::models {

struct FasterNetConfig {
  Index width = 40;
  std::vector<Index> depths = {1, 2, 8,
                               2};  // blocks per stage; each stage halves the size and doubles the width
  Activation act = Activation::gelu;
  Index classes = 1000;  // 0 gives the features
  Index channels = 3, features = 1280;

  static FasterNetConfig t0() { return {}; }
  static FasterNetConfig t1() { return {.width = 64}; }
  static FasterNetConfig t2() { return {.width = 96, .act = Activation::relu}; }
  static FasterNetConfig s() { return {128, {1, 2, 13, 2}, Activation::relu}; }
};

class FasterNet : public nn::Module {
 public:
  explicit FasterNet(const FasterNetConfig& config = {})
      : act_(config.act), head_(last_width(config), config.features, 1, {.bias = false}) {
    for (Index width = config.width; const Index depth : config.depths) {
      stages_.emplace_back(stages_.empty() ? config.channels : width / 2, width, stages_.empty() ? 4 : 2);
      for (Index i = 0; i < depth; ++i) stages_.back().blocks.emplace_back(width, act_);
      width *= 2;
    }
    if (config.classes > 0) classifier_.emplace(config.features, config.classes);
  }

  /// [batch, channels, height, width] -> [batch, features].
  Tensor<float> features(Tensor<float> x) const {
    for (const Stage& stage : stages_) {
      x = stage.merge(x, {&stage.norm});
      for (const Block& block : stage.blocks) x = block(x);
    }
    return flatten(head_(mean(x, {2, 3}, true), {.act = act_}), 1);
  }

  Tensor<float> operator()(const Tensor<float>& x) const {
    return classifier_ ? (*classifier_)(features(x)) : features(x);
  }

  void visit(nn::Visitor& v) override {
    for (std::size_t i = 0; i < stages_.size(); ++i) {
      v(i == 0 ? "patch_embed.proj" : text("stages.", i, ".downsample.reduction"), stages_[i].merge);
      v(i == 0 ? "patch_embed.norm" : text("stages.", i, ".downsample.norm"), stages_[i].norm);
      v(text("stages.", i, ".blocks"), stages_[i].blocks);
    }
    v("conv_head", head_);
    v("classifier", classifier_);
  }

 private:
  class Block : public nn::Module {
   public:
    Block(Index width, Activation act)
        : act_(act),
          mix_(width / 4),
          widen_(width, 2 * width, 1, {.bias = false}),
          narrow_(2 * width, width, 1, {.bias = false}),
          norm_(2 * width) {}

    Tensor<float> operator()(const Tensor<float>& x) const {
      return narrow_(widen_(mix_(x), {&norm_, act_}), {.add = x});
    }

    void visit(nn::Visitor& v) override {
      v("spatial_mixing", mix_);
      v("mlp.0", widen_);
      v("mlp.1", norm_);
      v("mlp.3", narrow_);
    }

   private:
    Activation act_;
    nn::PartialConv2d mix_;
    nn::Conv2d widen_, narrow_;
    nn::BatchNorm norm_;
  };

  struct Stage {
    nn::Conv2d merge;
    nn::BatchNorm norm;
    std::vector<Block> blocks;

    Stage(Index channels, Index width, Index patch)
        : merge(channels, width, patch, {.stride = patch, .bias = false}), norm(width) {}
  };

  static Index last_width(const FasterNetConfig& config) {
    if (config.depths.empty() || config.depths.size() > 8 || config.width < 4)
      fail("FasterNet", "needs 1 to 8 stages and a width of at least 4");
    return config.width << (config.depths.size() - 1);
  }

  Activation act_;
  std::vector<Stage> stages_;
  nn::Conv2d head_;
  std::optional<nn::Linear> classifier_;
};

}  // namespace ego::models
