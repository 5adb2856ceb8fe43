#pragma once

#include <vector>

#include "ego/adapt/tasks/events.hpp"
#include "ego/adapt/tasks/frame_picker.hpp"
#include "ego/nn/attention.hpp"
#include "ego/nn/conv.hpp"
#include "ego/nn/recurrent.hpp"
#include "ego/ops/loss.hpp"

namespace ego::adapt {

struct PreviewSize {
  Index width = 64, layers = 2, heads = 4, context = 64;
  double events = 100;

  void declare(Settings& s) {
    s.add("policy.preview.width", width, 8, 1024, "of the audio preview; a multiple of 4 and of the heads");
    s.add("policy.preview.layers", layers, 1, 8, "of attention, and as many recurrent convolutions");
    s.add("policy.preview.heads", heads, 1, 64, "of that attention");
    s.add("policy.preview.context", context, 8, 4096,
          "frames of an untrimmed recording that it hears at once");
    s.add("policy.preview.events", events, 0, 1e6,
          "weight of the loss that finds actions in untrimmed recordings");
  }
};

/// The paper's audio preview (Eq. 10). Attention and recurrent convolutions run side by side, with a learned
/// handshake after each layer, and an LSTM scores each frame. It looks ahead, so it works offline.
class Preview : public FramePicker {
 public:
  Preview(const GateLayout& layout, const PreviewSize& size)
      : FramePicker(layout),
        context_(round_up(size.context, 4)),
        weight_(static_cast<float>(size.events)),
        embed_(kHeard, size.width),
        rho_(nn::parameter(full({size.layers}, 0.5F))),
        lstm_(size.width, size.width),
        scores_(size.width, kSpectra + 1) {
    if (size.width % 4 != 0) fail_in("policy.preview.width", "must be a multiple of 4, not ", size.width);
    for (Index i = 0; i < size.layers; ++i)
      attention_.emplace_back(size.width, size.heads), recurrent_.emplace_back(size.width);
  }

  bool reads(const Sensor& sensor) const override { return sensor.name == audio().name; }
  Tensor<float> margins(const Batch& batch) const override {
    return unsqueeze(select(scores(hear(batch)), 2, kSpectra), 1);
  }

  /// On stretches from anywhere in the recordings, it learns a Gaussian at each action's centre.
  Tensor<float> own_loss(const Loader& training) const override {
    if (!training.schema().has_target("span")) return {};
    constexpr Index kStretches = 16;
    const double rate = video().rate;
    Rng& rng = default_rng();
    std::vector<Item> items;
    const Tensor<float> target = zeros({kStretches, context_, kSpectra});
    for (Index i = 0; i < kStretches; ++i) {
      const Index number = rng.below(std::ssize(training.recordings()));
      const Recording& recording = training.recordings()[number];
      const Index first = rng.below(recording.tensors.at(video().name).dim(0) + 1) - context_ / 2;
      // Noise hides where actions start and end, so most stretches get the first condition.
      items.push_back(
          stretch(number, first, i % 4 != 0 ? 0 : rng.below(std::ssize(training.schema().conditions))));
      items.back().seed = rng.bits();
      const double offset = rng.uniform(-0.5, 0.5) / rate;  // off the frames' grid, as jittered examples are
      items.back().time += offset;
      float* curve = target.mutable_data() + i * context_ * kSpectra;
      for (const auto& [start, end] : spans_of(recording)) {
        const double deviation = std::max((end - start) / 6, 0.6 / rate);
        for (Index k = 0; k < context_ * kSpectra; ++k) {
          const double z =
              (frame_time(first * kSpectra + k, rate * kSpectra) + offset - (start + end) / 2) / deviation;
          if (std::abs(z) < 4) curve[k] = std::max(curve[k], static_cast<float>(std::exp(-z * z / 2)));
        }
      }
    }
    return weight_ * binary_cross_entropy(narrow(scores(training, items), 2, 0, kSpectra), target);
  }

  void tune(const Loader& validation) override {
    if (!validation.schema().has_target("span")) return;
    std::vector<FrameScores> all;
    for (Index i = 0; i < std::ssize(validation.recordings()); ++i) all.push_back(listen(validation, i, 0));
    const EventRule rule = tuned_rule(all, validation.recordings(), video().rate, video().window);
    assign(rule_,
           tensor({3}, {rule.threshold, static_cast<float>(rule.window), static_cast<float>(rule.reach)}));
  }

  /// Whether it was trained on untrimmed recordings, and so can find events in one.
  bool finds_events() const { return rule_.at({1}) > 0; }
  EventRule rule() const { return {rule_.at({0}), std::llround(rule_.at({1})), std::llround(rule_.at({2}))}; }

  /// A whole recording, in overlapping stretches of which the middle halves count.
  FrameScores listen(const Loader& loader, Index recording, Index condition) const {
    const NoGrad no_grad;
    const Index frames = loader.recordings()[recording].tensors.at(video().name).dim(0);
    std::vector<Item> items;
    for (Index first = 0; first < frames; first += context_ / 2)
      items.push_back(stretch(recording, first - context_ / 4, condition));
    std::vector<Tensor<float>> parts;
    for (const auto some : batches_of(items, 16))
      parts.push_back(flatten(narrow(scores(loader, some), 1, context_ / 4, context_ / 2), 0, 1));
    const Tensor<float> all = narrow(cat(parts), 0, 0, frames);
    return {to_vector(narrow(all, 1, 0, kSpectra)), to_vector(select(all, 1, kSpectra))};
  }

  void visit(nn::Visitor& v) override {
    v("embed", embed_);
    v("attention", attention_);
    v("recurrent", recurrent_);
    v("rho", rho_);
    v("lstm", lstm_);
    v("scores", scores_);
    v.buffer("rule", rule_);
    FramePicker::visit(v);
  }

 private:
  /// Takes [time, width] as an image, pools each filter's result to four values a step, and ends in a BiLSTM.
  /// That also gets the input, most of which the pooling would lose. The paper's batch norm is a layer norm
  /// here: examples and stretches of recordings have different statistics, and their mean fits neither.
  class RecurrentConv : public nn::Module {
   public:
    explicit RecurrentConv(Index width)
        : conv_(1, width / 4, 3, {.padding = 1}),
          norm_(width),
          lstm_(width, width / 2, {.bidirectional = true}) {}

    Tensor<float> operator()(const Tensor<float>& x) const {
      const Tensor<float> maps =
          conv_(unsqueeze(x, 1), {.act = Activation::relu, .max_pool = {1, x.dim(2) / 4}});
      return lstm_(norm_(flatten(permute(maps, {0, 2, 3, 1}), 2) + x));
    }

    void visit(nn::Visitor& v) override {
      v("conv", conv_);
      v("norm", norm_);
      v("lstm", lstm_);
    }

   private:
    nn::Conv2d conv_;
    nn::LayerNorm norm_;
    nn::Lstm lstm_;
  };

  /// [n, frames, kHeard] -> [n, frames, kSpectra + 1]: FrameScores' centres, and then how telling it is.
  Tensor<float> scores(const Tensor<float>& heard) const {
    Tensor<float> attended = embed_(heard), local = attended;
    for (Index i = 0; i < rho_.numel(); ++i) {
      attended = attention_[i](attended, {}, attended);
      local = recurrent_[i](local) + select(rho_, 0, i) * attended;
    }
    return scores_(lstm_(local) + local);
  }

  Tensor<float> scores(const Loader& loader, std::span<const Item> stretches) const {
    Sensor sound = audio();
    sound.window = std::llround(static_cast<double>(context_) / video().rate * sound.rate);
    return scores(hear(as_features([&] { return loader.windows(sound, stretches).as<float>(); }), context_));
  }

  /// The context that starts at frame `first`.
  Item stretch(Index recording, Index first, Index condition) const {
    return Loader::moment(recording,
                          (static_cast<double>(first) + static_cast<double>(context_) / 2) / video().rate,
                          condition);
  }

  Index context_;
  float weight_;
  nn::Linear embed_;
  std::vector<nn::MultiheadAttention> attention_;
  std::vector<RecurrentConv> recurrent_;
  Tensor<float> rho_;
  nn::Lstm lstm_;
  nn::Linear scores_;
  Tensor<float> rule_ = zeros({3});
};

}  // namespace ego::adapt
