#pragma once

#include <optional>
#include <vector>

#include "ego/adapt/parts.hpp"
#include "ego/ttm/recipe.hpp"
#include "ego/ttm/states.hpp"

namespace ego::ttm {

/// Each [batch, frames, width]. Audio and text are undefined in a model that lacks them.
struct Features {
  Tensor<float> visual, audio, text;

  /// x plus the text.
  Tensor<float> with_text(const Tensor<float>& x) const { return text.defined() ? x + text : x; }
  /// For a head that cannot do without a second stream.
  const Tensor<float>& second() const { return audio.defined() ? audio : visual; }
};

/// From features to logits [batch, frames, 4 + extra], and the features that those were read from.
class Temporal : public nn::Module {
 public:
  virtual adapt::Output operator()(const Features& x, nn::Cache& cache) const = 0;
  virtual Index feature_width(const Design& d) const { return d.width; }
  /// A loss on its extra outputs, if it has any. labels: [batch, frames].
  virtual Tensor<float> side_loss(const Tensor<float>& /*extra*/, const Tensor<Index>& /*labels*/) const {
    return {};
  }
};

/// A stack of windowed Transformer layers, and the four logits.
class Decoder : public nn::Module {
 public:
  explicit Decoder(const Design& d) : norm_(d.width), states_(d.width, kStates) {
    for (Index i = 0; i < d.layers; ++i) layers_.emplace_back(d.attention());
  }

  adapt::Output operator()(Tensor<float> x, nn::Cache& cache) const {
    for (const nn::WindowLayer& layer : layers_) x = layer(x, cache);
    x = norm_(x);
    return {states_(x), x};
  }

  void visit(nn::Visitor& v) override {
    v("layers", layers_);
    v("norm", norm_);
    v("states", states_);
  }

 private:
  std::vector<nn::WindowLayer> layers_;
  nn::LayerNorm norm_;
  nn::Linear states_;
};

/// The paper's (Eq. 6): the picture queries the sound, the text is added, and a Transformer follows.
class Fusion : public Temporal {
 public:
  Fusion(const Design& d, bool hears) : decoder_(d) {
    if (hears) cross_.emplace(d.attention());
  }

  adapt::Output operator()(const Features& x, nn::Cache& cache) const override {
    // The paper has no skip here; without one, the picture would only weight the sound.
    const Tensor<float> skip = x.with_text(x.visual);
    return decoder_(cross_ ? (*cross_)(x.visual, x.audio, skip, cache) : skip, cache);
  }

  void visit(nn::Visitor& v) override {
    v("cross", cross_);
    v("", decoder_);
  }

 private:
  std::optional<nn::WindowAttention> cross_;
  Decoder decoder_;
};

}  // namespace ego::ttm
