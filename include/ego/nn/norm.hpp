#pragma once

#include "ego/nn/linear.hpp"
#include "ego/ops/batch_norm.hpp"
#include "ego/ops/layer_norm.hpp"

namespace ego::nn {

/// Over [batch, channels, ...] of any rank: PyTorch's BatchNorm1d and BatchNorm2d.
class BatchNorm : public Module {
 public:
  explicit BatchNorm(Index channels, double momentum = 0.1, double epsilon = 1e-5)
      : state_{parameter(ones({channels})),
               parameter(zeros({channels})),
               zeros({channels}),
               ones({channels}),
               true,
               momentum,
               epsilon} {}

  Tensor<float> operator()(const Tensor<float>& x, const Then& then = {}) const {
    return Summary::layer(this, [&] {
      return within(
          [&](const BatchNormOptions<float>& norm) { return batch_norm(x, norm, then.act, then.add); });
    });
  }

  /// Lends the norm to an op that applies it, and counts the batch.
  template <class Op>
  Tensor<float> within(const Op& op) const {
    BatchNormOptions<float> norm = state_;
    norm.training = training();
    Tensor<float> y = op(norm);
    if (training()) ++*batches_.mutable_data();
    return y;
  }

  void visit(Visitor& v) override {
    v("weight", state_.weight);
    v("bias", state_.bias);
    v.buffer("running_mean", state_.running_mean);
    v.buffer("running_var", state_.running_var);
    v.buffer("num_batches_tracked", batches_);
  }

 private:
  BatchNormOptions<float> state_;
  Tensor<Index> batches_ = zeros<Index>({});
};

/// Over the last axis.
class LayerNorm : public Module {
 public:
  explicit LayerNorm(Index width, double epsilon = 1e-5)
      : state_{parameter(ones({width})), parameter(zeros({width})), epsilon} {}

  Tensor<float> operator()(const Tensor<float>& x) const {
    return Summary::layer(this, [&] { return layer_norm(x, state_); });
  }

  void visit(Visitor& v) override {
    v("weight", state_.weight);
    v("bias", state_.bias);
  }

 private:
  NormOptions<float> state_;
};

class GroupNorm : public Module {
 public:
  GroupNorm(Index groups, Index channels, double epsilon = 1e-5)
      : groups_(groups), state_{parameter(ones({channels})), parameter(zeros({channels})), epsilon} {}

  Tensor<float> operator()(const Tensor<float>& x) const {
    return Summary::layer(this, [&] { return group_norm(x, groups_, state_); });
  }

  void visit(Visitor& v) override {
    v("weight", state_.weight);
    v("bias", state_.bias);
  }

 private:
  Index groups_;
  NormOptions<float> state_;
};

}  // namespace ego::nn
