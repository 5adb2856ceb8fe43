#include "ego/ops.hpp"
#include "ego/ops/pooling.hpp"
#include "ego/signal.hpp"

#include "support/files.hpp"

using namespace ego;
using namespace ego::testing;

TEST_CASE("shrink averages squares of pixels") {
  const Tensor<std::uint8_t> x = cast<std::uint8_t>(randint(0, 256, {2, 3, 13, 77}));
  for (const Index factor : {1, 2, 3})
    CHECK(testing::distance(shrink(x, factor), avg_pool2d(cast<float>(x), factor)) <= 0.5);
}

TEST_CASE("log-mel matches librosa in every frame") {
  const TensorMap expected = stored("log_mel");
  const Tensor<float> sound = expected.at("sound").as<float>();
  on_each_isa([&] {
    CHECK(distance(LogMel()(sound), expected.at("speech")) < 1e-3);
    CHECK(distance(LogMel({8000, {154, 61, false}, 13})(sound), expected.at("other")) < 1e-3);
  });
}

TEST_CASE("log-mel treats each signal of a batch alone, and silence stays finite") {
  const Tensor<float> sounds = transpose(cat({randn({4000, 2}), zeros({4000, 1})}, 1)),
                      all = LogMel()(sounds);
  CHECK(all.shape() == Shape{3, 26, 40});
  CHECK(distance(select(all, 0, 1), LogMel()(select(sounds, 0, 1))) < 1e-5);
  CHECK(distance(select(all, 0, 2), full({26, 40}, std::log(1e-6F))) < 1e-4);
}

TEST_CASE("frames that are not centred are the same in any split, if the caller keeps the overlap") {
  const Spectrogram transform({64, 24, false});
  const Tensor<float> sound = randn({1000});
  std::vector<Tensor<float>> frames;
  for (Index used = 0; const Index heard : {70, 71, 333, 1000})
    used += 24 * frames.emplace_back(transform(slice(sound, 0, used, heard))).dim(0);
  CHECK(distance(cat(frames), transform(sound)) == 0);
}

TEST_CASE("a spectrogram refuses what it cannot frame") {
  CHECK_ERROR(Spectrogram()(zeros({200})), "spectrogram", "[200]");
  CHECK_ERROR(Spectrogram({401, 160}), "even");
  CHECK(Spectrogram({400, 160, false})(zeros({399})).shape() == Shape{0, 201});
}

TEST_CASE("a complex spectrogram has the same power, and a cross-spectrum's phase is the delay") {
  const Spectrogram stft({64, 64, false});
  const auto tone = [](float delay) {
    return unsqueeze(sin((arange<float>(640) - delay) * (2 * std::numbers::pi_v<float> * 5 / 64)), 0);
  };
  const Tensor<float> noise = randn({3, 1300});
  on_each_isa([&] {
    CHECK(distance(sum(square(stft.complex(noise)), 2), stft(noise)) < 1e-3);
    const Tensor<float> cross = cross_spectrum(stft.complex(tone(0)), stft.complex(tone(1.5F)));
    CHECK(std::atan2(cross.at({0, 1, 5}), cross.at({0, 0, 5})) ==
          doctest::Approx(2 * std::numbers::pi * 5 / 64 * 1.5).epsilon(1e-4));
    CHECK(distance(select(cross_spectrum(stft.complex(noise), stft.complex(noise)), 1, 0),
                   sum(stft(noise), 1)) < 1e-2);
  });
}
