#pragma once

#include <cmath>
#include <numbers>
#include <optional>
#include <vector>

#include "ego/nn/conv.hpp"
#include "ego/ops/attention.hpp"
#include "ego/ops/reduce.hpp"
#include "ego/signal/log_mel.hpp"
#include "ego/signal/stft.hpp"

// Whisper's networks (Radford and others, 2023), with the parameter names of transformers.
// front/transcriber.hpp turns sound into words with them.
namespace ego::models {

struct WhisperConfig {
  Index width = 384, heads = 6, layers = 4, vocabulary = 51865;

  static WhisperConfig tiny() { return {}; }
  static WhisperConfig base() { return {512, 8, 6}; }
};

/// Sound at 16 kHz, [samples] -> [1, 80, frames], a frame every 10 ms. The published model hears 30 s.
class WhisperFeatures {
 public:
  Tensor<float> operator()(const Tensor<float>& sound) const {
    const Tensor<float> x = log(clamp(linear(slice(spectrogram_(sound), 0, 0, -1), filters_), 1e-10F)) /
                            std::numbers::ln10_v<float>;
    return unsqueeze(transpose(clamp(x, max(x).item() - 8) / 4 + 1), 0);
  }

 private:
  Spectrogram spectrogram_;
  Weight<float> filters_ = mel_filters(16000, 201, 80);
};

/// Keys and values, [batch * heads, steps, 64] each. A head's lie together, so a query streams through them.
struct WhisperMemory {
  Tensor<float> keys, values;
};

/// Of one layer of the decoder.
struct WhisperCache {
  WhisperMemory sound, text;
  Tensor<float> queries;  // each step's, to the sound; they tell when a token was said
};

class WhisperLayer : public nn::Module {
 public:
  WhisperLayer(const WhisperConfig& c, bool decodes)
      : self_(c), norm_(c.width), widen_(c.width, 4 * c.width), narrow_(4 * c.width, c.width) {
    if (decodes) cross_.emplace(c);
  }

  WhisperMemory remember(const Tensor<float>& sound) const { return cross_->remember(sound); }

  /// [batch, steps, width]. The decoder has a cache, which it extends.
  Tensor<float> operator()(Tensor<float> x, WhisperCache* cache = nullptr) const {
    const auto extend = [](Tensor<float>& past, const Tensor<float>& more) {
      return past = past.defined() ? cat({past, more}, 1) : more;
    };
    const Tensor<float> normed = self_.norm(x);
    WhisperMemory own = self_.remember(normed);
    if (cache != nullptr) own = {extend(cache->text.keys, own.keys), extend(cache->text.values, own.values)};
    x = self_(x, self_.by_head(self_.query(normed)), own, cache != nullptr);
    if (cache != nullptr) {
      const Tensor<float> queries = cross_->by_head(cross_->query(cross_->norm(x)));
      extend(cache->queries, queries);
      x = (*cross_)(x, queries, cache->sound, false);
    }
    return narrow_(widen_(norm_(x), {Activation::gelu}), {.add = x});
  }

  void visit(nn::Visitor& v) override {
    self_.visit("self_attn", v);
    if (cross_) cross_->visit("encoder_attn", v);
    v("final_layer_norm", norm_);
    v("fc1", widen_);
    v("fc2", narrow_);
  }

 private:
  struct Attention {
    Index heads;
    nn::LayerNorm norm;
    nn::Linear query, key, value, out;

    explicit Attention(const WhisperConfig& c)
        : heads(c.heads),
          norm(c.width),
          query(c.width, c.width),
          key(c.width, c.width, false),
          value(c.width, c.width),
          out(c.width, c.width) {}

    Tensor<float> by_head(const Tensor<float>& x) const {
      return flatten(contiguous(transpose(reshape(x, {x.dim(0), x.dim(1), heads, -1}), 1, 2)), 0, 1);
    }
    WhisperMemory remember(const Tensor<float>& x) const { return {by_head(key(x)), by_head(value(x))}; }

    /// x plus what its queries find.
    Tensor<float> operator()(const Tensor<float>& x, const Tensor<float>& queries,
                             const WhisperMemory& memory, bool causal) const {
      const Tensor<float> found = attention(queries, memory.keys, memory.values, 1, {causal});
      return out(reshape(transpose(reshape(found, {x.dim(0), heads, x.dim(1), -1}), 1, 2), x.shape()),
                 {.add = x});
    }

    void visit(const std::string& name, nn::Visitor& v) {
      v(name + "_layer_norm", norm);
      v(name + ".q_proj", query), v(name + ".k_proj", key), v(name + ".v_proj", value),
          v(name + ".out_proj", out);
    }
  };

  Attention self_;
  std::optional<Attention> cross_;
  nn::LayerNorm norm_;
  nn::Linear widen_, narrow_;
};

class WhisperEncoder : public nn::Module {
 public:
  explicit WhisperEncoder(const WhisperConfig& c = {})
      : first_(80, c.width, 3, {.padding = 1}),
        second_(c.width, c.width, 3, {.stride = 2, .padding = 1}),
        positions_(1500, c.width),
        norm_(c.width) {
    for (Index i = 0; i < c.layers; ++i) layers_.emplace_back(c, false);
  }

  /// [batch, 80, frames] of at most 3,000 frames -> [batch, frames / 2, width].
  Tensor<float> operator()(const Tensor<float>& features) const {
    Tensor<float> x =
        transpose(second_(first_(features, {.act = Activation::gelu}), {.act = Activation::gelu}));
    x += narrow(positions_.weight, 0, 0, x.dim(1));
    for (const WhisperLayer& layer : layers_) x = layer(x);
    return norm_(x);
  }

  void visit(nn::Visitor& v) override {
    v("conv1", first_);
    v("conv2", second_);
    v("embed_positions", positions_);
    v("layers", layers_);
    v("layer_norm", norm_);
  }

 private:
  nn::Conv1d first_, second_;
  nn::Embedding positions_;
  std::vector<WhisperLayer> layers_;
  nn::LayerNorm norm_;
};

class WhisperDecoder : public nn::Module {
 public:
  static constexpr Index kMostTokens = 448;
  using State = pool::Vector<WhisperCache>;

  explicit WhisperDecoder(const WhisperConfig& c = {})
      : tokens_(c.width, c.vocabulary, false), positions_(kMostTokens, c.width), norm_(c.width) {
    for (Index i = 0; i < c.layers; ++i) layers_.emplace_back(c, true);
  }

  /// From the encoder's output.
  State start(const Tensor<float>& sound) const {
    State state;
    for (const WhisperLayer& layer : layers_) state.push_back({layer.remember(sound), {}, {}});
    return state;
  }

  /// More tokens [batch, steps] -> their features [batch, steps, width].
  Tensor<float> operator()(const Tensor<Index>& tokens, State& state) const {
    const Index before = state[0].text.keys.defined() ? state[0].text.keys.dim(1) : 0;
    Tensor<float> x =
        embedding(tokens_.weight.values(), tokens) + narrow(positions_.weight, 0, before, tokens.dim(1));
    for (std::size_t i = 0; i < layers_.size(); ++i) x = layers_[i](x, &state[i]);
    return norm_(x);
  }

  /// Of the next token. They cost more than all the layers, so ask only for the steps that need them.
  Tensor<float> logits(const Tensor<float>& features) const { return tokens_(features); }

  void visit(nn::Visitor& v) override {
    v("embed_tokens", tokens_);
    v("embed_positions", positions_);
    v("layers", layers_);
    v("layer_norm", norm_);
  }

 private:
  nn::Linear tokens_;  // its rows are the embeddings too
  nn::Embedding positions_;
  std::vector<WhisperLayer> layers_;
  nn::LayerNorm norm_;
};

class Whisper : public nn::Module {
 public:
  explicit Whisper(const WhisperConfig& config = {}) : encoder(config), decoder(config) {}

  void visit(nn::Visitor& v) override {
    v("model.encoder", encoder);
    v("model.decoder", decoder);
  }

  WhisperEncoder encoder;
  WhisperDecoder decoder;
};

}  // namespace ego::models
