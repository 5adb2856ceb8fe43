#pragma once

#include <memory>
#include <vector>

#include "ego/nn/recurrent.hpp"
#include "ego/ttm/temporal.hpp"

// Our causal adaptations of the paper's five baselines, as small heads on the same encoders.
namespace ego::ttm {

/// Ego4D's: two LSTM layers on the picture, joined with the sound by two linear layers.
class Ego4d : public Temporal {
 public:
  explicit Ego4d(const Design& d)
      : lstm_(d.width, d.width, {.layers = 2, .dropout = d.dropout}),
        join_(2 * d.width, d.width),
        states_(d.width, kStates) {}

  adapt::Output operator()(const Features& x, nn::Cache& cache) const override {
    const Tensor<float> y =
        join_(cat({cache.recur(lstm_, x.visual), x.with_text(x.second())}, 2), {Activation::relu});
    return {states_(y), y};
  }

  void visit(nn::Visitor& v) override {
    v("lstm", lstm_);
    v("join", join_);
    v("states", states_);
  }

 private:
  nn::Lstm lstm_;
  nn::Linear join_, states_;
};

/// Streaming ASD: a causal convolution on both streams, then a Transformer with a limited past.
class StreamingAsd : public Temporal {
 public:
  explicit StreamingAsd(const Design& d) : conv_(2 * d.width, d.width, 3), decoder_(d) {}

  adapt::Output operator()(const Features& x, nn::Cache& cache) const override {
    return decoder_(x.with_text(conv_(cat({x.visual, x.second()}, 2), cache, Activation::gelu)), cache);
  }

  void visit(nn::Visitor& v) override {
    v("conv", conv_);
    v("", decoder_);
  }

 private:
  nn::CausalConv conv_;
  Decoder decoder_;
};

/// CMeRT: learned queries, one to a head, compress a past four windows long. A decoder reads that with the
/// recent frames, and predicts the states of the near future, which refine the present one.
class Cmert : public Temporal {
 public:
  explicit Cmert(const Design& d)
      : queries_(nn::normal_parameter({d.width}, 1)),
        join_(2 * d.width, d.width),
        memory_({d.width, d.heads, 4 * d.window, true, d.dropout}),
        decoder_(d),
        future_(d.width, kAhead * kStates),
        refine_(d.width + kAhead * kStates, kStates) {}

  adapt::Output operator()(const Features& x, nn::Cache& cache) const override {
    const Tensor<float> now = x.with_text(join_(cat({x.visual, x.second()}, 2)));
    const auto [first, y] = decoder_(memory_(expand(queries_, now.shape()), now, now, cache), cache);
    const Tensor<float> future = future_(y);
    return {cat({refine_(cat({y, tanh(future)}, 2), {.add = first}), future}, 2), y};
  }

  Tensor<float> side_loss(const Tensor<float>& future, const Tensor<Index>& labels) const override {
    const Shape shape = labels.shape() + Dims{kAhead};
    const Tensor<Index> later = generate<Index>(shape, [&, frames = shape[1]](Index i) {
      const Index frame = i / kAhead % frames + 2 * (i % kAhead + 1);
      return frame < frames ? labels.at({i / kAhead / frames, frame}) : kUnlabelled;
    });
    return 0.5F * cross_entropy(reshape(future, shape + Dims{kStates}), later);
  }

  void visit(nn::Visitor& v) override {
    v("queries", queries_);
    v("join", join_);
    v("memory", memory_);
    v("decoder", decoder_);
    v("future", future_);
    v("refine", refine_);
  }

 private:
  static constexpr Index kAhead = 4;  // moments, two frames apart

  Tensor<float> queries_;
  nn::Linear join_;
  nn::WindowAttention memory_;
  Decoder decoder_;
  nn::Linear future_, refine_;
};

/// LoCoNet: cross-attention both ways, then three times a convolution over seven frames and self-attention.
/// A set holds one face a frame, so the convolution does not also run across faces.
class Loconet : public Temporal {
 public:
  explicit Loconet(const Design& d)
      : hear_(d.attention()),
        see_(d.attention()),
        join_(2 * d.width, d.width),
        states_(d.width, kStates),
        norm_(d.width) {
    for (int i = 0; i < 3; ++i) convs_.emplace_back(d.width, d.width, 7), layers_.emplace_back(d.attention());
  }

  adapt::Output operator()(const Features& x, nn::Cache& cache) const override {
    const Tensor<float> visual = hear_(x.visual, x.second(), x.visual, cache);
    const Tensor<float> audio = see_(x.second(), x.visual, x.second(), cache);
    Tensor<float> y = x.with_text(join_(cat({visual, audio}, 2)));
    for (std::size_t i = 0; i < convs_.size(); ++i)
      y = layers_[i](y + convs_[i](y, cache, Activation::gelu), cache);
    y = norm_(y);
    return {states_(y), y};
  }

  void visit(nn::Visitor& v) override {
    v("hear", hear_);
    v("see", see_);
    v("join", join_);
    v("convs", convs_);
    v("layers", layers_);
    v("norm", norm_);
    v("states", states_);
  }

 private:
  nn::WindowAttention hear_, see_;
  nn::Linear join_, states_;
  std::vector<nn::CausalConv> convs_;
  std::vector<nn::WindowLayer> layers_;
  nn::LayerNorm norm_;
};

/// ProTAS without its task graph: four stages of ten dilated convolutions. In each, a GRU regresses the
/// progress through the present run, which joins the logits.
class Protas : public Temporal {
 public:
  explicit Protas(const Design& d) {
    for (Index i = 0; i < kStages; ++i) stages_.emplace_back(i == 0 ? 2 * d.width : kStates, d.width / 2);
  }

  adapt::Output operator()(const Features& x, nn::Cache& cache) const override {
    Tensor<float> y = cat({x.with_text(x.visual), x.second()}, 2), hidden;
    pool::Vector<Tensor<float>> outputs;  // the last stage's first
    for (const Stage& stage : stages_) {
      hidden = stage.features(y, cache);
      outputs.insert(outputs.begin(), stage.outputs(hidden, cache));
      y = softmax(narrow(outputs[0], 2, 0, kStates));
    }
    return {cat(outputs, 2), hidden};
  }

  Index feature_width(const Design& d) const override { return d.width / 2; }

  /// The last stage's progress, then the other stages' logits and progress.
  Tensor<float> side_loss(const Tensor<float>& extra, const Tensor<Index>& labels) const override {
    const Tensor<float> target = progress(labels);
    Tensor<float> loss = zeros({});
    for (Index at = 0; at < extra.dim(2); at += kStates + 1) {
      loss = loss + mse_loss(select(extra, 2, at), target, target < 0);
      if (at > 0) loss = loss + cross_entropy(slice(extra, 2, at - kStates, at), labels);
    }
    return loss / kStages;
  }

  void visit(nn::Visitor& v) override { v("stages", stages_); }

 private:
  static constexpr Index kStages = 4;

  class Stage : public nn::Module {
   public:
    Stage(Index inputs, Index width)
        : in_(inputs, width), gru_(width, width), progress_(width, 1), states_(width + 1, kStates) {
      // Dilations go up to 16, twice: a longer one would reach past a training clip, and never be learned.
      for (int i = 0; i < 10; ++i)
        convs_.emplace_back(width, width, 3, 1 << i % 5), mixes_.emplace_back(width, width);
    }

    Tensor<float> features(const Tensor<float>& x, nn::Cache& cache) const {
      Tensor<float> y = in_(x);
      for (std::size_t i = 0; i < convs_.size(); ++i)
        y = mixes_[i](convs_[i](y, cache, Activation::relu), {.add = y});
      return y;
    }

    /// Logits and progress, side by side.
    Tensor<float> outputs(const Tensor<float>& y, nn::Cache& cache) const {
      const Tensor<float> progress = progress_(cache.recur(gru_, y), {Activation::sigmoid});
      return cat({states_(cat({y, progress}, 2)), progress}, 2);
    }

    void visit(nn::Visitor& v) override {
      v("in", in_);
      v("convs", convs_);
      v("mixes", mixes_);
      v("gru", gru_);
      v("progress", progress_);
      v("states", states_);
    }

   private:
    nn::Linear in_;
    std::vector<nn::CausalConv> convs_;
    std::vector<nn::Linear> mixes_;
    nn::Gru gru_;
    nn::Linear progress_, states_;
  };

  /// From 0 to 1 through each labelled run that lies wholly inside its clip; elsewhere -1.
  static Tensor<float> progress(const Tensor<Index>& labels) {
    const Tensor<float> shares = full(labels.shape(), -1.F);
    for (Index clip = 0; clip < labels.dim(0); ++clip) {
      const std::vector<Index> own = to_vector(select(labels, 0, clip));
      for (const Range run : runs_of(own)) {
        if (run.begin > 0 && run.end < std::ssize(own) && own[run.begin] != kUnlabelled)
          assign(slice(select(shares, 0, clip), 0, run.begin, run.end),
                 (arange<float>(run.size()) + 1) / static_cast<float>(run.size()));
      }
    }
    return shares;
  }

  std::vector<Stage> stages_;
};

inline std::shared_ptr<Temporal> make_temporal(const Design& d, bool hears) {
  if (d.temporal == "transformer") return std::make_shared<Fusion>(d, hears);
  if (!d.causal) fail_in("causal", "only the transformer can look ahead, not '", d.temporal, "'");
  if (d.temporal == "ego4d") return std::make_shared<Ego4d>(d);
  if (d.temporal == "streaming_asd") return std::make_shared<StreamingAsd>(d);
  if (d.temporal == "cmert") return std::make_shared<Cmert>(d);
  if (d.temporal == "loconet") return std::make_shared<Loconet>(d);
  if (d.temporal == "protas") return std::make_shared<Protas>(d);
  fail_in("temporal", "'", d.temporal,
          "' is not one of transformer, ego4d, streaming_asd, cmert, loconet and protas");
}

}  // namespace ego::ttm
