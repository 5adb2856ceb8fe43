#pragma once

#include <memory>
#include <vector>

#include "ego/adapt/task.hpp"

namespace ego::adapt {

/// A task's encoders in one role, one for each sensor.
class Encoders : public nn::Module {
 public:
  Encoders(const Task& task, Role role, const std::vector<Sensor>& sensors)
      : layout_(task.layout(role, sensors)) {
    const NoGrad no_grad;
    for (Index i = 0; i < std::ssize(sensors); ++i) {
      Sensor sensor = sensors[i];
      sensor.window /= layout_.segments();
      Encoder& encoder = *encoders_.emplace_back(task.encoder(role, sensor));
      encoder.eval();  // one blank window shows the shape of its tokens, for the zeros of a closed gate
      const Shape shape = (layout_.gating(i) == Gating::whole
                               ? encoder(blank(sensor))
                               : encoder.partly(blank(sensor), ones({1, layout_.of(i).size()})))
                              .shape();
      encoder.train();
      if (shape.rank() != 3)
        fail<ShapeError>("Encoders", "the encoder of '", sensor.name, "' gives ", shape,
                         ", not [n, tokens, width]");
      tokens_.push_back({layout_.segments() * shape[1], shape[2]});
    }
  }

  const GateLayout& layout() const { return layout_; }
  Index count() const { return std::ssize(encoders_); }
  /// Per sensor, for one example: [segments * tokens, width].
  const std::vector<Shape>& tokens() const { return tokens_; }

  /// One sensor's tokens [batch, segments * tokens, width], behind its share of all the `gates`, if given.
  Tensor<float> operator()(const Batch& batch, Index sensor, const Tensor<float>& gates = {}) const {
    const AnyTensor& whole = layout_.windows(batch, sensor);
    const Index segments = layout_.segments();
    const AnyTensor x = reshape(whole, whole.shape().with(0, -1).with(1, whole.dim(1) / segments));
    const Encoder& encoder = *encoders_[sensor];
    const Range own = layout_.of(sensor);
    const Tensor<float> open =
        gates.defined() ? flatten(slice(gates, 2, own.begin, own.end), 0, 1) : ones({x.dim(0), own.size()});
    const Shape& shape = tokens_[sensor];
    const Tensor<float> y = layout_.gating(sensor) != Gating::whole
                                ? encoder.partly(x, open)
                                : where_open(flatten(open), shape.with(0, shape[0] / segments), encoder,
                                             [&](const Rows& rows) { return encoder(rows(x)); });
    return reshape(y, Dims{whole.dim(0)} + shape);
  }

  void visit(nn::Visitor& v) override {
    for (Index i = 0; i < count(); ++i) v(layout_.sensors()[i].name, encoders_[i]);
  }

 private:
  GateLayout layout_;
  std::vector<std::shared_ptr<Encoder>> encoders_;
  std::vector<Shape> tokens_;
};

/// A teacher or a student: encoders behind gates, and a head.
class Network : public Gated {
 public:
  /// With `late_fusion`, as in AdaMML, each sensor has a head of its own, and their logits add up.
  Network(const Task& task, Role role, const Schema& schema, bool late_fusion = false)
      : encoders_(task, role, schema.sensors) {
    const std::vector<Shape>& tokens = encoders_.tokens();
    Schema own = schema;
    for (Index i = 0; i < (late_fusion ? encoders_.count() : 1); ++i) {
      if (late_fusion) own.sensors = {schema.sensors[i]};
      heads_.push_back(task.head(role, own, late_fusion ? std::vector{tokens[i]} : tokens));
    }
    if (late_fusion) weights_ = nn::parameter(full({encoders_.count()}, 0.5F));

    const NoGrad no_grad;
    std::vector<Tensor<float>> blanks(late_fusion ? 1 : tokens.size());
    for (std::size_t i = 0; i < blanks.size(); ++i) blanks[i] = zeros(Dims{1} + tokens[i]);
    heads_[0]->eval();
    const Output output = (*heads_[0])(blanks);
    heads_[0]->train();
    logits_ = output.logits.shape().without(0);
    feature_width_ = output.features.defined() && !late_fusion ? output.features.dim(-1) : 0;
  }

  const GateLayout& layout() const { return encoders_.layout(); }
  /// Of one example's Output::logits.
  const Shape& logit_shape() const { return logits_; }
  Index feature_width() const override { return feature_width_; }
  Tensor<float> random_gates(const Batch& batch, double chance) const override {
    return layout().random(batch, chance);
  }

  Output operator()(const Batch& batch, const Tensor<float>& gates = {}) const override {
    if (gates.defined() && gates.shape() != layout().shape(batch))
      fail<ShapeError>("Network", "gates ", gates.shape(), " must be ", layout().shape(batch));
    pool::Vector<Tensor<float>> tokens;
    for (Index i = 0; i < encoders_.count(); ++i) tokens.push_back(encoders_(batch, i, gates));
    if (!weights_.defined()) return (*heads_[0])(tokens);

    Tensor<float> logits = zeros({});
    for (Index i = 0; i < encoders_.count(); ++i) {
      const Range own = layout().of(i);
      const Tensor<float> open = gates.defined()
                                     ? clamp(sum(slice(gates, 2, own.begin, own.end), {1, 2}), 0, 1)
                                     : ones({tokens[i].dim(0)});
      logits = logits + select(weights_, 0, i) * where_open(open, logits_, *this, [&](const Rows& rows) {
                          return (*heads_[i])(std::array{rows(tokens[i])}).logits;
                        });
    }
    return {logits};
  }

  void visit(nn::Visitor& v) override {
    v("encoders", encoders_);
    v("heads", heads_);
    v("weights", weights_);
  }

 private:
  Encoders encoders_;
  std::vector<std::shared_ptr<Head>> heads_;
  Tensor<float> weights_;  // of the heads, if each sensor has one
  Shape logits_;
  Index feature_width_ = 0;
};

}  // namespace ego::adapt
