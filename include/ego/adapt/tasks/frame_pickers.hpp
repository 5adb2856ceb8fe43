#pragma once

#include <bit>
#include <vector>

#include "ego/adapt/policy.hpp"
#include "ego/adapt/tasks/events.hpp"
#include "ego/nn/attention.hpp"
#include "ego/nn/conv.hpp"
#include "ego/nn/recurrent.hpp"
#include "ego/ops/loss.hpp"
#include "ego/signal/log_mel.hpp"
#include "ego/train/loop.hpp"

// Policies that leave all other sensors on, and choose which frames of the video are encoded.
namespace ego::adapt {

/// Its margins are [batch, picks, frames]: a score of every frame for each pick.
class FramePicker : public Policy {
 public:
  const Sensor& video() const { return layout().sensors()[layout().first(Gating::frames)]; }
  const Sensor& audio() const { return layout().sensors()[audio_]; }

  /// Open frames [batch, frames] -> all gates.
  Tensor<float> gates_for(const Tensor<float>& frames) const {
    const Range own = layout().of(layout().first(Gating::frames));
    return unsqueeze(pad(frames, 1, own.begin, layout().count() - own.end, {.value = 1}), 1);
  }

  Tensor<float> choose(const Tensor<float>& margins) const override {
    const Tensor<Index> best = topk(margins, std::clamp<Index>(each_.item(), 1, margins.dim(2))).indices;
    return gates_for(max(one_hot(best, margins.dim(2)), {1, 2}));
  }
  Tensor<float> draw(const Tensor<float>& margins, double temperature) const override {
    return gates_for(sum(gumbel_softmax(margins, {.temperature = temperature}), 1));
  }
  /// The budget is the share of the frames that a pick takes, and that is at least one.
  void calibrate(const Loader& /*loader*/, std::span<const Item> /*items*/, double budget) override {
    *each_.mutable_data() =
        std::max<Index>(static_cast<Index>(budget * static_cast<double>(video().window) + 1e-9), 1);
  }

  void visit(nn::Visitor& v) override {
    v("norm", norm_);
    v.buffer("frames", each_);
    Policy::visit(v);
  }

 protected:
  static constexpr Index kBands = 40, kSpectra = 4, kHeard = kBands * kSpectra;  // for each frame

  explicit FramePicker(const GateLayout& layout)
      : Policy(layout), audio_(Schema{layout.sensors()}.first(SensorKind::audio)) {
    const Index hop = std::max<Index>(std::llround(audio().rate / video().rate / kSpectra), 1);
    const auto size = static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(2 * hop)));
    log_mel_.emplace(LogMelOptions{audio().rate, {size, hop}, kBands});
  }

  /// Sound [n, samples, channels] -> [n, frames, kHeard].
  Tensor<float> hear(const Tensor<float>& sound, Index frames) const {
    const Tensor<float> spectra = as_features([&] {
      return resize(unsqueeze((*log_mel_)(mean(sound, 2)), 1), {frames * kSpectra, kBands},
                    Interpolation::nearest);
    });
    return reshape(norm_(reshape(spectra, {-1, kBands})), {-1, frames, kHeard});
  }
  Tensor<float> hear(const Batch& batch) const {
    return hear(layout().windows(batch, audio_).as<float>(), video().window);
  }

 private:
  Index audio_;
  std::optional<LogMel> log_mel_;
  nn::BatchNorm norm_{kBands};
  Tensor<Index> each_ = ones<Index>({});
};

struct PreviewSize {
  Index width = 64, layers = 2, heads = 4, context = 64;

  void declare(Settings& s) {
    s.add("policy.preview.width", width, 8, 1024, "of the audio preview; a multiple of 4 and of the heads");
    s.add("policy.preview.layers", layers, 1, 8, "of attention, and as many recurrent convolutions");
    s.add("policy.preview.heads", heads, 1, 64, "of that attention");
    s.add("policy.preview.context", context, 8, 4096,
          "frames of an untrimmed recording that it hears at once");
  }
};

/// The paper's audio preview (Eq. 10). Attention and recurrent convolutions run side by side, with a learned
/// handshake after each layer, and an LSTM scores each frame. It looks ahead, so it works offline.
class Preview : public FramePicker {
 public:
  Preview(const GateLayout& layout, const PreviewSize& size)
      : FramePicker(layout),
        context_(round_up(size.context, 4)),
        embed_(kHeard, size.width),
        rho_(nn::parameter(full({size.layers}, 0.5F))),
        lstm_(size.width, size.width),
        scores_(size.width, 2) {
    if (size.width % 4 != 0) fail_in("policy.preview.width", "must be a multiple of 4, not ", size.width);
    for (Index i = 0; i < size.layers; ++i)
      attention_.emplace_back(size.width, size.heads), recurrent_.emplace_back(size.width);
  }

  bool reads(const Sensor& sensor) const override { return sensor.name == audio().name; }
  Tensor<float> margins(const Batch& batch) const override {
    return unsqueeze(select(scores(hear(batch)), 2, 1), 1);
  }

  /// On stretches from anywhere in the recordings, the first score learns a Gaussian at each action's centre.
  Tensor<float> own_loss(const Loader& training) const override {
    if (!training.schema().has_target("span")) return {};
    constexpr Index kStretches = 16;
    const double rate = video().rate;
    Rng& rng = default_rng();
    std::vector<Item> items;
    const Tensor<float> target = zeros({kStretches, context_});
    for (Index i = 0; i < kStretches; ++i) {
      const Index number = rng.below(std::ssize(training.recordings()));
      const Recording& recording = training.recordings()[number];
      const Index first = rng.below(recording.tensors.at(video().name).dim(0) + 1) - context_ / 2;
      // Noise hides where actions start and end, so most stretches get the first condition.
      items.push_back(
          stretch(number, first, i % 4 != 0 ? 0 : rng.below(std::ssize(training.schema().conditions))));
      items.back().seed = rng.bits();
      float* curve = target.mutable_data() + i * context_;
      for (const auto& [start, end] : spans_of(recording)) {
        const double deviation = std::max((end - start) / 6, 0.7 / rate);
        for (Index k = 0; k < context_; ++k) {
          const double z = (frame_time(first + k, rate) - (start + end) / 2) / deviation;
          if (std::abs(z) < 4) curve[k] = std::max(curve[k], static_cast<float>(std::exp(-z * z / 2)));
        }
      }
    }
    return kEventWeight * binary_cross_entropy(select(scores(training, items), 2, 0), target);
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
    return {to_vector(select(all, 1, 0)), to_vector(select(all, 1, 1))};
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
  static constexpr float kEventWeight = 20;

  /// Takes [time, width] as an image, pools each filter's result to four values a step, and ends in a BiLSTM.
  class RecurrentConv : public nn::Module {
   public:
    explicit RecurrentConv(Index width)
        : conv_(1, width / 4, 3, {.padding = 1, .bias = false}),
          norm_(width / 4),
          lstm_(width, width / 2, {.bidirectional = true}) {}

    Tensor<float> operator()(const Tensor<float>& x) const {
      const Tensor<float> maps =
          conv_(unsqueeze(x, 1), {.norm = &norm_, .act = Activation::relu, .max_pool = {1, x.dim(2) / 4}});
      return lstm_(flatten(permute(maps, {0, 2, 3, 1}), 2));
    }

    void visit(nn::Visitor& v) override {
      v("conv", conv_);
      v("norm", norm_);
      v("lstm", lstm_);
    }

   private:
    nn::Conv2d conv_;
    nn::BatchNorm norm_;
    nn::Lstm lstm_;
  };

  /// [n, frames, kHeard] -> [n, frames, 2], as in FrameScores.
  Tensor<float> scores(const Tensor<float>& heard) const {
    Tensor<float> attended = embed_(heard), local = attended;
    for (Index i = 0; i < rho_.numel(); ++i) {
      attended = attention_[i](attended, {}, attended);
      local = recurrent_[i](local) + select(rho_, 0, i) * attended;
    }
    return scores_(lstm_(local));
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
  nn::Linear embed_;
  std::vector<nn::MultiheadAttention> attention_;
  std::vector<RecurrentConv> recurrent_;
  Tensor<float> rho_;
  nn::Lstm lstm_;
  nn::Linear scores_;
  Tensor<float> rule_ = zeros({3});
};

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
