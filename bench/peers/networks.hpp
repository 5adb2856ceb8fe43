#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <ego/io/json.hpp>
#include <ego/models.hpp>
#include <ego/nn.hpp>
#include <ego/ops.hpp>

// The networks of networks.py, from Ego's public modules.
namespace yardstick {

using namespace ego;
using Floats = Tensor<float>;

class Network : public nn::Module {
 public:
  virtual Floats operator()(const TensorMap& inputs) const = 0;

 protected:
  static Floats input(const TensorMap& inputs, const char* name) {
    const auto entry = inputs.find(name);
    if (entry == inputs.end()) fail_in("the case", "has no input.", name);
    return entry->second.as<float>();
  }
};

template <Index Axes>
class SmallEncoder : public nn::Module {
 public:
  SmallEncoder(Index channels, Index width)
      : conv1_(channels, width / 2, 3, {.padding = 1}), conv2_(width / 2, width, 3, {.padding = 1}) {}

  /// [batch, steps, channels, ...] -> [batch, steps, width].
  Floats operator()(const Floats& x) const {
    const nn::ConvThen then{.act = Activation::relu, .max_pool = 2};
    const Floats y = conv2_(conv1_(flatten(x, 0, 1), then), then);
    return reshape(mean(flatten(y, 2), 2), {x.dim(0), x.dim(1), -1});
  }

  void visit(nn::Visitor& v) override {
    v("conv1", conv1_);
    v("conv2", conv2_);
  }

 private:
  nn::Conv<Axes> conv1_, conv2_;
};

class Policy : public Network {
 public:
  Policy(Index width, Index hidden, Index mics)
      : video_(3, width),
        audio_(mics, width),
        sensor_(6, width),
        lstm_(3 * width, hidden),
        gates_(hidden, 2 * (mics + 2)) {}

  Floats operator()(const TensorMap& in) const override {
    const Floats joint =
        cat({video_(input(in, "video")), audio_(input(in, "audio")), sensor_(input(in, "sensor"))}, -1);
    const Floats noise = input(in, "noise"), logits = reshape(gates_(lstm_(joint)), noise.shape());
    return stack(
        {select(gumbel_softmax(logits, noise), -1, 1), select(logits, -1, 1) - select(logits, -1, 0)}, -1);
  }

  void visit(nn::Visitor& v) override {
    v("video", video_);
    v("audio", audio_);
    v("sensor", sensor_);
    v("lstm", lstm_);
    v("gates", gates_);
  }

 private:
  SmallEncoder<2> video_, audio_;
  SmallEncoder<1> sensor_;
  nn::Lstm lstm_;
  nn::Linear gates_;
};

class Fusion : public Network {
 public:
  Fusion(Index width, Index classes)
      : attention_{{width, 8}, {width, 8}},
        norm_{nn::LayerNorm(width), nn::LayerNorm(width)},
        feature_(width, 512),
        head_(512, classes) {}

  Floats operator()(const TensorMap& in) const override {
    Floats x = input(in, "tokens");
    for (std::size_t i = 0; i < attention_.size(); ++i) x = norm_[i](attention_[i](x, {}, x));
    return head_(feature_(mean(x, 1), {Activation::relu}));
  }

  void visit(nn::Visitor& v) override {
    v("attention", attention_);
    v("norm", norm_);
    v("feature", feature_);
    v("head", head_);
  }

 private:
  std::vector<nn::MultiheadAttention> attention_;
  std::vector<nn::LayerNorm> norm_;
  nn::Linear feature_, head_;
};

class RecurrentConv : public nn::Module {
 public:
  /// [batch, steps, 256] -> the same.
  Floats operator()(const Floats& x) const {
    const Floats image = transpose(reshape(x, {x.dim(0), x.dim(1), 64, 4}), 1, 2);
    return lstm_(flatten(transpose(conv_(image, {&norm_, Activation::relu}), 1, 2), 2));
  }

  void visit(nn::Visitor& v) override {
    v("conv", conv_);
    v("norm", norm_);
    v("lstm", lstm_);
  }

 private:
  nn::Conv2d conv_{64, 64, 3, {.padding = 1, .bias = false}};
  nn::BatchNorm norm_{64};
  nn::Lstm lstm_{256, 128, {.bidirectional = true}};
};

class Preview : public Network {
 public:
  Preview(Index mels, Index layers)
      : embed_(mels, 256), recurrent_(layers), rho_(nn::parameter(full({layers}, 0.5F))) {
    for (Index i = 0; i < layers; ++i) attention_.emplace_back(256, 8);
  }

  Floats operator()(const TensorMap& in) const override {
    Floats attended = embed_(input(in, "mel")), local = attended;
    for (Index i = 0; i < rho_.numel(); ++i) {
      attended = attention_[i](attended, {}, attended);
      local = recurrent_[i](local) + select(rho_, 0, i) * attended;
    }
    return score_(lstm_(local));
  }

  void visit(nn::Visitor& v) override {
    v("embed", embed_);
    v("attention", attention_);
    v("recurrent", recurrent_);
    v("rho", rho_);
    v("lstm", lstm_);
    v("score", score_);
  }

 private:
  nn::Linear embed_;
  std::vector<nn::MultiheadAttention> attention_;
  std::vector<RecurrentConv> recurrent_;
  Floats rho_;
  nn::Lstm lstm_{256, 256};
  nn::Linear score_{256, 1};
};

class CausalFusion : public Network {
 public:
  CausalFusion(Index width, Index layers, Index window)
      : mask_{.causal = true, .window = window}, cross_(width, 4), text_(384, width), head_(width, 4) {
    for (Index i = 0; i < layers; ++i)
      layers_.emplace_back(width, 4, nn::TransformerOptions{4 * width, 0, Activation::gelu, true});
  }

  Floats operator()(const TensorMap& in) const override {
    const Floats visual = input(in, "visual");
    Floats x = text_(input(in, "text"), {.add = cross_.cross(visual, input(in, "audio"), mask_, visual)});
    for (const nn::TransformerEncoderLayer& layer : layers_) x = layer(x, mask_);
    return head_(x);
  }

  void visit(nn::Visitor& v) override {
    v("cross", cross_);
    v("text", text_);
    v("layers", layers_);
    v("head", head_);
  }

 private:
  AttentionMask mask_;
  nn::MultiheadAttention cross_;
  nn::Linear text_, head_;
  std::vector<nn::TransformerEncoderLayer> layers_;
};

/// A model with one input, as a Network.
template <class Model>
class Single : public Network {
 public:
  Single(const char* name, Model model) : name_(name), model_(std::move(model)) {}

  Floats operator()(const TensorMap& in) const override { return model_(input(in, name_)); }
  void visit(nn::Visitor& v) override { v("", model_); }

 private:
  const char* name_;
  Model model_;
};

template <class Model>
std::unique_ptr<Network> single(const char* input, Model model) {
  return std::make_unique<Single<Model>>(input, std::move(model));
}

/// Null for another name.
inline std::unique_ptr<Network> paper_network(const std::string& name, const Json& config) {
  const auto n = [&](const char* key) { return config.at(key).get<Index>(); };
  if (name == "policy") return std::make_unique<Policy>(n("width"), n("hidden"), n("mics"));
  if (name == "fusion") return std::make_unique<Fusion>(n("width"), n("classes"));
  if (name == "preview") return std::make_unique<Preview>(n("mels"), n("layers"));
  if (name == "causal_fusion") return std::make_unique<CausalFusion>(n("width"), n("layers"), n("window"));
  if (name == "face_vit") return single("face", models::Vit({n("side"), 16, n("width"), n("layers"), 4, 0}));
  if (name != "fasternet") return nullptr;
  const Activation act = config.at("act") == "gelu" ? Activation::gelu : Activation::relu;
  return single("image", models::FasterNet(
                             {n("width"), config.at("depths").get<std::vector<Index>>(), act, n("classes")}));
}

}  // namespace yardstick
