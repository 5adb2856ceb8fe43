#include <algorithm>
#include <array>

#include "simulate/people.hpp"

namespace ego::simulate {
namespace {

class Conversation {
 public:
  static constexpr Index kRows = 36, kCols = 64, kRate = 20, kHz = 8000, kMics = 4, kMostPeople = 4;
  static constexpr Index kWindow = 4, kExamples = 15, kFrames = kWindow * kExamples;

  explicit Conversation(Rng& rng) : rng_(rng) {
    const Index count = 3 + rng.below(2);
    for (Index i = 0; i < count; ++i) people_.emplace_back(seat(i, count, rng), rng);
    Wearer wearer(rng);
    for (Index frame = 0; frame < kFrames; ++frame) {
      const auto speaker =
          std::ranges::find_if(people_, [&](const Person& p) { return p.speaks[frame / kWindow]; });
      yaws_.push_back(wearer.next(speaker == people_.end() ? 0 : 0.1 * speaker->bearing));
    }
  }

  TensorMap tensors() {
    const auto pose = [&](Index i) {
      return (i % 3 == 1 && i > 3 ? (yaws_[i / 3] - yaws_[i / 3 - 1]) * kRate * kTurn / 360 : 0) +
             0.05 * rng_.normal();
    };
    const auto speaking = [&](Index i) {
      return i % kMostPeople < std::ssize(people_) ? Index{people_[i % kMostPeople].speaks[i / kMostPeople]}
                                                   : -1;
    };
    const auto box = [&](Index i) {
      if (i / 4 % kMostPeople >= std::ssize(people_)) return 0.0;
      const Person& p = people_[i / 4 % kMostPeople];
      const double side = i % 4 < 2 ? -1 : 1;
      return i % 2 == 0 ? (column(p, (i / 4 / kMostPeople + 1) * kWindow - 1) + side * kHalfWidth) / kCols
                        : (p.row + side * kHalfHeight) / kRows;
    };
    return {
        {"video", video()},
        {"audio", audio()},
        {"pose", generate({kFrames, 3}, pose)},
        {"time", generate<double>({kExamples},
                                  [](Index i) { return (static_cast<double>(i) + 0.5) * kWindow / kRate; })},
        {"speaking", generate<Index>({kExamples, kMostPeople}, speaking)},
        {"boxes", generate({kExamples, kMostPeople, 4}, box)}};
  }

 private:
  static constexpr double kHalfWidth = 4.5, kHalfHeight = 6;  // of a head, in pixels

  struct Person {
    double bearing, row, skin, pitch, loudness;  // the bearing is in degrees to the left
    std::vector<bool> speaks, hidden;            // in each example
    std::vector<double> mouth;                   // how open in each frame
    Voice voice;

    Person(double at, Rng& rng)
        : bearing(at),
          row(rng.uniform(15, 19)),
          skin(rng.uniform(150, 220)),
          pitch(rng.uniform(100, 220)),
          loudness(rng.uniform(350, 500)) {
      for (bool on = rng.uniform() < 0.17, covered = false; std::ssize(speaks) < kExamples;) {
        speaks.push_back(on ^= rng.uniform() < (on ? 0.3 : 0.06));
        hidden.push_back(covered ^= rng.uniform() < (covered ? 0.3 : 0.04));
      }
      for (Index i = 0; i < kFrames; ++i) mouth.push_back(speaks[i / kWindow] ? rng.uniform(0.2, 1) : 0);
      voice = {pitch, rng};
    }
  };

  double column(const Person& p, Index frame) const {
    return kCols * (0.5 - (p.bearing - yaws_[frame]) / kField);
  }

  Tensor<std::uint8_t> video() {
    return generate<std::uint8_t>({kFrames, 1, kRows, kCols}, [&](Index i) {
      const Index frame = i / (kRows * kCols), row = i / kCols % kRows;
      double level = 70;
      for (const Person& p : people_) {
        const double x = (static_cast<double>(i % kCols) + 0.5 - column(p, frame)) / kHalfWidth,
                     y = (static_cast<double>(row) + 0.5 - p.row) / kHalfHeight;
        level = shade(x, y, {p.skin, p.mouth[frame], p.hidden[frame / kWindow]}, level);
      }
      return level + rng_.uniform(-10, 10);
    });
  }

  Tensor<std::int16_t> audio() {
    constexpr std::array<std::array<double, 2>, kMics> kLeftAndAhead{
        {{0.082, -0.029}, {-0.001, 0.030}, {-0.077, 0.011}, {-0.083, -0.060}}};
    constexpr Index kPerFrame = kHz / kRate;
    std::vector<double> sound(kFrames * kPerFrame * kMics);
    for (const Person& p : people_) {
      for (Index i = 0; i < kFrames * kMics; ++i) {
        const Index frame = i / kMics, mic = i % kMics;
        const double angle = (p.bearing - yaws_[frame]) * kTurn / 360;
        const double early =
            (kLeftAndAhead[mic][0] * std::sin(angle) + kLeftAndAhead[mic][1] * std::cos(angle)) / 343;
        for (Index k = frame * kPerFrame; k < (frame + 1) * kPerFrame && p.mouth[frame] > 0; ++k) {
          sound[k * kMics + mic] +=
              p.loudness * (0.5 + p.mouth[frame]) * p.voice(static_cast<double>(k) / kHz + early + 1);
        }
      }
    }
    double hiss = 0;
    return generate<std::int16_t>({kFrames * kPerFrame, kMics}, [&](Index i) {
      if (i % (kHz * kMics) == 0) hiss = rng_.uniform(300, 1500);
      return sound[i] + rng_.uniform(-hiss, hiss);
    });
  }

  Rng& rng_;
  std::vector<Person> people_;
  std::vector<double> yaws_;  // the wearer's, in each frame
};

}  // namespace

Scene speaker() {
  using C = Conversation;
  return {{.sensors = {{"video", SensorKind::video, C::kRate, {1, C::kRows, C::kCols}, C::kWindow},
                       {"audio", SensorKind::audio, C::kHz, {C::kMics}, C::kWindow * C::kHz / C::kRate},
                       {"pose", SensorKind::series, C::kRate, {3}, C::kWindow}},
           .targets = {"speaking", "boxes"},
           .conditions = {{"clean"}, {"-5", -5}, {"-10", -10}, {"-15", -15}, {"-20", -20}}},
          [](Rng& rng) { return Conversation(rng).tensors(); }};
}

}  // namespace ego::simulate
