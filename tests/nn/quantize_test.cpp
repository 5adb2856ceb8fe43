#include "ego/nn.hpp"
#include "ego/nn/quantize.hpp"

#include "support/checks.hpp"

namespace ego::testing {
namespace {

/// A user's own module, with a layer of each kind.
class Mixed : public nn::Module {
 public:
  /// [batch, 16, steps] -> [batch, steps, 16].
  Tensor<float> operator()(const Tensor<float>& x) const {
    const Tensor<float> y = transpose(conv(depthwise(x), {&norm, Activation::relu}));
    return out(lstm(attention.cross(y, y, {}, y)));
  }

  void visit(nn::Visitor& v) override {
    v("depthwise", depthwise), v("conv", conv), v("norm", norm);
    v("attention", attention), v("lstm", lstm), v("out", out);
  }

  nn::Conv1d depthwise{16, 16, 17, {.padding = 8, .groups = 16}}, conv{16, 64, 3};
  nn::BatchNorm norm{64};
  nn::MultiheadAttention attention{64, 4};
  nn::Lstm lstm{64, 64};
  nn::Linear out{64, 16};
};

double error_of(const Tensor<float>& y, const Tensor<float>& expected) {
  return norm(y - expected).item() / norm(expected).item();
}

Index bytes_of(const TensorMap& state) {
  Index total = 0;
  for (const auto& entry : state) total += entry.second.bytes();
  return total;
}

TEST_CASE("a quantised module stays close, stores small, and loads to the same bits") {
  for (const auto& [bits, error, share] : {std::tuple{16, 2e-3, 0.51}, {8, 0.03, 0.3}, {4, 0.15, 0.2}}) {
    INFO(bits, " bits");
    seed(1);
    Mixed model, loaded;
    const Tensor<float> examples = randn({8, 16, 20}), x = randn({2, 16, 20});
    const Tensor<float> expected = nn::prepare(model, x)(x);
    const nn::Quantized summary = nn::quantize(model, [&] { return model(examples); }, {bits});
    const Profile profile;
    const Tensor<float> y = model(x);
    CHECK(error_of(y, expected) < error);
    CHECK(error_of(y, expected) > 0);
    CHECK((profile.integer_macs() > profile.macs() * 9 / 10) == (bits < 16));
    CHECK(summary.layers[0].remark.empty() == (bits == 16));

    const TensorMap state = nn::quantized_state_dict(model);
    CHECK(static_cast<double>(bytes_of(state)) < share * static_cast<double>(bytes_of(model.state_dict())));
    nn::load_quantized(loaded, state);
    CHECK(distance(nn::prepare(loaded, x)(x), y) == 0);
  }
}

TEST_CASE("a layer that would lose accuracy stays wider") {
  seed(2);
  nn::Linear first(32, 32), second(32, 32);
  nn::Sequential model(first, second);
  const Tensor<float> x = randn({64, 32});
  assign(select(x, 1, 0), 1000);  // one input that dwarfs the others, and that nothing reads
  assign(select(first.weight.values().detach(), 1, 0), 0);
  const nn::Quantized summary = nn::quantize(model, [&] { return model(x); });
  CHECK(summary.error < 0.03);
  CHECK(summary.layers[0].remark == "for accuracy");
  CHECK_FALSE(summary.layers[0].integer);
  CHECK(summary.layers[1].integer);
}

TEST_CASE("a write ends a weight's coding, and its folded norm") {
  Mixed model;
  const Tensor<float> x = randn({2, 16, 20});
  nn::quantize(model, [&] { return model(x); });
  assign(model.out.weight.values(), 0);
  CHECK(distance(model(x), expand(model.out.bias, {2, 18, 16})) == 0);
  model.conv(x, {&model.norm});
  assign(model.norm.state_dict().at("weight").as<float>(), 0);
  CHECK(max(abs(model.conv(x, {&model.norm}))).item() == 0);
}

TEST_CASE("damaged codes are refused, and the module is unchanged") {
  Mixed model, other;
  const Tensor<float> x = randn({2, 16, 20}), before = nn::prepare(other, x)(x);
  nn::quantize(model, [&] { return model(x); });
  const auto load_with = [&](const std::string& name, const AnyTensor& values) {
    TensorMap state = nn::quantized_state_dict(model);
    state[name] = values;
    nn::load_quantized(other, state, "the file");
  };
  CHECK_ERROR(load_with("out.weight", full<std::int8_t>({16, 64}, 127)), "the file", "out.weight is damaged");
  CHECK_ERROR(load_with("out.weight", zeros<std::int8_t>({16, 60})), "[16, 60]", "[16, 64]");
  CHECK_ERROR(load_with("out.weight.scales", zeros({18}) / 0), "out.weight is damaged");
  CHECK_ERROR(load_with("out.bias", zeros({16}) / 0), "out.bias", "NaN");
  CHECK_ERROR(nn::quantize(other, [&] { return other(x); }, {3}), "16, 8 or 4");
  CHECK(distance(other(x), before) == 0);
}

}  // namespace
}  // namespace ego::testing
