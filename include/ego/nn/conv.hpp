#pragma once

#include "ego/nn/norm.hpp"
#include "ego/ops/conv.hpp"

namespace ego::nn {

struct ConvOptions {
  Size2 stride = 1, padding = 0, dilation = 1;
  Index groups = 1;
  bool causal = false;  // see ConvGeometry
  bool bias = true;
};

/// What follows a convolution in the same call: act(max_pool(norm(conv(x))) + add).
struct ConvThen {
  const BatchNorm* norm = nullptr;
  Activation act = Activation::identity;
  Tensor<float> add{};
  Size2 max_pool = 1;
};

template <Index Axes>
class Conv : public Module {
 public:
  Conv(Index channels, Index filters, Size2 kernel, const ConvOptions& options = {})
      : geometry_{options.stride, options.padding, options.dilation, options.groups, options.causal} {
    if (options.groups < 1 || channels % options.groups != 0 || filters % options.groups != 0) {
      fail<ShapeError>("Conv", channels, " channels and ", filters, " filters must divide into ",
                       options.groups, " groups");
    }
    const Shape shape =
        ego::detail::image_shape(Axes, filters, channels / options.groups, kernel.height, kernel.width);
    weight = parameter(
        raw::clone(default_parameter(shape, shape.without(0).numel()), conv_weight_order(shape.rank())));
    if (options.bias) bias = default_parameter({filters}, shape.without(0).numel());
  }

  /// [batch, channels, ...] -> [batch, filters, ...], channels-last.
  Tensor<float> operator()(const Tensor<float>& x, const ConvThen& then = {}) const {
    const auto run = [&](const BatchNormOptions<float>* norm) {
      return (Axes == 1 ? conv1d<float> : conv2d<float>)(x, weight, geometry_,
                                                         {bias, norm, then.act, then.add, then.max_pool});
    };
    return Summary::layer(this, [&] {
      return then.norm == nullptr
                 ? run(nullptr)
                 : then.norm->within([&](const BatchNormOptions<float>& norm) { return run(&norm); });
    });
  }

  void visit(Visitor& v) override {
    v("weight", weight);
    v("bias", bias);
  }

  Weight<float> weight;  // [filters, channels / groups, kernel...]
  Tensor<float> bias;

 private:
  ConvGeometry geometry_;
};

using Conv1d = Conv<1>;
using Conv2d = Conv<2>;

/// FasterNet's partial convolution: 3 x 3 on the first channels, while the others pass through.
class PartialConv2d : public Module {
 public:
  explicit PartialConv2d(Index convolved) : conv_(convolved, convolved, 3, {.padding = 1, .bias = false}) {}

  Tensor<float> operator()(const Tensor<float>& x) const {
    return Summary::layer(&conv_, [&] { return partial_conv2d(x, conv_.weight); });
  }

  void visit(Visitor& v) override { v("partial_conv3", conv_); }

 private:
  Conv2d conv_;
};

}  // namespace ego::nn
