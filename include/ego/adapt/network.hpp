#pragma once

#include <memory>
#include <vector>

#include "ego/adapt/task.hpp"
#include "ego/ops/index.hpp"

namespace ego::adapt {

/// A task's encoders in one role, one for each sensor.
class Encoders : public nn::Module {
 public:
  Encoders(const Task& task, Role role, const Schema& schema)
      : segments_(task.segments()), sensors_(schema.sensors) {
    const NoGrad no_grad;
    for (Sensor& sensor : sensors_) {
      if (segments_ < 1 || sensor.window % segments_ != 0)
        fail("Encoders", "the window of ", sensor.window, " of sensor '", sensor.name, "' must divide into ",
             segments_, " segments");
      sensor.window /= segments_;
      Encoder& encoder = *encoders_.emplace_back(task.encoder(role, sensor));
      encoder.eval();  // one blank window shows the shape of its tokens, for the zeros of a closed gate
      const Shape shape = encoder(blank(sensor)).shape();
      encoder.train();
      if (shape.rank() != 3)
        fail<ShapeError>("Encoders", "the encoder of '", sensor.name, "' gives ", shape,
                         ", not [n, tokens, width]");
      tokens_.push_back({segments_ * shape[1], shape[2]});
    }
  }

  Index count() const { return std::ssize(sensors_); }
  Index segments() const { return segments_; }
  /// Per sensor, for one example: [segments * tokens, width].
  const std::vector<Shape>& tokens() const { return tokens_; }
  /// That of the batch's gates.
  Shape gate_shape(const Batch& batch) const {
    return {windows(batch, 0).dim(0) / segments_, segments_, count()};
  }

  /// One sensor's tokens [batch, segments * tokens, width], with zeros where `gate` [batch, segments] is 0.
  Tensor<float> operator()(const Batch& batch, Index sensor, const Tensor<float>& gate = {}) const {
    const AnyTensor x = windows(batch, sensor);
    const Shape& own = tokens_[sensor];
    const Tensor<float> y =
        gate.defined() ? gated(*encoders_[sensor], x, flatten(gate), {x.dim(0), own[0] / segments_, own[1]})
                       : (*encoders_[sensor])(x);
    return reshape(y, Dims{x.dim(0) / segments_} + own);
  }

  void visit(nn::Visitor& v) override {
    for (Index i = 0; i < count(); ++i) v(sensors_[i].name, encoders_[i]);
  }

 private:
  /// [batch * segments, window, ...].
  AnyTensor windows(const Batch& batch, Index index) const {
    const Sensor& sensor = sensors_[index];
    const auto entry = batch.find(sensor.name);
    if (entry == batch.end()) fail("Encoders", "the batch has no sensor '", sensor.name, "'");
    const AnyTensor& x = entry->second;
    const Shape example = Dims{sensor.window * segments_} + sensor.shape;
    if (x.rank() == 0 || x.shape().without(0) != example || x.dim(0) == 0 ||
        x.dtype() != batch_type(sensor)) {
      fail<ShapeError>("Encoders", "sensor '", sensor.name, "' is ", name(x.dtype()), " ", x.shape(),
                       ", but must be ", name(batch_type(sensor)), " [batch, ", join(example), "]");
    }
    return reshape(x, Dims{-1, sensor.window} + sensor.shape);
  }

  /// Only open rows are computed, unless the gate is being learned: a skipped branch gives it no gradient.
  static Tensor<float> gated(const Encoder& encoder, const AnyTensor& x, const Tensor<float>& gate,
                             const Shape& shape) {
    const Tensor<Index> open = nonzero(gate != 0);
    const bool too_few_for_batch_norm = encoder.training() && open.numel() == 1;
    if (needs_grad(gate) || too_few_for_batch_norm) return encoder(x) * reshape(gate, {-1, 1, 1});
    if (open.numel() == shape[0]) return encoder(x);
    return open.numel() == 0 ? zeros(shape)
                             : index_add(zeros(shape), 0, open, encoder(index_select(x, 0, open)));
  }

  Index segments_;
  std::vector<Sensor> sensors_;  // with the window of one segment
  std::vector<std::shared_ptr<Encoder>> encoders_;
  std::vector<Shape> tokens_;
};

/// A teacher or a student: encoders behind gates, and a head.
class Network : public nn::Module {
 public:
  Network(const Task& task, Role role, const Schema& schema)
      : encoders_(task, role, schema), head_(task.head(role, schema, encoders_.tokens())) {}

  Shape gate_shape(const Batch& batch) const { return encoders_.gate_shape(batch); }

  /// Without gates, every sensor is on.
  Output operator()(const Batch& batch, const Tensor<float>& gates = {}) const {
    if (gates.defined() && gates.shape() != gate_shape(batch))
      fail<ShapeError>("Network", "gates ", gates.shape(), " must be ", gate_shape(batch));
    pool::Vector<Tensor<float>> tokens;
    for (Index i = 0; i < encoders_.count(); ++i)
      tokens.push_back(encoders_(batch, i, gates.defined() ? select(gates, 2, i) : gates));
    return (*head_)(tokens);
  }

  /// The width of Output::features; 0 if the head gives none.
  Index feature_width() {
    const NoGrad no_grad;
    std::vector<Tensor<float>> tokens;
    for (const Shape& shape : encoders_.tokens()) tokens.push_back(zeros(Dims{1} + shape));
    head_->eval();
    const Tensor<float> features = (*head_)(tokens).features;
    head_->train(training());
    return features.defined() ? features.dim(-1) : 0;
  }

  void visit(nn::Visitor& v) override {
    v("encoders", encoders_);
    v("head", head_);
  }

 private:
  Encoders encoders_;
  std::shared_ptr<Head> head_;
};

}  // namespace ego::adapt
