#pragma once

#include "ego/nn/summary.hpp"
#include "ego/ops/index.hpp"
#include "ego/ops/linear.hpp"

namespace ego::nn {

/// What follows a linear layer in the same pass: act(layer(x) + add).
struct Then {
  Activation act = Activation::identity;
  Tensor<float> add{};
};

class Linear : public Module {
 public:
  Linear(Index inputs, Index outputs, bool has_bias = true)
      : weight(default_parameter({outputs, inputs}, inputs)),
        bias(has_bias ? default_parameter({outputs}, inputs) : Tensor<float>()) {}

  /// [..., inputs] -> [..., outputs].
  Tensor<float> operator()(const Tensor<float>& x, const Then& then = {}) const {
    return Summary::layer(this, [&] { return linear(x, weight, {bias, then.act, then.add}); });
  }

  /// Only the outputs [first, first + count), such as the queries of a joint projection.
  Tensor<float> part(const Tensor<float>& x, Index first, Index count) const {
    return Summary::layer(this, [&] {
      return linear(x, weight.rows(first, count), {bias.defined() ? narrow(bias, 0, first, count) : bias});
    });
  }

  void visit(Visitor& v) override {
    v("weight", weight);
    v("bias", bias);
  }

  Weight<float> weight;  // [outputs, inputs]
  Tensor<float> bias;
};

class Embedding : public Module {
 public:
  Embedding(Index count, Index width) : weight(normal_parameter({count, width}, 1)) {}

  /// [...] -> [..., width].
  Tensor<float> operator()(const Tensor<Index>& ids) const {
    return Summary::layer(this, [&] { return embedding(weight, ids); });
  }

  void visit(Visitor& v) override { v("weight", weight); }

  Tensor<float> weight;
};

}  // namespace ego::nn
