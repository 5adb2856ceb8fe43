#pragma once

#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include "ego/nn/conv.hpp"
#include "ego/ops/index.hpp"
#include "ego/ops/reduce.hpp"

// ResNet (He and others, 2016), with the parameter names of torchvision and timm.
namespace ego::models {

struct ResNetConfig {
  std::vector<Index> depths = {2, 2, 2, 2};
  bool bottleneck = false;
  Index outputs = 1000;  // 0 gives the features
  std::string head = "fc";

  static ResNetConfig r18() { return {}; }
  static ResNetConfig r50() { return {{3, 4, 6, 3}, true}; }
  /// 6DRepNet360 (Hempel and others, 2024). rotation_from_6d() reads its output.
  static ResNetConfig head_pose() { return {{3, 4, 6, 3}, true, 6, "linear_reg"}; }

  Index features() const { return (bottleneck ? 128 : 32) << depths.size(); }
};

class ResNet : public nn::Module {
 public:
  explicit ResNet(const ResNetConfig& config = {}) : head_name_(config.head) {
    for (Index channels = 64, width = 64; const Index depth : config.depths) {
      std::vector<Block>& stage = stages_.emplace_back();
      for (Index i = 0; i < depth; ++i, channels = config.bottleneck ? 4 * width : width)
        stage.emplace_back(channels, width, i == 0 && width > 64 ? 2 : 1, config.bottleneck);
      width *= 2;
    }
    if (config.outputs > 0) head_.emplace(config.features(), config.outputs);
  }

  /// [batch, 3, height, width] -> [batch, features].
  Tensor<float> features(const Tensor<float>& pictures) const {
    Tensor<float> x = max_pool2d(stem_(pictures), 3, {.stride = 2, .padding = 1});
    for (const Block& block : std::views::join(stages_)) x = block(x);
    return mean(x, {2, 3});
  }

  Tensor<float> operator()(const Tensor<float>& x) const {
    return head_ ? (*head_)(features(x)) : features(x);
  }

  void visit(nn::Visitor& v) override {
    v("conv1", stem_.conv);
    v("bn1", stem_.norm);
    for (std::size_t i = 0; i < stages_.size(); ++i) v(text("layer", i + 1), stages_[i]);
    v(head_name_, head_);
  }

 private:
  struct Unit {
    nn::Conv2d conv;
    nn::BatchNorm norm;

    Unit(Index channels, Index filters, Index side, Index stride = 1)
        : conv(channels, filters, side, {.stride = stride, .padding = side / 2, .bias = false}),
          norm(filters) {}

    Tensor<float> operator()(const Tensor<float>& x, const Tensor<float>& add = {}) const {
      return conv(x, {&norm, Activation::relu, add});
    }
  };

  class Block : public nn::Module {
   public:
    Block(Index channels, Index width, Index stride, bool bottleneck) {
      const Index outputs = bottleneck ? 4 * width : width;
      if (bottleneck) units_.emplace_back(channels, width, 1);
      units_.emplace_back(bottleneck ? width : channels, width, 3, stride);
      units_.emplace_back(width, outputs, bottleneck ? 1 : 3);
      if (stride > 1 || channels != outputs) shortcut_.emplace(channels, outputs, 1, stride);
    }

    Tensor<float> operator()(const Tensor<float>& x) const {
      Tensor<float> y = x;
      for (std::size_t i = 0; i + 1 < units_.size(); ++i) y = units_[i](y);
      return units_.back()(y, shortcut_ ? shortcut_->conv(x, {&shortcut_->norm}) : x);
    }

    void visit(nn::Visitor& v) override {
      for (std::size_t i = 0; i < units_.size(); ++i)
        v(text("conv", i + 1), units_[i].conv), v(text("bn", i + 1), units_[i].norm);
      if (shortcut_) v("downsample.0", shortcut_->conv), v("downsample.1", shortcut_->norm);
    }

   private:
    std::vector<Unit> units_;
    std::optional<Unit> shortcut_;
  };

  Unit stem_{3, 64, 7, 2};
  std::vector<std::vector<Block>> stages_;
  std::string head_name_;
  std::optional<nn::Linear> head_;
};

/// RGB pictures [..., 3, height, width], as networks that were trained on ImageNet take them.
inline Tensor<float> imagenet_normalised(const Tensor<std::uint8_t>& pictures) {
  return (cast<float>(pictures) / 255 - tensor({3, 1, 1}, {0.485F, 0.456F, 0.406F})) /
         tensor({3, 1, 1}, {0.229F, 0.224F, 0.225F});
}

/// [n, 6] -> [n, 3, 3]. The first three values give the first column, and the others lean the second.
inline Tensor<float> rotation_from_6d(const Tensor<float>& six) {
  const auto cross = [](const Tensor<float>& a, const Tensor<float>& b) {
    const Tensor<Index> next = tensor<Index>({3}, {1, 2, 0});
    return index_select(a * index_select(b, 1, next) - index_select(a, 1, next) * b, 1, next);
  };
  const Tensor<float> x = normalize(narrow(six, 1, 0, 3), 1),
                      z = normalize(cross(x, narrow(six, 1, 3, 3)), 1);
  return stack({x, cross(z, x), z}, 2);
}

}  // namespace ego::models
