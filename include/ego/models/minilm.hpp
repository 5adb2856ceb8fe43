#pragma once

#include <vector>

#include "ego/nn/norm.hpp"
#include "ego/ops/attention.hpp"
#include "ego/ops/reduce.hpp"

// The sentence encoder all-MiniLM-L6-v2 (Wang and others, 2020; Reimers and Gurevych, 2019): a BERT, with the
// parameter names of transformers.
namespace ego::models {

struct MiniLmConfig {
  Index width = 384, heads = 12, layers = 6, vocabulary = 30522, positions = 512;
};

class MiniLm : public nn::Module {
 public:
  explicit MiniLm(const MiniLmConfig& c = {})
      : words_(c.vocabulary, c.width),
        positions_(c.positions, c.width),
        types_(2, c.width),
        norm_(c.width, kEpsilon),
        pooler_(c.width, c.width),
        position_ids_(unsqueeze(arange<Index>(c.positions), 0)) {
    for (Index i = 0; i < c.layers; ++i) layers_.emplace_back(c.width, c.heads);
  }

  /// Word pieces [batch, steps] -> the mean of their features at unit length, [batch, width]. `padding`, if
  /// given, marks the steps to leave out.
  Tensor<float> operator()(const Tensor<Index>& pieces, const Tensor<bool>& padding = {}) const {
    Tensor<float> x =
        norm_(words_(pieces) + select(types_.weight, 0, 0) + narrow(positions_.weight, 0, 0, pieces.dim(1)));
    for (const Layer& layer : layers_) x = layer(x, padding);
    return normalize(sum(padding.defined() ? masked_fill(x, unsqueeze(padding, 2), 0) : x, 1), 1);
  }

  void visit(nn::Visitor& v) override {
    v("embeddings.word_embeddings", words_);
    v("embeddings.position_embeddings", positions_);
    v("embeddings.token_type_embeddings", types_);
    v("embeddings.LayerNorm", norm_);
    v("encoder.layer", layers_);
    v("pooler.dense", pooler_);  // these two are in the published file, but unused
    v.buffer("embeddings.position_ids", position_ids_);
  }

 private:
  static constexpr double kEpsilon = 1e-12;

  class Layer : public nn::Module {
   public:
    Layer(Index width, Index heads)
        : heads_(heads),
          query_(width, width),
          key_(width, width),
          value_(width, width),
          out_(width, width),
          widen_(width, 4 * width),
          narrow_(4 * width, width),
          attended_(width, kEpsilon),
          fed_(width, kEpsilon) {}

    Tensor<float> operator()(Tensor<float> x, const Tensor<bool>& padding) const {
      x = attended_(out_(attention(query_(x), key_(x), value_(x), heads_, {.padding = padding}), {.add = x}));
      return fed_(narrow_(widen_(x, {Activation::gelu}), {.add = x}));
    }

    void visit(nn::Visitor& v) override {
      v("attention.self.query", query_);
      v("attention.self.key", key_);
      v("attention.self.value", value_);
      v("attention.output.dense", out_);
      v("attention.output.LayerNorm", attended_);
      v("intermediate.dense", widen_);
      v("output.dense", narrow_);
      v("output.LayerNorm", fed_);
    }

   private:
    Index heads_;
    nn::Linear query_, key_, value_, out_, widen_, narrow_;
    nn::LayerNorm attended_, fed_;
  };

  nn::Embedding words_, positions_, types_;
  nn::LayerNorm norm_;
  std::vector<Layer> layers_;
  nn::Linear pooler_;
  Tensor<Index> position_ids_;
};

}  // namespace ego::models
