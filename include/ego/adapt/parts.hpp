#pragma once

#include <span>

#include "ego/nn/module.hpp"
#include "ego/ops/arithmetic.hpp"
#include "ego/ops/compare.hpp"
#include "ego/ops/index.hpp"

// What a task's networks are made of.
namespace ego::adapt {

/// The three networks of EgoAdapt. The policy runs on every example, so its encoders must cost very little.
enum class Role { teacher, student, policy };

/// All that is computed from one sensor, feature extraction included, so that a closed gate skips it all.
class Encoder : public nn::Module {
 public:
  /// A sensor's windows as in a Batch, [n, window, ...] -> [n, tokens, width].
  virtual Tensor<float> operator()(const AnyTensor& windows) const = 0;

  /// The same for a sensor with a gate [n, gates] on each channel or frame. It gives zeros where all are
  /// closed.
  virtual Tensor<float> partly(const AnyTensor& /*windows*/, const Tensor<float>& /*gates*/) const {
    fail("Encoder", "a sensor with several gates needs an encoder that overrides partly()");
  }
};

struct Output {
  Tensor<float> logits;      // [batch, ...]: whatever the task's loss reads
  Tensor<float> features{};  // [batch, width], which the student learns from the teacher; optional
};

class Head : public nn::Module {
 public:
  /// Per sensor, [batch, segments * tokens, width], with zeros where its gate is closed.
  virtual Output operator()(std::span<const Tensor<float>> tokens) const = 0;
};

/// A teacher or a student, as the three stages see it.
class Gated : public nn::Module {
 public:
  /// Without gates, every sensor is on.
  virtual Output operator()(const TensorMap& batch, const Tensor<float>& gates = {}) const = 0;
  /// Gates for the batch, each open with probability `chance`.
  virtual Tensor<float> random_gates(const TensorMap& batch, double chance) const = 0;
  /// 0 if there are no Output::features.
  virtual Index feature_width() const = 0;
};

/// Some rows of a tensor, or all of them.
struct Rows {
  Tensor<Index> positions{};

  AnyTensor operator()(const AnyTensor& x) const {
    return positions.defined() ? index_select(x, 0, positions) : x;
  }
  Tensor<float> operator()(const Tensor<float>& x) const {
    return positions.defined() ? index_select(x, 0, positions) : x;
  }
};

/// A result [n, row...] that is compute(rows) where `gate` [n] is 1, and zero elsewhere. Only open rows are
/// computed, unless the gate is being learned: a skipped branch would give it no gradient.
template <class Compute>
Tensor<float> where_open(const Tensor<float>& gate, const Shape& row, const nn::Module& module,
                         const Compute& compute) {
  const Tensor<Index> open = nonzero(gate != 0);
  const Shape shape = gate.shape() + row;
  const bool too_few_for_batch_norm = module.training() && open.numel() == 1;
  if (needs_grad(gate) || too_few_for_batch_norm) {
    Shape spread = gate.shape();
    while (spread.rank() < shape.rank()) spread.push_back(1);
    return compute(Rows{}) * reshape(gate, spread);
  }
  if (open.numel() == shape[0]) return compute(Rows{});
  return open.numel() == 0 ? zeros(shape) : index_add(zeros(shape), 0, open, compute(Rows{open}));
}

}  // namespace ego::adapt
