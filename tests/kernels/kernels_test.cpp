#include <cmath>
#include <limits>
#include <numbers>

#include "ego/kernels.hpp"

#include "support/op_table.hpp"

// What the op table does not reach: accuracy over wide ranges, and kernels that no op calls.
namespace ego::testing {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <class T>
Tensor<T> unary(Unary f, const Tensor<float>& x) {
  const Tensor<T> in = cast<T>(x), y = empty<T>(x.shape());
  [[maybe_unused]] const FlushDenormals flush;  // as every op does
  kernels::elementwise<T>().unary(f, {1, x.numel()}, {y.mutable_data()}, {in.data()});
  return y;
}

/// `count` values from `low` to `high`, each the same factor beyond the last.
Tensor<float> geometric(double low, double high, Index count = 20001) {
  return generate({count},
                  [=](Index i) { return low * std::pow(high / low, double(i) / double(count - 1)); });
}

/// The largest error, relative to the true value or to `floor` if that is larger.
double worst_error(Unary f, const Tensor<float>& x, double floor = 0) {
  const std::vector<float> got = to_vector(unary<float>(f, x));
  const std::vector<double> exact = to_vector(unary<double>(f, x));
  double worst = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (got[i] == exact[i]) continue;
    const double error = std::abs(got[i] - exact[i]) / std::max(std::abs(exact[i]), floor);
    worst = is_finite(error) ? std::max(worst, error) : kInfinity;
  }
  return worst;
}

TEST_CASE("simd maths: accurate over wide ranges") {
  using enum Unary;
  on_each_isa([] {
    CHECK(worst_error(exp, linspace(-87, 88.7, 20001)) < 4e-7);
    CHECK(worst_error(log, geometric(1e-37, 1e38)) < 4e-7);
    CHECK(worst_error(log, linspace(0.5, 2, 20001)) < 4e-7);
    CHECK(worst_error(sqrt, geometric(1e-37, 1e38)) < 2e-7);
    CHECK(worst_error(rsqrt, geometric(1e-37, 1e38)) < 2e-7);
    for (const Tensor<float>& x :
         {linspace(-80, 80, 20001), geometric(1e-30, 1e30), geometric(-1e-30, -1e30)}) {
      CHECK(worst_error(tanh, x) < 1e-6);
      CHECK(worst_error(sigmoid, x, 1e-30) < 1e-6);
      CHECK(worst_error(silu, x, 1e-30) < 1e-6);
      CHECK(worst_error(softplus, x, 1e-30) < 1e-6);
      CHECK(worst_error(gelu, x, 1) < 5e-7);
    }
  });
}

TEST_CASE("simd maths: zero, infinity and NaN come out as in the reference") {
  using enum Unary;
  const Tensor<float> x = cast<float>(tensor<double>({5}, {0, -1, kInfinity, -kInfinity, std::nan("")}));
  on_each_isa([&] {
    for (const Unary f : {relu, gelu, silu, sigmoid, tanh, softplus, exp, log, sqrt, rsqrt, abs, square}) {
      CAPTURE(f);
      CHECK(distance(unary<float>(f, x), unary<double>(f, x)) < 1e-6);
    }
    CHECK(distance(unary<float>(exp, tensor({2}, {-200, 89})), tensor<double>({2}, {0, kInfinity})) == 0);
  });
}

/// Rows: weight, gradient and two moments. Steps work on columns 3 to 40, and must leave the others alone.
template <class T, class Step>
Tensor<T> after_steps(const Step& step) {
  const Tensor<T> state = cast<T>(sample({4, 43}, 0));
  assign(state.view({43}, {1}, 129), cast<T>(sample({43}, 1, 0, 1)));
  for (int i = 0; i < 5; ++i) {
    T* row = state.mutable_data();
    step(Range{3, 40}, row, row + 43, row + 86, row + 129);
  }
  return state;
}

template <class T>
Tensor<T> after_adam(T shrink, T l2) {
  const kernels::AdamStep<T> s{0.875, 0.96875, 0.001953125, 0.125, 1.5, shrink, l2};
  return after_steps<T>([&](auto... arrays) { kernels::updates<T>().adam(s, arrays...); });
}

template <class T>
Tensor<T> after_sgd(T momentum, bool nesterov) {
  return after_steps<T>([&](Range r, T* weight, T* grad, T* velocity, T*) {
    kernels::updates<T>().sgd({0.125, momentum, 0.25, nesterov}, r, weight, grad,
                              momentum > 0 ? velocity : nullptr);
  });
}

TEST_CASE("update kernels: match the reference") {
  on_each_isa([] {
    CHECK(distance(after_adam<float>(0.75, 0), after_adam<double>(0.75, 0)) < 1e-6);
    CHECK(distance(after_adam<float>(1, 0.25), after_adam<double>(1, 0.25)) < 1e-6);
    CHECK(distance(after_sgd<float>(0, false), after_sgd<double>(0, false)) < 1e-6);
    CHECK(distance(after_sgd<float>(0.5, false), after_sgd<double>(0.5, false)) < 1e-6);
    CHECK(distance(after_sgd<float>(0.5, true), after_sgd<double>(0.5, true)) < 1e-6);
  });
}

TEST_CASE("update kernels: Adam's first step moves a weight by the learning rate") {
  double weight = 1, grad = -40, first = 0, second = 0;
  const kernels::AdamStep<double> s{0.9, 0.99, 0, 0.01 / (1 - 0.9), 1 / std::sqrt(1 - 0.99)};
  kernels::updates<double>().adam(s, {0, 1}, &weight, &grad, &first, &second);
  CHECK(weight == doctest::Approx(1.01));
}

/// Of overlapping frames, three samples apart.
template <class T>
Tensor<T> power_spectra(Index size, Index frames) {
  const Tensor<T> signal = cast<T>(sample({size + 3 * (frames - 1)}, 0)), window = constant<T>({size}, 0, 1);
  const Tensor<T> roots = generate<T>({size, 2}, [size](Index i) {
    const Index k = i / 2;
    const double angle = -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(size);
    return i % 2 == 0 ? std::cos(angle) : std::sin(angle);
  });
  const kernels::Spectrum<T> spectrum{size, window.data(), roots.data()};
  const Tensor<T> power = empty<T>({frames, spectrum.bins()});
  kernels::spectra<T>().transform(spectrum, frames, power.mutable_data(), {signal.data(), 3});
  return power;
}

TEST_CASE("power spectrum: matches the plain transform for any even size") {
  for (const Index size : {2, 4, 6, 14, 90, 400, 512}) {
    for (const Index frames : {1, 19}) {
      CAPTURE(size);
      const Tensor<double> expected = power_spectra<double>(size, frames);
      on_each_isa(
          [&] { CHECK(distance(power_spectra<float>(size, frames), expected) < 2e-6 * double(size)); });
    }
  }
}

TEST_CASE("instruction sets: each has kernels of its own") {
  Index lanes = 2;
  on_each_isa(
      [&] { CHECK(kernels::gemms<float>().lanes == (active_isa() > Isa::avx512 ? lanes : lanes *= 2)); });
}

}  // namespace
}  // namespace ego::testing
