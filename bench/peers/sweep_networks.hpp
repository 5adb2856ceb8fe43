#pragma once

#include <map>
#include <optional>

#include "networks.hpp"

// The work of sweep_networks.py, from Ego's public modules and ops.
namespace yardstick {

class ResNet18 : public nn::Module {
 public:
  explicit ResNet18(Index classes) : fc_(512, classes) {
    for (Index i = 0; i < 8; ++i) blocks_.emplace_back(Index{64} << i / 2, i > 0 && i % 2 == 0 ? 2 : 1);
  }

  Floats operator()(const Floats& image) const {
    Floats x = max_pool2d(conv1_(image, {&bn1_, Activation::relu}), 3, {.stride = 2, .padding = 1});
    for (const Block& block : blocks_) x = block(x);
    return fc_(mean(x, {2, 3}));
  }

  void visit(nn::Visitor& v) override {
    v("conv1", conv1_);
    v("bn1", bn1_);
    for (std::size_t i = 0; i < blocks_.size(); ++i) v(text("layer", i / 2 + 1, '.', i % 2), blocks_[i]);
    v("fc", fc_);
  }

 private:
  class Block : public nn::Module {
   public:
    Block(Index width, Index stride)
        : conv1_(width / stride, width, 3, {.stride = stride, .padding = 1, .bias = false}),
          conv2_(width, width, 3, {.padding = 1, .bias = false}),
          bn1_(width),
          bn2_(width) {
      if (stride == 1) return;
      shortcut_.emplace(width / stride, width, 1, nn::ConvOptions{.stride = stride, .bias = false});
      shortcut_norm_.emplace(width);
    }

    Floats operator()(const Floats& x) const {
      const Floats skip = shortcut_ ? (*shortcut_)(x, {&*shortcut_norm_}) : x;
      return conv2_(conv1_(x, {&bn1_, Activation::relu}), {&bn2_, Activation::relu, skip});
    }

    void visit(nn::Visitor& v) override {
      v("conv1", conv1_);
      v("bn1", bn1_);
      v("conv2", conv2_);
      v("bn2", bn2_);
      v("downsample.0", shortcut_);
      v("downsample.1", shortcut_norm_);
    }

   private:
    nn::Conv2d conv1_, conv2_;
    nn::BatchNorm bn1_, bn2_;
    std::optional<nn::Conv2d> shortcut_;
    std::optional<nn::BatchNorm> shortcut_norm_;
  };

  nn::Conv2d conv1_{3, 64, 7, {.stride = 2, .padding = 3, .bias = false}};
  nn::BatchNorm bn1_{64};
  std::vector<Block> blocks_;
  nn::Linear fc_;
};

/// One op on two parameters and a position for each row.
class SingleOp : public Network {
 public:
  struct Operands {
    const Floats &a, &b;
    Tensor<Index> index;
  };
  using Op = Floats (*)(const Operands&);

  SingleOp(Op op, const Shape& a, const Shape& b)
      : op_(op), a_(nn::parameter(empty(a))), b_(nn::parameter(empty(b))) {}

  Floats operator()(const TensorMap& in) const override { return op_({a_, b_, in.at("index").as<Index>()}); }
  void visit(nn::Visitor& v) override {
    v("a", a_);
    v("b", b_);
  }

 private:
  Op op_;
  Floats a_, b_;
};

#define OP(name, ...) {name, [](const SingleOp::Operands& x) { return __VA_ARGS__; }}
inline const std::map<std::string, SingleOp::Op> kOps{
    OP("add", x.a + x.b),
    OP("multiply_rows", x.a* x.b),
    OP("divide", x.a / (x.b * x.b + 1)),
    OP("relu", relu(x.a)),
    OP("gelu", gelu(x.a)),
    OP("tanh", tanh(x.a)),
    OP("clamp", clamp(x.a, -1, 1)),
    OP("where", where(x.a > 0, x.a, x.b)),
    OP("sum", sum(x.a)),
    OP("mean_columns", mean(x.a, 0)),
    OP("max_rows", max(x.a, 1)),
    OP("softmax", softmax(x.a)),
    OP("layer_norm", layer_norm(x.a, {x.b, x.b})),
    OP("cross_entropy", cross_entropy(x.a, x.index)),
    OP("transpose", contiguous(transpose(x.a))),
    OP("cat", cat({x.a, x.b}, 1)),
    OP("embedding", embedding(x.a, x.index)),
    OP("cumsum", cumsum(x.a)),
    OP("topk", topk(x.a, 5).values),
    OP("matmul", matmul(x.a, x.b)),
    OP("conv2d", conv2d(x.a, x.b, {.padding = 1})),
    OP("depthwise", conv2d(x.a, x.b, {.padding = 1, .groups = x.b.dim(0)})),
    OP("batch_norm", batch_norm(x.a, {x.b, x.b, zeros_like(x.b), ones_like(x.b), true})),
    OP("max_pool", max_pool2d(x.a, 2)),
    OP("resize", resize(x.a, {x.a.dim(2) * 7 / 10, x.a.dim(3) * 7 / 10})),
};
#undef OP

/// Null for another name.
inline std::unique_ptr<Network> sweep_network(const std::string& name, const Json& config) {
  if (name == "resnet18") return single("image", ResNet18(100));
  if (name == "mlp") {
    const Index width = config.at("width");
    nn::Sequential mlp;
    for (Index i = 0; i < config.at("layers"); ++i)
      mlp.add(nn::Linear(width, width)), mlp.add(Activation::relu);
    mlp.add(nn::Linear(width, 10));
    return single("x", mlp);
  }
  const auto shape = [&](const char* key) {
    const std::vector<Index> sizes = config.at(key);
    return Shape(sizes.data(), sizes.data() + sizes.size());
  };
  return kOps.contains(name) ? std::make_unique<SingleOp>(kOps.at(name), shape("a"), shape("b")) : nullptr;
}

}  // namespace yardstick
