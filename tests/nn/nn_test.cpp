#include <thread>

#include "ego/models.hpp"
#include "ego/nn.hpp"

#include "support/stored_module.hpp"

using namespace ego;
using namespace ego::testing;

TEST_CASE("modules load PyTorch's state dicts, and give its outputs and gradients") {
  check_stored("convs", nn::Sequential(nn::Conv2d(4, 6, 3, {.stride = 2, .padding = 1, .groups = 2}),
                                       nn::BatchNorm(6), Activation::relu, nn::GroupNorm(2, 6)));
  check_stored("series", nn::Sequential(nn::Conv1d(5, 4, 3, {.dilation = 2}), nn::BatchNorm(4),
                                        nn::LayerNorm(4), nn::Linear(4, 3)));
  check_stored("lstm", nn::Lstm(8, 3, {.layers = 2, .bidirectional = true}));
  check_stored("gru", nn::Gru(8, 3, {.layers = 2}));
  nn::TransformerEncoderLayer encoder(8, 2, {12, 0});
  check_stored("encoder", encoder, [&](const Tensor<float>& x) { return encoder(x, {.causal = true}); });
  nn::TransformerDecoderLayer decoder(8, 2, {12, 0, Activation::gelu, true});
  check_stored("decoder", decoder,
               [&](const Tensor<float>& x) { return decoder(x, tanh(slice(x, 1, 0, 3)), {.causal = true}); });
}

TEST_CASE("FasterNet and ViT load timm's state dicts, and give its outputs and gradients") {
  check_stored("fasternet", models::FasterNet({.width = 8, .depths = {1, 2}, .classes = 3, .features = 10}));
  check_stored("vit",
               models::Vit({.side = 8, .patch = 4, .width = 8, .layers = 2, .heads = 2, .classes = 3}));
}

TEST_CASE("FasterNet-T0 has its published size") {
  models::FasterNet model(models::FasterNetConfig::t0());
  const nn::Summary summary = nn::summary(model, zeros({1, 3, 224, 224}));
  CHECK(static_cast<double>(summary.parameters()) / 1e6 == doctest::Approx(3.9).epsilon(0.01));
  CHECK(static_cast<double>(summary.macs()) / 1e8 == doctest::Approx(3.4).epsilon(0.02));
}

TEST_CASE("strict loading lists every problem and changes nothing") {
  const nn::Sequential model(nn::Linear(3, 2), nn::Linear(2, 1));
  const Tensor<float> x = randn({4, 3}), before = model(x);
  const TensorMap state{{"0.weight", ones<double>({2, 3})},
                        {"0.bias", ones({3})},
                        {"1.bias", ones<Index>({1})},
                        {"extra", ones({1})}};
  CHECK_ERROR(model.load_state_dict(state, "some.file"), "some.file", "0.bias is F32 [3], not F32 [2]",
              "1.bias is I64", "1.weight is missing", "extra is unexpected");
  CHECK(distance(model(x), before) == 0);

  CHECK(model.load_matching(state).size() == 4);
  CHECK(distance(model.state_dict().at("0.weight"), ones({2, 3})) == 0);
  CHECK(distance(model(x), before) > 0);
}

TEST_CASE("frozen parameters get no gradient, and a shared one counts once") {
  const nn::Linear shared(3, 3), last(3, 1);
  const nn::Sequential model(shared, shared, last);
  CHECK(model.parameter_count() == 12 + 4);
  shared.freeze();
  sum(model(randn({2, 3}))).backward();
  CHECK_FALSE(shared.bias.grad().defined());
  CHECK(last.bias.grad().item() == 2);
}

TEST_CASE("dropout acts only in training mode") {
  nn::TransformerEncoderLayer layer(8, 2, {16, 0.5});
  const Tensor<float> x = randn({2, 5, 8});
  CHECK(distance(layer(x), layer(x)) > 0.1);
  layer.eval();
  CHECK(distance(layer(x), layer(x)) == 0);
}

TEST_CASE("an embedding gives its rows") {
  const nn::Embedding table(5, 3);
  CHECK(distance(table(tensor<Index>({1, 1}, {4})), reshape(select(table.weight, 0, 4), {1, 1, 3})) == 0);
  CHECK_ERROR(table(tensor<Index>({1}, {5})), "embedding", "index 5");
}

TEST_CASE("a stacked LSTM's stream may come in pieces") {
  const nn::Lstm lstm(4, 6, {.layers = 2});
  const Tensor<float> x = randn({3, 9, 4});
  nn::Lstm::State state;
  const Tensor<float> first = lstm(slice(x, 1, 0, 4), state), rest = lstm(slice(x, 1, 4), state);
  CHECK(distance(cat({first, rest}, 1), lstm(x)) < 1e-6);
}

TEST_CASE("a summary gives each layer's shape, parameters and MACs, and leaves the model as it was") {
  nn::Sequential model(
      nn::Conv2d(3, 8, 3), nn::BatchNorm(8), [](const Tensor<float>& x) { return flatten(x, 1); },
      nn::Linear(128, 10));
  const nn::Summary summary = nn::summary(model, randn({2, 3, 6, 6}));
  const auto rows = summary.rows();
  REQUIRE(rows.size() == 3);
  CHECK(rows[0].output == Shape{2, 8, 4, 4});
  CHECK(rows[0].parameters == 8 * 27 + 8);
  CHECK(rows[0].macs == 2 * 16 * 8 * 27);
  CHECK(rows[2].name == "3");
  CHECK(summary.macs() == rows[0].macs + Index{2} * 128 * 10);
  CHECK(text(summary).contains("[2, 10]"));
  CHECK(model.training());
  CHECK(model.state_dict().at("1.num_batches_tracked").as<Index>().item() == 0);
}

TEST_CASE("threads share one model, from its first call on") {
  models::FasterNet model({.width = 8, .depths = {1, 1}, .classes = 5, .features = 16});
  model.eval();
  const Tensor<float> x = randn({8, 3, 16, 16});
  const auto run = [&](Index i) {
    const NoGrad no_grad;
    return model(narrow(x, 0, i, 1));
  };
  std::vector<Tensor<float>> results(8);
  std::vector<std::thread> threads;
  threads.reserve(8);
  for (Index i = 0; i < 8; ++i) threads.emplace_back([&, i] { results[i] = run(i); });
  for (std::thread& thread : threads) thread.join();
  for (Index i = 0; i < 8; ++i) CHECK(distance(results[i], run(i)) == 0);
}
