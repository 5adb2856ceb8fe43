#pragma once

#include <cmath>

#include "ego/nn/cache.hpp"
#include "ego/nn/conv.hpp"
#include "ego/nn/dropout.hpp"
#include "ego/ops/attention.hpp"

// Layers for endless streams, on [batch, steps, width]. Any split into chunks gives the same result.
namespace ego::nn {

/// A convolution over the present step and those before it.
class CausalConv : public Module {
 public:
  CausalConv(Index inputs, Index outputs, Index kernel, Index dilation = 1)
      : conv_(inputs, outputs, kernel, {.dilation = dilation}), reach_((kernel - 1) * dilation) {}

  Tensor<float> operator()(const Tensor<float>& x, Cache& cache,
                           Activation act = Activation::identity) const {
    return transpose(conv_(transpose(cache.extend_padded(x, reach_)), {.act = act}));
  }

  void visit(Visitor& v) override { v("", conv_); }

 private:
  Conv1d conv_;
  Index reach_;
};

struct WindowOptions {
  Index width = 256, heads = 4;
  Index window = 32;   // steps that a query sees, its own included
  bool causal = true;  // if false, it sees as far ahead, and cannot stream
  double dropout = 0;
};

/// Attention over a window. It knows positions by a learned bias for each head and distance.
class WindowAttention : public Module {
 public:
  explicit WindowAttention(const WindowOptions& options)
      : options_(options),
        query_(options.width, options.width),
        key_value_(options.width, 2 * options.width),
        out_(options.width, options.width),
        dropout_(options.dropout) {
    const Index ahead = options.causal ? 0 : options.window - 1, distances = ahead + options.window;
    // At first each head looks four times as far as the one before.
    bias_ = parameter(generate({options.heads, distances}, [&](Index i) {
      return -std::ldexp(std::abs(i % distances - ahead), static_cast<int>(-2 * (i / distances)));
    }));
  }

  /// `skip` plus what x's steps find among those of `memory`, which may be x.
  Tensor<float> operator()(const Tensor<float>& x, const Tensor<float>& memory, const Tensor<float>& skip,
                           Cache& cache) const {
    const Tensor<float> both = cache.extend(key_value_(memory), options_.causal ? options_.window - 1 : 0);
    const Tensor<float> found =
        attention(query_(x), slice(both, 2, 0, options_.width), slice(both, 2, options_.width),
                  options_.heads, {options_.causal, options_.window}, bias_);
    return dropout_.residual(skip, [&](const Tensor<float>& add) { return out_(found, {.add = add}); });
  }

  void visit(Visitor& v) override {
    v("query", query_);
    v("key_value", key_value_);
    v("out", out_);
    v("bias", bias_);
    v("dropout", dropout_);
  }

 private:
  WindowOptions options_;
  Linear query_, key_value_, out_;
  Dropout dropout_;
  Tensor<float> bias_;
};

/// A Transformer layer on that attention, with its norms first and a GELU four times as wide.
class WindowLayer : public Module {
 public:
  explicit WindowLayer(const WindowOptions& options)
      : norm1_(options.width),
        norm2_(options.width),
        attention_(options),
        fc1_(options.width, 4 * options.width),
        fc2_(4 * options.width, options.width),
        dropout_(options.dropout) {}

  Tensor<float> operator()(const Tensor<float>& x, Cache& cache) const {
    const Tensor<float> normed = norm1_(x), y = attention_(normed, normed, x, cache);
    return dropout_.residual(
        y, [&](const Tensor<float>& add) { return fc2_(fc1_(norm2_(y), {Activation::gelu}), {.add = add}); });
  }

  void visit(Visitor& v) override {
    v("norm1", norm1_);
    v("attention", attention_);
    v("norm2", norm2_);
    v("fc1", fc1_);
    v("fc2", fc2_);
    v("dropout", dropout_);
  }

 private:
  LayerNorm norm1_, norm2_;
  WindowAttention attention_;
  Linear fc1_, fc2_;
  Dropout dropout_;
};

}  // namespace ego::nn
