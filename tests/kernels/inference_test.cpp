// The kernels that only inference reaches: bytes, halves, single rows, short sums and Winograd.
#include "ego/nn/quantize.hpp"
#include "ego/ops/conv.hpp"

#include "support/checks.hpp"

namespace ego::testing {
namespace {

double relative(const Tensor<float>& x, const AnyTensor& expected) {
  return distance(x, expected) / max(abs(cast<double>(expected))).item();
}

/// A weight in fewer bits, for inputs from -1 to 2.1875, which puts their codes 1/80 apart.
Weight<float> coded(const Shape& shape, Index bits) {
  const auto coding = std::make_shared<nn::IntegerCoding>(randn(shape), bits, nn::InputRange{-1, 2.1875F});
  const Weight<float> weight(clone(coding->values()));
  weight.set_coding(coding);
  return weight;
}

/// Values that those codes hold exactly, so that the integer product must equal the float one.
Tensor<float> on_the_grid(const Shape& shape) { return cast<float>(randint(-80, 176, shape)) / 80; }

TEST_CASE("byte products are exact at the extremes, on every instruction set") {
  constexpr Index kDepth = 512, kRows = 9, kColumns = 53;  // the sums stay below 2^24, so a float shows them
  seed(1);
  const Tensor<float> x = 255 * cast<float>(rand({kRows, kDepth}) < unsqueeze(linspace(0, 1.1, kRows), 1));
  const std::array<std::array<int, 2>, 6> pairs{
      {{64, 64}, {-64, -64}, {127, 1}, {-127, -1}, {127, -127}, {0, -127}}};
  for (const bool roomy : {false, true}) {
    const auto codes = generate<std::int8_t>({kDepth, kColumns}, [&](Index i) {
      const Index term = i / kColumns;
      return (roomy && term / 4 % 2 == 1 ? -1 : 1) * pairs[i % kColumns % 6][term % 2] *
             (roomy && i % kColumns % 6 == 4 && term % 8 > 3 ? 0 : 1);
    });
    const Tensor<double> sums = matmul(cast<double>(x), cast<double>(codes));
    REQUIRE((roomy || max(sums).item() == kDepth * 255 * 64));
    const auto check = [&](const kernels::IntegerKernels& own) {
      kernels::Narrow format = own.format(kDepth, 0, 255);
      format.roomy = roomy;
      const Tensor<float> packed = zeros({format.depth * round_up(kColumns, own.lanes)}),
                          y = empty(sums.shape());
      own.pack(format, {kDepth, kColumns}, packed.mutable_data(), {codes.data(), kColumns},
               ones({kColumns}).data());
      own.multiply({kRows,
                    kColumns,
                    kDepth,
                    {x.data(), kDepth},
                    {},
                    {y.mutable_data(), kColumns},
                    {},
                    packed.data(),
                    &format});
      CHECK(distance(y, sums) == 0);
    };
    check({});
    on_each_isa([&] { check(kernels::integers()); });
  }
}

TEST_CASE("the quantiser leaves room for the worst weights and inputs") {
  for (const Index bits : {8, 4}) {
    const Tensor<float> signs =
        generate({24, 96}, [](Index i) { return (i / 96 >> i % 96 / 2 % 4 & 1) != 0 ? -1 : 1; });
    const auto coding = std::make_shared<nn::IntegerCoding>(signs, bits, nn::InputRange{0, 255});
    const Weight<float> weight(clone(coding->values()));
    weight.set_coding(coding);
    const Tensor<float> x = full({5, 96}, 255.F);
    on_each_isa([&] { CHECK(relative(linear(x, weight), linear(x, weight.values())) < 1e-6); });
  }
}

TEST_CASE("quantised layers give the float product of what their codes stand for") {
  on_each_isa([] {
    Rng rng(2);
    seed(2);
    for (int trial = 0; trial < 40; ++trial) {
      const Machine machine(active_isa(), 1 + trial % 3);
      const Index bits = trial % 2 == 0 ? 8 : 4, rows = trial < 8 ? 1 : 1 + rng.below(130),
                  in = 1 + rng.below(200), out = 1 + rng.below(100);
      INFO("trial ", trial);
      const Activation act = std::array{Activation::identity, Activation::relu, Activation::gelu}[trial % 3];
      const Weight<float> weight = coded({out, in}, bits);
      const Tensor<float> x = trial % 5 == 4 ? transpose(on_the_grid({in, rows})) : on_the_grid({rows, in});
      const Fused<float> fused{randn({out}), act, trial % 4 == 0 ? randn({rows, out}) : Tensor<float>()};
      const Profile profile;
      const Tensor<float> expected = linear(x, weight.values(), fused);
      CHECK(distance(linear(x, weight, fused), expected) < 1e-3);
      CHECK(2 * profile.integer_macs() == profile.macs());
      CHECK(distance(linear(x, weight.rows(out / 2, out - out / 2)),
                     slice(linear(x, weight.values()), 1, out / 2)) < 1e-3);

      const Index channels = 1 + rng.below(40), side = 1 + trial % 4;
      const Weight<float> filters = coded({out, channels, side, side}, bits);
      const Tensor<float> planes = on_the_grid({1 + rng.below(3), channels, 9, 7 + rng.below(8)});
      const Tensor<float> images = trial % 3 == 0 ? planes : channels_last(planes);
      const ConvGeometry geometry{.stride = 1 + rng.below(2), .padding = rng.below(2)};
      const ConvFused<float> then{.bias = fused.bias, .act = act, .max_pool = 1 + rng.below(2)};
      CHECK(distance(conv2d(images, filters, geometry, then),
                     conv2d(images, filters.values(), geometry, then)) < 2e-3);
    }
  });
}

TEST_CASE("inputs outside the calibrated range are clipped to it") {
  on_each_isa([] {
    const Weight<float> weight = coded({8, 37}, 8);
    const Tensor<float> x = on_the_grid({5, 37}) * 1e12F;
    CHECK(distance(linear(x, weight), linear(clamp(x, -1, 2.1875F), weight.values())) < 1e-3);
  });
}

TEST_CASE("one row by floats or halves agrees with the reference") {
  on_each_isa([] {
    for (const auto& [in, out] : {std::pair<Index, Index>{1, 1}, {7, 5}, {64, 48}, {301, 419}}) {
      const Weight<float> weight(cast<float>(nn::HalfCoding::round(randn({out, in}))));
      const Tensor<float> x = randn({1, in}), bias = randn({out}), add = randn({1, out});
      const Tensor<double> expected = linear(cast<double>(x), cast<double>(weight.values()),
                                             {cast<double>(bias), Activation::tanh, cast<double>(add)});
      CHECK(distance(linear(x, weight, {bias, Activation::tanh, add}), expected) < 1e-4);
      weight.set_coding(std::make_shared<nn::HalfCoding>());
      CHECK(distance(linear(x, weight, {bias, Activation::tanh, add}), expected) < 1e-4);
    }
  });
}

TEST_CASE("sliding depthwise kernels and short products agree with the reference") {
  struct Case {
    Shape x, weight;
    Index groups, pool;
  };
  for (const auto& [shape, kernel, groups, pool] :
       {Case{{2, 19, 41, 45}, {19, 1, 3, 3}, 19, 2}, Case{{1, 16, 1, 1}, {16, 1, 3, 3}, 16, 1},
        Case{{1, 20, 31, 33}, {48, 20, 1, 1}, 1, 1}, Case{{1, 3, 31, 33}, {96, 3, 3, 3}, 1, 2}}) {
    const Tensor<float> x = channels_last(randn(shape)), weight = randn(kernel), bias = randn({kernel[0]});
    const ConvGeometry geometry{.padding = kernel[2] / 2, .groups = groups};
    const Tensor<double> expected = conv2d(cast<double>(x), cast<double>(weight), geometry,
                                           {cast<double>(bias), nullptr, Activation::relu, {}, pool});
    on_each_isa([&] {
      const Machine machine(active_isa(), 3);
      CHECK(relative(conv2d(x, weight, geometry, {bias, nullptr, Activation::relu, {}, pool}), expected) <
            2e-6);
    });
  }
}

TEST_CASE("Winograd agrees with the reference") {
  struct Case {
    Shape x;
    Index filters, padding, pool;
    Activation act;
  };
  for (const auto& [shape, filters, padding, pool, act] :
       {Case{{1, 16, 16, 16}, 32, 1, 2, Activation::relu}, Case{{3, 10, 14, 15}, 9, 1, 1, Activation::relu},
        Case{{2, 9, 17, 21}, 53, 0, 1, Activation::gelu}, Case{{1, 130, 7, 8}, 135, 1, 1, Activation::relu},
        Case{{2, 128, 13, 14}, 128, 1, 1, Activation::relu},
        Case{{1, 8, 50, 2}, 8, 2, 1, Activation::identity}}) {
    seed(3);
    const Tensor<float> x = channels_last(randn(shape)), weight = randn({filters, shape[1], 3, 3}),
                        bias = randn({filters});
    REQUIRE(kernels::suits_winograd(
        detail::describe_conv("", 2, shape, weight.shape(), {.padding = padding}, pool)));
    const Tensor<float> add =
        pool == 1 ? randn({shape[0], filters, shape[2] + 2 * padding - 2, 1}) : Tensor<float>();
    const Tensor<double> expected =
        conv2d(cast<double>(x), cast<double>(weight), {.padding = padding},
               {cast<double>(bias), nullptr, act, pool == 1 ? cast<double>(add) : Tensor<double>(), pool});
    on_each_isa([&] {
      for (const int threads : {1, 3}) {
        const Machine machine(active_isa(), threads);
        CHECK(relative(conv2d(x, weight, {.padding = padding}, {bias, nullptr, act, add, pool}), expected) <
              2e-5);
      }
    });
  }
}

}  // namespace
}  // namespace ego::testing
