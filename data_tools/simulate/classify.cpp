#include <algorithm>
#include <array>
#include <cmath>

#include "simulate/simulate.hpp"

namespace ego::simulate {
namespace {

constexpr Index kEvents = 4, kFrames = 16, kSide = 32, kSamples = 2560;  // frames and samples of an event
constexpr double kFrameRate = 50, kSampleRate = 8000;
constexpr std::array kClasses = {"right", "down-right", "down", "down-left",
                                 "left",  "up-left",    "up",   "up-right"};

/// One gesture, as this person made it.
struct Event {
  Index label;
  double heading, speed, x, y, pitch, loudness;

  explicit Event(Rng& rng)
      : label(rng.below(kClasses.size())),
        heading(kTurn * (static_cast<double>(label) + 0.3 * rng.normal()) / kClasses.size()),
        speed(rng.uniform(0.7, 1.2)),
        x(rng.uniform(12, 19)),
        y(rng.uniform(12, 19)),
        pitch(rng.uniform(0.95, 1.05)),
        loudness(rng.uniform(1500, 3000)) {}

  double brightness(Index frame, Index row, Index col) const {
    const double along = speed * (static_cast<double>(frame) - (kFrames - 1) / 2.0);
    const double dx = static_cast<double>(col) - x - along * std::cos(heading),
                 dy = static_cast<double>(row) - y - along * std::sin(heading);
    return 80 + 110 * std::exp(-(dx * dx + dy * dy) / 10);
  }

  double sound(Index sample) const {
    const Index note = sample < kSamples / 2 ? label % 4 : 1 + label / 4 * 2;
    const double t = static_cast<double>(sample), hz = pitch * 400 * std::pow(1.5, static_cast<double>(note));
    return loudness * std::abs(std::sin(kTurn * t / kSamples)) * std::sin(kTurn * hz * t / kSampleRate);
  }
};

TensorMap gestures(Rng& rng) {
  std::vector<Event> events;
  for (Index i = 0; i < kEvents; ++i) events.emplace_back(rng);
  const auto video = generate<std::uint8_t>({kEvents * kFrames, 1, kSide, kSide}, [&](Index i) {
    const Index frame = i / (kSide * kSide);
    return events[frame / kFrames].brightness(frame % kFrames, i / kSide % kSide, i % kSide) +
           rng.uniform(-40, 40);
  });
  const auto audio = generate<std::int16_t>({kEvents * kSamples, 1}, [&](Index i) {
    return events[i / kSamples].sound(i % kSamples) + rng.uniform(-100, 100);
  });
  const auto time = generate<double>(
      {kEvents}, [](Index i) { return (static_cast<double>(i) + 0.5) * kFrames / kFrameRate; });
  const auto label = generate<Index>({kEvents}, [&](Index i) { return events[i].label; });
  return {{"video", video}, {"audio", audio}, {"time", time}, {"label", label}};
}

}  // namespace

Scene classify() {
  const Schema schema{.sensors = {{"video", SensorKind::video, kFrameRate, {1, kSide, kSide}, kFrames},
                                  {"audio", SensorKind::audio, kSampleRate, {1}, kSamples}},
                      .targets = {"label"},
                      .classes = {kClasses.begin(), kClasses.end()},
                      .conditions = {{"clean"}, {"10", 10}, {"-10", -10}, {"-20", -20}}};
  return {schema, gestures};
}

}  // namespace ego::simulate
