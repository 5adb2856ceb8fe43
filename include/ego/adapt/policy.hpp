#pragma once

#include "ego/adapt/gates.hpp"
#include "ego/adapt/network.hpp"
#include "ego/nn/recurrent.hpp"

namespace ego::adapt {

/// Decides which sensors the student gets: cheap encoders, an LSTM over segments, and two logits per gate.
class Policy : public nn::Module {
 public:
  Policy(const Task& task, const Schema& schema, Index hidden)
      : encoders_(task, Role::policy, schema),
        lstm_(joint_width(encoders_), hidden),
        gates_(hidden, 2 * encoders_.count()),
        shift_(zeros({encoders_.count()})) {}

  /// [batch, segments, sensors, 2].
  Tensor<float> logits(const Batch& batch) const {
    const Shape shape = encoders_.gate_shape(batch);
    pool::Vector<Tensor<float>> glances;
    for (Index i = 0; i < encoders_.count(); ++i)
      glances.push_back(reshape(encoders_(batch, i), shape.with(2, -1)));
    return reshape(gates_(lstm_(cat(glances, 2))), shape + Dims{2});
  }

  /// The gates [batch, segments, sensors], at the present operating point.
  Tensor<float> operator()(const Batch& batch) const { return decide(margins_of(logits(batch)) + shift_); }

  /// Moves the operating point: `shift` [sensors] is added to the margins. It is saved with the weights.
  void set_shift(const Tensor<float>& shift) { assign(shift_, shift); }

  void visit(nn::Visitor& v) override {
    v("encoders", encoders_);
    v("lstm", lstm_);
    v("gates", gates_);
    v.buffer("shift", shift_);
  }

 private:
  static Index joint_width(const Encoders& encoders) {
    Index width = 0;
    for (const Shape& shape : encoders.tokens()) width += shape.numel() / encoders.segments();
    return width;
  }

  Encoders encoders_;
  nn::Lstm lstm_;
  nn::Linear gates_;
  Tensor<float> shift_;
};

}  // namespace ego::adapt
