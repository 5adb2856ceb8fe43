#pragma once

#include <vector>

#include "ego/nn/dropout.hpp"
#include "ego/ops/join.hpp"
#include "ego/ops/recurrent.hpp"

namespace ego::nn {

struct RecurrentOptions {
  Index layers = 1;
  bool bidirectional = false;
  double dropout = 0;  // between layers
};

/// Batch first: [batch, steps, inputs] -> [batch, steps, directions * hidden].
template <Cell Kind>
class Recurrent : public Module {
 public:
  /// [layers * directions, batch, hidden]. A new one means zeros.
  using State = RecurrentState<float>;

  Recurrent(Index inputs, Index hidden, const RecurrentOptions& options = {})
      : layers_(options.layers), directions_(options.bidirectional ? 2 : 1), dropout_(options.dropout) {
    if (layers_ < 1 || hidden < 1)
      fail(kName, "needs at least one layer and one hidden unit, not ", layers_, " and ", hidden);
    const Index wide = kernels::gate_count(Kind) * hidden;
    const auto make = [&](const Shape& shape) { return default_parameter(shape, hidden); };
    for (Index i = 0; i < layers_ * directions_; ++i) {
      weights_.push_back({make({wide, i < directions_ ? inputs : directions_ * hidden}), make({wide, hidden}),
                          make({wide}), make({wide})});
    }
  }

  /// Starts from `state` and advances it, so a stream can come in pieces.
  Tensor<float> operator()(const Tensor<float>& x, State& state) const {
    return Summary::layer(
        this, [&] { return layers_ == 1 ? recurrent<float>(Kind, x, weights_, state) : stacked(x, state); });
  }

  Tensor<float> operator()(const Tensor<float>& x) const {
    State state;
    return (*this)(x, state);
  }

  void visit(Visitor& v) override {
    for (Index i = 0; i < std::ssize(weights_); ++i) {
      const std::string which = text("_l", i / directions_, i % directions_ == 1 ? "_reverse" : "");
      v("weight_ih" + which, weights_[i].input);
      v("weight_hh" + which, weights_[i].hidden);
      v("bias_ih" + which, weights_[i].input_bias);
      v("bias_hh" + which, weights_[i].hidden_bias);
    }
    v("dropout", dropout_);
  }

 private:
  static constexpr const char* kName = Kind == Cell::lstm ? "lstm" : "gru";

  Tensor<float> stacked(Tensor<float> x, State& state) const {
    pool::Vector<Tensor<float>> h, c;
    for (Index layer = 0; layer < layers_; ++layer) {
      const auto own = [&](const Tensor<float>& all) {
        if (!all.defined()) return all;
        if (all.dim(0) != std::ssize(weights_))
          fail<ShapeError>(kName, "the state ", all.shape(), " must be [", weights_.size(),
                           ", batch, hidden]");
        return narrow(all, 0, layer * directions_, directions_);
      };
      State step{own(state.h), own(state.c)};
      x = recurrent<float>(Kind, layer == 0 ? x : dropout_(x),
                           std::span(weights_).subspan(layer * directions_, directions_), step);
      h.push_back(step.h);
      c.push_back(step.c);
    }
    state = {cat(h), Kind == Cell::lstm ? cat(c) : Tensor<float>()};
    return x;
  }

  Index layers_, directions_;
  std::vector<RecurrentWeights<float>> weights_;
  Dropout dropout_;
};

using Lstm = Recurrent<Cell::lstm>;
using Gru = Recurrent<Cell::gru>;

}  // namespace ego::nn
