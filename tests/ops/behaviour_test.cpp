#include <cmath>
#include <limits>
#include <thread>
#include <vector>

#include <sys/wait.h>
#include <unistd.h>

#include "ego/ops.hpp"

#include "support/op_table.hpp"

// What ops promise beyond their values on ordinary inputs.
namespace ego::testing {
namespace {

Tensor<float> some(const Shape& shape, Index stream = 0) { return cast<float>(sample(shape, stream)); }

BatchNormOptions<float> fresh_norm(Index channels, bool training) {
  return {ones({channels}), zeros({channels}), zeros({channels}), ones({channels}), training};
}

TEST_CASE("ops: errors name the op and the shapes, and the next call works") {
  const Tensor<float> x = ones({2, 3}), cube = ones({2, 3, 4});
  const Tensor<Index> bad = tensor<Index>({2}, {0, 3});
  CHECK_ERROR(x + cube, "ego::add", "[2, 3]", "[2, 3, 4]");
  CHECK_ERROR(matmul(x, x), "ego::matmul", "[2, 3]");
  CHECK_ERROR(matmul(cube, ones({3, 4, 1})), "ego::matmul", "[2, 3, 4]", "[3, 4, 1]");
  CHECK_ERROR(linear(cube, x), "ego::linear", "[2, 3, 4]", "[2, 3]");
  CHECK_ERROR(linear(x, x, {.bias = ones({3})}), "ego::linear", "bias [3]");
  CHECK_ERROR(conv1d(cube, ones({5, 2, 3})), "ego::conv1d", "[5, 2, 3]", "[2, 3, 4]");
  CHECK_ERROR(conv1d(cube, ones({5, 3, 7})), "ego::conv1d", "[2, 3, 4]", "kernel of 7");
  CHECK_ERROR(conv1d(cube, cube, {.stride = 0}), "ego::conv1d", "stride 0");
  CHECK_ERROR(conv2d(cube, cube), "ego::conv2d", "[2, 3, 4]");
  CHECK_ERROR(max_pool1d(cube, 5), "ego::max_pool1d", "[2, 3, 4]");
  CHECK_ERROR(layer_norm(x, {ones({2})}), "ego::layer_norm", "[2]", "[3]");
  CHECK_ERROR(group_norm(cube, 2), "ego::group_norm", "[2, 3, 4]");
  CHECK_ERROR(batch_norm(x, fresh_norm(4, false)), "ego::batch_norm", "[4]", "[3]");
  CHECK_ERROR(attention(cube, cube, cube, 3), "ego::attention", "[2, 3, 4]", "3 heads");
  CHECK_ERROR(attention(x, cube, cube, 1), "ego::attention", "[2, 3]");
  CHECK_ERROR(cat({x, cube}), "ego::cat", "[2, 3]", "[2, 3, 4]");
  CHECK_ERROR(sum(x, {1, -1}), "ego::sum", "twice");
  CHECK_ERROR(softmax(x, 2), "ego::softmax", "axis 2", "[2, 3]");
  CHECK_ERROR(topk(x, 4), "ego::topk", "[2, 3]");
  CHECK_ERROR(index_select(x, 1, bad), "ego::index_select", "index 3", "[2, 3]");
  CHECK_ERROR(embedding(x, -bad), "ego::embedding", "index -3");
  CHECK_ERROR(gather(x, 1, unsqueeze(bad, 1)), "ego::gather", "index 3");
  CHECK_ERROR(cross_entropy(x, bad), "ego::cross_entropy", "label 3");
  CHECK_ERROR(mse_loss(x, cube), "ego::mse_loss", "[2, 3]", "[2, 3, 4]");
  CHECK_ERROR(kd_loss(x, x, 0), "ego::kd_loss", "temperature");
  CHECK_ERROR(dropout(x, 1), "ego::dropout", "rate");
  const std::vector<RecurrentWeights<float>> weights{{ones({8, 3}), ones({8, 2}), ones({8}), ones({8})}};
  RecurrentState<float> state;
  CHECK_ERROR(recurrent(Cell::lstm, cube, weights, state), "ego::lstm", "[8, 3]", "[2, 3, 4]");
  CHECK(sum(linear(x, x)).item() == 12);
}

TEST_CASE("ops: a kept Weight follows writes and instruction sets, and earlier results stay") {
  const Tensor<float> x = some({2, 3, 9}), values = some({21, 3, 3}, 1), before = conv1d(x, values);
  const Weight<float> filters(values), matrix(flatten(values, 1));
  const Tensor<float> copy = clone(before);
  on_each_isa([&] {
    for (int write = 0; write < 2; ++write) {
      CHECK(distance(conv1d(x, filters), conv1d(x, clone(values))) == 0);
      CHECK(distance(linear(x, matrix), linear(x, clone(matrix.values()))) == 0);
      if (write == 0) assign(values, values * 2);
    }
  });
  CHECK(distance(before, copy) == 0);
}

TEST_CASE("ops: threads share a Weight from its first use on") {
  const Tensor<float> x = some({5, 67}), values = some({131, 67}, 1);
  const Weight<float> weight(values);
  Tensors<float> results(8);
  std::vector<std::thread> threads;
  for (Tensor<float>& y : results) threads.emplace_back([&, to = &y] { *to = linear(x, weight); });
  for (std::thread& thread : threads) thread.join();
  for (const Tensor<float>& y : results) CHECK(distance(y, linear(x, values)) == 0);
}

TEST_CASE("ops: a forked child multiplies after its parent has used threads") {
  const Machine machine(active_isa(), 3);
  const Tensor<float> a = some({201, 201}), expected = matmul(a, a);
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    alarm(60);  // ends a child that hangs
    _exit(distance(matmul(a, a), expected) < 1e-4 ? 0 : 1);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
}

#ifdef __SSE2__
TEST_CASE("ops: denormal weights count as zero, and the caller's mode is unchanged") {
  const Tensor<float> x = full({6, 16, 301}, 1e30), weight = full({16, 16, 3}, 1e-40);
  constexpr unsigned kModeBits = 0xffc0;
  const unsigned mode = __builtin_ia32_stmxcsr() & kModeBits;
  for (const int threads : {1, 3}) {
    const Machine machine(active_isa(), threads);
    CHECK(max(conv1d(x, weight)).item() == 0);
    CHECK((__builtin_ia32_stmxcsr() & kModeBits) == mode);
  }
}
#endif

TEST_CASE("ops: images keep their stride order") {
  const Tensor<float> x = conv2d(some({2, 3, 7, 7}), some({4, 3, 3, 3}));
  for (const Tensor<float>& y : {x, relu(x), x * 2, max_pool2d(x, 2), batch_norm(x, fresh_norm(4, true)),
                                 group_norm(x, 2), cat({x, x}, 1), dropout(x, 0.5)}) {
    CHECK(y.order() == channels_last_order(4));
  }
  CHECK(max_pool2d(contiguous(x), 2).is_contiguous());
}

TEST_CASE("profile: counts the direct algorithm's MACs, for the ops that ran") {
  const auto macs_of = [](const std::function<void()>& work) {
    const Profile profile;
    work();
    return profile.macs();
  };
  const Tensor<float> x = ones({2, 6, 9});
  const std::vector<RecurrentWeights<float>> gru{{ones({12, 9}), ones({12, 4}), ones({12}), ones({12})}};
  RecurrentState<float> state;
  const Profile outer;
  CHECK(macs_of([&] { linear(x, ones({5, 9})); }) == 12 * 9 * 5);
  CHECK(outer.macs() == 12 * 9 * 5);
  CHECK(macs_of([&] { matmul(x, ones({2, 9, 5})); }) == 12 * 9 * 5);
  CHECK(macs_of([&] { conv1d(x, ones({4, 3, 3}), {.stride = 2, .groups = 2}); }) == 2 * 4 * 4 * 9);
  CHECK(macs_of([&] { conv1d(x, ones({4, 6, 1})); }) == 2 * 9 * 4 * 6);
  CHECK(macs_of([&] { attention(x, x, x, 3); }) == 2 * 2 * 6 * 6 * 9);
  CHECK(macs_of([&] { recurrent(Cell::gru, x, gru, state); }) == 12 * 12 * (9 + 4));
  CHECK(macs_of([&] { sum(relu(leaf(clone(x)))).backward(); }) == 0);
  CHECK(text(outer).contains("relu backward"));
}

TEST_CASE("dropout: drops at its rate, keeps the mean, and masks the gradient alike") {
  const Tensor<float> x = leaf(channels_last(ones({4, 25, 401})));
  Rng rng(1), same(1);
  const Tensor<float> y = dropout(x, 0.75, rng);
  CHECK(all((y == 0) | (y == 4)));
  CHECK(std::abs(mean(y).item() - 1) < 0.03);
  y.backward(ones(y.shape()));
  CHECK(distance(x.grad(), y) == 0);
  CHECK(distance(dropout(x, 0.75, same), y) == 0);
  CHECK(any(dropout(x, 0.75, rng) != y));
  CHECK(dropout(x, 0).is(x));
}

TEST_CASE("gumbel_softmax: a hard sample equals its composition from primitive ops") {
  Rng rng(1);
  const Tensor<float> logits = randn({7, 5}, rng), noise = gumbel_noise({7, 5}, rng), dy = randn({7, 5}, rng);
  const Tensor<float> a = leaf(clone(logits)), b = leaf(clone(logits));
  const Tensor<float> fused = gumbel_softmax(a, noise, {.temperature = 0.5});
  const Tensor<float> weights = exp((b + noise) / 0.5), soft = weights / sum(weights, -1, true);
  const Tensor<float> composed = one_hot(argmax(soft), 5) + (soft - soft.detach());
  fused.backward(dy);
  composed.backward(dy);
  CHECK(distance(fused, composed) == 0);
  CHECK(distance(a.grad(), b.grad()) < 2e-6);
}

TEST_CASE("gumbel_softmax: samples follow the softmax of the logits") {
  seed(1);
  const Tensor<float> p = tensor({3}, {0.1, 0.3, 0.6});
  CHECK(distance(mean(gumbel_softmax(expand(log(p), {20000, 3})), 0), p) < 0.012);
}

TEST_CASE("gumbel_softmax: extreme draws, logits and temperatures stay finite") {
  const auto low = static_cast<float>(to_gumbel(Rng::to_uniform(0)));
  const auto high = static_cast<float>(to_gumbel(Rng::to_uniform(~std::uint64_t{0})));
  const Tensor<float> noise = tensor({3, 2}, {low, high, high, low, high, high});
  on_each_isa([&] {
    for (const bool hard : {false, true}) {
      const Tensor<float> logits = leaf(tensor({3, 2}, {1e4, -1e4, -1e4, -1e4, 1e4, 1e4}));
      const Tensor<float> y = gumbel_softmax(logits, noise, {0.001, hard});
      y.backward(some({3, 2}));
      CHECK(distance(y, tensor({3, 2}, {1, 0, 1, 0, hard ? 1 : 0.5F, hard ? 0 : 0.5F})) == 0);
      CHECK(all(isfinite(logits.grad())));
    }
  });
  for (const double temperature : {0.0, -1.0, std::nan("")}) {
    CHECK_ERROR(gumbel_softmax(noise, noise, {temperature}), "ego::gumbel_softmax", "temperature");
  }
}

template <class T>
void check_hidden_item() {
  const Tensor<T> qkv = leaf(cast<T>(sample({2, 5, 12}, 0))), alone = leaf(clone(slice(qkv.detach(), 0, 1)));
  const Tensor<bool> padding = generate<bool>({2, 5}, [](Index i) { return i < 5; });
  const Tensor<T> y = self_attention(qkv, 2, {.padding = padding}), expected = self_attention(alone, 2);
  y.backward(ones_like(y));
  expected.backward(ones_like(expected));
  CHECK(distance(y, cat({zeros_like(expected), expected})) == 0);
  CHECK(distance(qkv.grad(), cat({zeros_like(alone), alone.grad()})) == 0);
}

TEST_CASE("attention: queries that see no key give zeros, and leave the others alone") {
  on_each_isa(check_hidden_item<float>);
  check_hidden_item<double>();
}

TEST_CASE("batch_norm: training needs two values per channel") {
  const BatchNormOptions<float> norm = fresh_norm(3, true);
  CHECK_ERROR(batch_norm(some({1, 3}), norm), "ego::batch_norm", "[1, 3]");
  CHECK(all((norm.running_mean == 0) & (norm.running_var == 1)));
  CHECK(all(isfinite(batch_norm(some({1, 3, 1, 2}), norm))));
  CHECK(all(isfinite(norm.running_var) & (norm.running_var != 1)));
  CHECK(distance(batch_norm(some({1, 3}), fresh_norm(3, false)), some({1, 3})) < 1e-5);
}

TEST_CASE("norms: a large offset does not cancel, and a constant row gives the bias") {
  const Tensor<float> x = tensor({4}, {40000, 40001, 40002, 40003}), bias = some({19});
  const Tensor<double> expected = layer_norm(cast<double>(x));
  on_each_isa([&] {
    CHECK(distance(layer_norm(x), expected) < 1e-6);
    CHECK(distance(flatten(batch_norm(unsqueeze(x, 1), fresh_norm(1, true))), expected) < 1e-6);
    CHECK(distance(layer_norm(full({19}, 40000.3), {some({19}, 1), bias}), bias) == 0);
  });
}

TEST_CASE("batch_norm: an outlier in the first place does not cancel the variance") {
  const Tensor<float> x = some({200000, 1});
  x.set({0, 0}, 300);
  const Tensor<double> exact = cast<double>(x), variance = ego::variance(exact, {}, false, 0);
  const Tensor<double> expected = (exact - mean(exact)) / sqrt(variance + 1e-5);
  on_each_isa([&] { CHECK(distance(batch_norm(x, fresh_norm(1, true)), expected) < 1e-3); });
}

TEST_CASE("ops: NaN passes through maxima, and takes a pool's gradient") {
  on_each_isa([] {
    const Tensor<float> x = leaf(tensor({1, 1, 3}, {1, std::numeric_limits<float>::quiet_NaN(), 2}));
    const Tensor<float> pooled = max_pool1d(x, 3);
    for (const Tensor<float>& y : {pooled, max(x), min(x), sum(relu(x)), sum(maximum(x, zeros({})))}) {
      CHECK(std::isnan(y.item()));
    }
    CHECK(argmax(x).item() == 1);
    pooled.backward();
    CHECK(to_vector(x.grad()) == std::vector<float>{0, 1, 0});
  });
}

TEST_CASE("ops: minus infinity masks a softmax") {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  on_each_isa([] {
    const Tensor<float> x = tensor({1, 3}, {2, -kInfinity, 2});
    CHECK(distance(softmax(x), tensor({1, 3}, {0.5, 0, 0.5})) == 0);
    CHECK(cross_entropy(x, zeros<Index>({1})).item() == doctest::Approx(std::log(2)));
    CHECK(kd_loss(x, x).item() == 0);
  });
}

TEST_CASE("losses: with every position ignored, the loss and its gradient are zero") {
  const Tensor<float> x = leaf(some({2, 3}));
  const Tensor<float> loss = cross_entropy(x, full<Index>({2}, kIgnored)) + mse_loss(x, -x, ones<bool>({}));
  loss.backward();
  CHECK(loss.item() == 0);
  CHECK(all(x.grad() == 0));
}

TEST_CASE("gradcheck: finds a wrong backward") {
  const auto square_with_slope = [](double factor) {
    return [factor](const Tensors<double>& x) {
      return map("square", x[0], [](double v) { return v * v; }, [factor](double v) { return factor * v; });
    };
  };
  CHECK(gradcheck(square_with_slope(2), {sample({5}, 0)}) < 1e-6);
  CHECK(gradcheck(square_with_slope(2.01), {sample({5}, 0)}) > 1e-3);
}

}  // namespace
}  // namespace ego::testing
