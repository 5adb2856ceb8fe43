#include <algorithm>
#include <array>

#include "simulate/simulate.hpp"

namespace ego::simulate {
namespace {

struct Kitchen {
  static constexpr Index kActions = 5, kSide = 32, kRate = 10, kHz = 8000, kWindow = 10, kFrames = 90;
  static constexpr std::array kVerbs = {"take", "open", "shake"};
  static constexpr std::array kNouns = {"towel", "book", "board", "plate"};

  struct Deed {
    Index verb, noun, start, end, moment;  // the last three in frames
    double x, y;

    /// The thing is striped one way or the other, checked, or plain.
    double shade(double dx, double dy) const {
      const double across = std::sin(1.5 * dx), down = std::sin(1.5 * dy);
      return std::array{down, across, across * down, 1.0}[noun] > 0 ? 210 : 40;
    }
  };
  std::vector<Deed> deeds;

  explicit Kitchen(Rng& rng) {
    for (Index end = 0; std::ssize(deeds) < kActions;) {
      const Index start = end + 2 + rng.below(6);
      end = start + 8 + rng.below(3);
      deeds.push_back({rng.below(kVerbs.size()), rng.below(kNouns.size()), start, end,
                       start + 1 + rng.below(end - start - 2), rng.uniform(11, 21), rng.uniform(11, 21)});
    }
  }

  const Deed* during(Index frame) const {
    const auto found =
        std::ranges::find_if(deeds, [&](const Deed& d) { return d.start <= frame && frame < d.end; });
    return found == deeds.end() ? nullptr : &*found;
  }

  /// A hand covers the thing, except for three frames.
  double brightness(Index frame, Index row, Index col) const {
    const Deed* d = during(frame);
    if (d == nullptr) return 80;
    const double dx = static_cast<double>(col) - d->x, dy = static_cast<double>(row) - d->y;
    return std::hypot(dx, dy) > 11 ? 80 : std::abs(frame - d->moment) <= 1 ? d->shade(dx, dy) : 140;
  }

  /// A hum lasts as long as the action, and a note marks its moment.
  double sound(Index sample) const {
    const Index frame = sample * kRate / kHz;
    const Deed* d = during(frame);
    if (d == nullptr) return 0;
    const double phase = kTurn * static_cast<double>(sample) / kHz;
    return 500 * std::sin(200 * phase) +
           (frame == d->moment ? 3000 * std::sin(700 * static_cast<double>(d->verb + 1) * phase) : 0);
  }

  TensorMap tensors(Rng& rng) const {
    const auto seconds = [&](Index i) {
      return static_cast<double>(i % 2 == 0 ? deeds[i / 2].start : deeds[i / 2].end) / kRate;
    };
    const auto pixel = [&](Index i) {
      return brightness(i / (kSide * kSide), i / kSide % kSide, i % kSide) + rng.uniform(-30, 30);
    };
    return {{"video", generate<std::uint8_t>({kFrames, 1, kSide, kSide}, pixel)},
            {"audio", generate<std::int16_t>({kFrames * kHz / kRate, 1},
                                             [&](Index i) { return sound(i) + rng.uniform(-100, 100); })},
            {"time", generate<double>({kActions},
                                      [&](Index i) {
                                        return std::round((seconds(2 * i) + seconds(2 * i + 1)) / 2 * kRate) /
                                               kRate;
                                      })},
            {"label",
             generate<Index>({kActions},
                             [&](Index i) { return deeds[i].verb * std::ssize(kNouns) + deeds[i].noun; })},
            {"span", generate<double>({kActions, 2}, seconds)}};
  }
};

}  // namespace

Scene action() {
  using K = Kitchen;
  Schema schema{.sensors = {{"video", SensorKind::video, K::kRate, {1, K::kSide, K::kSide}, K::kWindow},
                            {"audio", SensorKind::audio, K::kHz, {1}, K::kWindow * K::kHz / K::kRate}},
                .targets = {"label", "span"},
                .conditions = {{"clean"}, {"10", 10}, {"0", 0}}};
  for (const char* verb : K::kVerbs) {
    for (const char* noun : K::kNouns) schema.classes.push_back(text(verb, ' ', noun));
  }
  return {schema, [](Rng& rng) { return Kitchen(rng).tensors(rng); }};
}

}  // namespace ego::simulate
