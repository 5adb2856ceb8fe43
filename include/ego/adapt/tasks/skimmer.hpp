#pragma once

#include "ego/adapt/tasks/frame_picker.hpp"
#include "ego/nn/linear.hpp"
#include "ego/nn/recurrent.hpp"

namespace ego::adapt {

/// After ListenToLook: an LSTM picks each next moment, by attention over every frame's sound and thumbnail.
class Skimmer : public FramePicker {
 public:
  Skimmer(const GateLayout& layout, Index width)
      : FramePicker(layout),
        embed_(kHeard + video().shape[0] * kSide * kSide, width),
        keys_(width, width),
        query_(width, width),
        lstm_(width, width) {}

  bool reads(const Sensor& sensor) const override {
    return sensor.name == audio().name || sensor.name == video().name;
  }

  Tensor<float> margins(const Batch& batch) const override {
    const Tensor<float> seen = as_features([&] {
      const Tensor<float> frames = cast<float>(layout().windows(batch, layout().first(Gating::frames)));
      return reshape(resize(flatten(frames, 0, 1), {kSide, kSide}), {frames.dim(0), frames.dim(1), -1}) / 64 -
             2;
    });
    const Tensor<float> cheap = embed_(cat({hear(batch), seen}, 2), {Activation::relu}),
                        keys = transpose(keys_(cheap));
    Tensor<float> attended = mean(cheap, 1, true);
    nn::Lstm::State state;
    pool::Vector<Tensor<float>> picks;
    for (Index i = 0; i < kMoments; ++i) {
      picks.push_back(matmul(query_(lstm_(attended, state)), keys));
      attended = matmul(softmax(picks.back()), cheap);
    }
    return cat(picks, 1);
  }

  void visit(nn::Visitor& v) override {
    v("embed", embed_);
    v("keys", keys_);
    v("query", query_);
    v("lstm", lstm_);
    FramePicker::visit(v);
  }

 private:
  static constexpr Index kSide = 8, kMoments = 3;

  nn::Linear embed_, keys_, query_;
  nn::Lstm lstm_;
};

}  // namespace ego::adapt
