#include "ego/ops/conv.hpp"
#include "ego/ops/layer_norm.hpp"

#include "support/op_table.hpp"

// Convolution, pooling and norms.
namespace ego::testing {
namespace {

using enum Unary;

enum class Norm { none, training, inference };

template <class T>
BatchNormOptions<T> norm_of(const Tensor<T>& weight, const Tensor<T>& bias, Norm mode) {
  return {weight, bias, constant<T>(weight.shape()), constant<T>(weight.shape(), 0.5, 2),
          mode == Norm::training};
}

struct After {
  Activation act = identity;
  Norm norm = Norm::none;
  Size2 max_pool = 1;
};

/// x and the weight; then, as far as there are inputs, a bias, the norm's weight and bias, and a residual.
Op conv(const ConvGeometry& geometry = {}, const After& after = {}) {
  return Op::of([=]<class T>(const Tensors<T>& x) {
    const bool normed = after.norm != Norm::none;
    const auto input = [&](std::size_t i) { return i < x.size() ? x[i] : Tensor<T>(); };
    const BatchNormOptions<T> norm = normed ? norm_of(x[3], x[4], after.norm) : BatchNormOptions<T>{};
    const ConvFused<T> fused{input(2), normed ? &norm : nullptr, after.act, input(normed ? 5 : 3),
                             after.max_pool};
    return x[0].rank() == 3 ? conv1d(x[0], x[1], geometry, fused) : conv2d(x[0], x[1], geometry, fused);
  });
}

/// x, weight, bias and perhaps a residual.
Op normed(Norm mode, Activation act = identity) {
  return OP(batch_norm(x[0], norm_of(x[1], x[2], mode), act, x.size() > 3 ? x[3] : Tensor<T>()));
}

template <class T>
Tensor<T> running_statistics(const Tensor<T>& x) {
  const BatchNormOptions<T> norm = norm_of(ones<T>({x.dim(1)}), zeros<T>({x.dim(1)}), Norm::training);
  batch_norm(x, norm);
  return joined<T>({norm.running_mean, norm.running_var});
}

const ConvGeometry kSame{.padding = 1};

TEST_CASE("op table: convolution") {
  row("conv1d", {{2, 3, 9}, {5, 3, 4}, {5}}, conv());
  row("conv1d strided", {{2, 3, 11}, {5, 3, 3}}, conv({.stride = 2, .padding = 2}));
  row("conv1d stride over kernel", {{2, 3, 11}, {5, 3, 2}}, conv({.stride = 4}));
  row("conv1d causal", {{2, 3, 9}, {5, 3, 3}}, conv({.dilation = 2, .causal = true}));
  row("conv1d causal strided", {{2, 3, 9}, {3, 1, 4}}, conv({.stride = 2, .groups = 3, .causal = true}));
  row("conv2d", {{2, 3, 5, 7}, {4, 3, 3, 2}, {4}}, conv());
  row("conv2d one channel", {{2, 1, 5, 7}, {1, 1, 3, 3}}, conv(kSame));
  row("conv2d strided", {{2, 3, 5, 7}, {4, 3, 3, 3}}, conv({.stride = {2, 3}, .padding = {1, 2}}));
  row("conv2d dilated", {{1, 2, 7, 9}, {3, 2, 3, 3}}, conv({.stride = 2, .padding = 2, .dilation = {2, 3}}));
  row("conv2d grouped", {{1, 4, 5, 7}, {6, 2, 3, 3}, {6}}, conv({.groups = 2}));
  row("partial_conv2d", {{2, 5, 3, 7}, {2, 2, 3, 3}}, OP(partial_conv2d(x[0], x[1])));
  row("conv2d depthwise", {{2, 5, 3, 7}, {5, 1, 3, 3}, {5}}, conv({.padding = 1, .groups = 5}));
  row("conv2d causal", {{1, 2, 5, 7}, {3, 2, 3, 3}}, conv({.padding = {1, 0}, .causal = true}));
  row("conv2d pointwise", {{2, 3, 5, 3}, {4, 3, 1, 1}, {4}, {4, 1, 3}}, conv({}, {relu}));
  row("conv2d pointwise strided", {{2, 3, 5, 7}, {4, 3, 1, 1}}, conv({.stride = 2}));
  row("conv2d pointwise padded", {{1, 2, 3, 5}, {3, 2, 1, 1}}, conv(kSame));
  row("conv2d on some channels", {{2, 5, 3, 3}, {2, 2, 3, 3}},
      OP(conv2d(narrow(x[0], 1, 1, 2), x[1], kSame)));
}

TEST_CASE("op table: fused convolution") {
  using enum Norm;
  row("conv relu add", {{2, 3, 7}, {5, 3, 3}, {5}, {2, 5, 7}}, conv(kSame, {relu}));
  row("conv gelu broadcast add", {{2, 3, 7}, {5, 3, 3}, {5}, {5, 1}}, conv(kSame, {gelu}));
  row("conv adds its input", {{2, 3, 7}, {3, 3, 3}}, OP(conv1d(x[0], x[1], kSame, {.add = x[0]})));
  row("conv pool relu", {{2, 1, 5, 7}, {3, 1, 3, 3}, {3}}, conv(kSame, {relu, none, 2}));
  row("conv pool silu", {{2, 1, 5, 7}, {3, 1, 3, 3}, {3}}, conv(kSame, {silu, none, {1, 3}}));
  row("conv pool add", {{2, 3, 9}, {5, 3, 3}, {5}, {2, 5, 4}}, conv(kSame, {relu, none, 2}));
  row("conv train relu add", {{2, 3, 7}, {5, 3, 3}, {5}, {5}, {5}, {2, 5, 7}}, conv(kSame, {relu, training}));
  row("conv train gelu add", {{2, 3, 7}, {5, 3, 3}, {5}, {5}, {5}, {7}}, conv(kSame, {gelu, training}));
  row("conv train pool", {{2, 1, 5, 7}, {3, 1, 3, 3}, {3}, {3}, {3}}, conv(kSame, {relu, training, 2}));
  row("conv infer relu add", {{2, 3, 7}, {5, 3, 3}, {5}, {5}, {5}, {2, 5, 7}},
      conv(kSame, {relu, inference}));
  row("conv infer pool", {{2, 1, 5, 7}, {3, 1, 3, 3}, {3}, {3}, {3}}, conv(kSame, {relu, inference, 2}));
  row("conv infer pool add", {{2, 3, 9}, {5, 3, 3}, {5}, {5}, {5}, {4}}, conv(kSame, {tanh, inference, 2}));
  row("conv infer pointwise", {{2, 3, 7}, {5, 3, 1}, {5}, {5}, {5}}, conv({}, {gelu, inference}));
}

TEST_CASE("op table: large convolution") {
  using enum Norm;
  large_row("3x3, 16 to 16", {{3, 16, 17, 19}, {16, 16, 3, 3}, {16}, {3, 16, 17, 19}}, conv(kSame, {relu}));
  large_row("3x3, 16 to 32, pooled", {{6, 16, 11, 13}, {32, 16, 3, 3}, {32}}, conv(kSame, {relu, none, 2}));
  large_row("3x3, 32 to 64", {{2, 32, 9, 11}, {64, 32, 3, 3}, {64}}, conv(kSame, {gelu}));
  large_row("3x3, 64 to 64, inference", {{1, 64, 7, 9}, {64, 64, 3, 3}, {64}, {64}, {64}, {1, 64, 7, 9}},
            conv(kSame, {relu, inference}));
  large_row("3x3, 24 to 40, training", {{3, 24, 9, 7}, {40, 24, 3, 3}, {40}, {40}, {40}},
            conv(kSame, {relu, training, 2}));
  large_row("3x3, 19 to 37, unpadded", {{2, 19, 13, 10}, {37, 19, 3, 3}}, conv());
  large_row("3x3, strided", {{3, 32, 15, 13}, {48, 32, 3, 3}, {48}}, conv({.stride = 2, .padding = 1}));
  large_row("many chunks", {{11, 3, 33, 35}, {9, 3, 3, 3}, {9}}, conv(kSame, {silu}));
  large_row("many pooled chunks", {{11, 1, 33, 35}, {8, 1, 3, 3}, {8}}, conv(kSame, {relu, none, 2}));
  large_row("many channels", {{1, 101, 5, 3}, {131, 101, 3, 3}}, conv(kSame));
  large_row("7x7 stem", {{1, 3, 37, 41}, {24, 3, 7, 7}}, conv({.stride = 2, .padding = 3}));
  large_row("patches", {{3, 3, 33, 35}, {40, 3, 4, 4}, {40}}, conv({.stride = 4}));
  large_row("pointwise", {{3, 67, 9, 11}, {53, 67, 1, 1}, {53}, {53}, {53}}, conv({}, {silu, inference}));
  large_row("grouped", {{3, 34, 9, 11}, {38, 17, 3, 3}, {38}}, conv({.padding = 1, .groups = 2}));
  large_row("many channels, one small image", {{1, 130, 5, 5}, {70, 130, 3, 3}},
            conv({.stride = 2, .padding = 1}));
  large_row("weights in the kernel's order", {{2, 20, 9, 9}, {24, 20, 3, 3}},
            OP(conv2d(x[0], contiguous(x[1], conv_weight_order(4)), kSame)));
  large_row("pointwise in the kernel's order", {{2, 20, 19, 19}, {24, 20, 1, 1}},
            OP(conv2d(x[0], contiguous(x[1], conv_weight_order(4)))));
  large_row("depthwise", {{3, 37, 17, 19}, {37, 1, 3, 3}, {37}}, conv({.padding = 1, .groups = 37}, {relu}));
  large_row("depthwise 5x5, strided", {{2, 32, 17, 19}, {32, 1, 5, 5}, {32}, {32}, {32}},
            conv({.stride = 2, .padding = 2, .groups = 32}, {silu, inference}));
  large_row("depthwise, two filters each", {{2, 19, 101}, {38, 1, 7}}, conv({.padding = 3, .groups = 19}));
  large_row("long causal", {{3, 21, 301}, {27, 21, 3}, {27}}, conv({.dilation = 4, .causal = true}));
}

TEST_CASE("op table: pooling") {
  row("max_pool1d", {{2, 3, 11}}, OP(max_pool1d(x[0], 3, {.stride = 2, .padding = 1})));
  row("max_pool2d", {{2, 3, 5, 7}}, OP(max_pool2d(x[0], 2)));
  row("max_pool2d tiling", {{1, 3, 4, 6}}, OP(max_pool2d(x[0], {2, 3})));
  row("max_pool2d overlapping", {{1, 3, 5, 7}}, OP(max_pool2d(x[0], 2, {.stride = 1})));
  row("avg_pool1d", {{2, 3, 11}}, OP(avg_pool1d(x[0], 2, {.stride = 3})));
  row("avg_pool2d", {{1, 3, 5, 7}}, OP(avg_pool2d(x[0], {3, 2}, {.stride = {2, 1}, .padding = 1})));
  row("adaptive_max_pool1d", {{2, 3, 11}}, OP(adaptive_max_pool1d(x[0], 4)));
  row("adaptive_max_pool2d", {{1, 3, 5, 7}}, OP(adaptive_max_pool2d(x[0], {2, 3})));
  row("adaptive_avg_pool1d", {{2, 3, 5}}, OP(adaptive_avg_pool1d(x[0], 7)));
  row("adaptive_avg_pool2d", {{2, 3, 5, 3}}, OP(adaptive_avg_pool2d(x[0], 1)));
  large_row("large max pool", {{5, 37, 17, 19}}, OP(max_pool2d(x[0], 3, {.stride = 2, .padding = 1})));
  large_row("large halving", {{5, 37, 18, 16}}, OP(max_pool2d(x[0], 2) + avg_pool2d(x[0], 2)));
  large_row("large adaptive pool", {{5, 37, 17, 19}}, OP(adaptive_avg_pool2d(x[0], {3, 4})));
}

TEST_CASE("op table: norms") {
  using enum Norm;
  row("batch_norm", {{7, 5}, {5}, {5}}, normed(training));
  row("batch_norm relu", {{2, 3, 5, 3}, {3}, {3}}, normed(training, relu));
  row("batch_norm relu in planes", {{2, 3, 19}, {3}, {3}}, normed(training, relu));
  row("batch_norm relu add", {{2, 3, 5}, {3}, {3}, {2, 3, 5}}, normed(training, relu));
  row("batch_norm infer relu", {{2, 3, 5}, {3}, {3}}, normed(inference, relu));
  row("batch_norm infer silu add", {{2, 3, 5}, {3}, {3}, {2, 3, 5}}, normed(inference, silu));
  row("batch_norm statistics", {{2, 3, 5}}, OP(running_statistics(x[0])), {.differences = false});
  row("layer_norm", {{2, 3, 19}, {19}, {19}}, OP(layer_norm(x[0], {x[1], x[2]})));
  row("layer_norm plain", {{3, 7}}, OP(layer_norm(x[0], {.epsilon = 0.1})));
  row("group_norm", {{2, 6, 5}, {6}, {6}}, OP(group_norm(x[0], 3, {x[1], x[2]})));
  row("group_norm plain", {{2, 4, 3, 3}}, OP(group_norm(x[0], 2)));
  large_row("large batch_norm", {within(3, 5, {5, 37, 17, 19}), {37}, {37}}, normed(training));
  large_row("large batch_norm relu", {{7, 16, 19, 21}, {16}, {16}}, normed(training, relu));
  large_row("large layer_norm", {{7, 43, 131}, {131}, {131}}, OP(layer_norm(x[0], {x[1], x[2]})));
}

}  // namespace
}  // namespace ego::testing
