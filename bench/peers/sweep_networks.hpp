#pragma once

#include <map>
#include <optional>

#include "networks.hpp"

// The work of sweep_networks.py, from Ego's public modules and ops.
namespace yardstick {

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
