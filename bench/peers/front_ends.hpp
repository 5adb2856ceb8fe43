#pragma once

#include "networks.hpp"

// The networks of front_ends.py.
namespace yardstick {

inline Tensor<Index> as_ids(const Floats& x) { return cast<Index>(abs(x) * 1024); }

class Detector : public Network {
 public:
  Floats operator()(const TensorMap& in) const override { return network_(input(in, "image")); }

  /// PyTorch has no names that are numbers, so its layers are matched by their order.
  void visit(nn::Visitor& v) override {
    std::vector<AnyTensor> all;
    nn::Visitor own;
    own.on_parameter =
        own.on_buffer = [&](const std::string&, const AnyTensor& values) { all.push_back(values); };
    network_.visit(own);
    for (Index i = 0; i < std::ssize(all) - 2; ++i) {
      const Index unit = (i - 2) / 4;
      const std::string name =
          i < 2 ? "stem" : text(unit < 17 ? "units." : "heads.", unit % 17, '.', (i - 2) / 2 % 2);
      v.buffer(name + (i % 2 == 0 ? ".weight" : ".bias"), all[i]);
    }
    network_.freeze();
  }

 private:
  models::YuNet network_;
};

class DecoderStep : public Network {
 public:
  Floats operator()(const TensorMap& in) const override {
    auto entry = in.find("cache00");  // they follow in order
    const auto next = [&] { return flatten((entry++)->second.as<float>(), 0, 1); };
    models::WhisperDecoder::State state(4);
    for (models::WhisperCache& cache : state) cache.text = {next(), next()}, cache.sound = {next(), next()};
    return network_.logits(network_(as_ids(input(in, "token")), state));
  }
  void visit(nn::Visitor& v) override { v("", network_); }

 private:
  models::WhisperDecoder network_;
};

class Sentence : public Network {
 public:
  Floats operator()(const TensorMap& in) const override { return network_(as_ids(input(in, "pieces"))); }
  void visit(nn::Visitor& v) override { v("", network_); }

 private:
  models::MiniLm network_;
};

/// Null for another name.
inline std::unique_ptr<Network> front_end(const std::string& name, const Json& /*config*/) {
  if (name == "yunet") return std::make_unique<Detector>();
  if (name == "resnet18") return single("image", models::ResNet({.outputs = 100}));
  if (name == "resnet50") return single("image", models::ResNet(models::ResNetConfig::r50()));
  if (name == "whisper_encoder") return single("mel", models::WhisperEncoder());
  if (name == "whisper_decoder") return std::make_unique<DecoderStep>();
  return name == "minilm" ? std::make_unique<Sentence>() : nullptr;
}

}  // namespace yardstick
