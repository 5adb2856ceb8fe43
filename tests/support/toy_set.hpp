#pragma once

#include "ego/data/set_writer.hpp"

namespace ego::testing {

/// Four seconds of all three kinds of sensor, with an example in each. An example's class is in its video's
/// brightness, and in the pitch of its sound.
inline Recording toy_recording(Index number) {
  Rng rng(number);
  const Tensor<Index> labels = randint(0, 3, {4}, rng);
  const auto label = [&](Index second) { return static_cast<double>(labels.at({second})); };
  return {text("take/", number),
          {{"video", generate<std::uint8_t>(
                         {16, 1, 8, 8}, [&](Index i) { return 60 * label(i / 256) + rng.uniform(0, 100); })},
           {"audio", generate<std::int16_t>({8000, 1},
                                            [&](Index i) {
                                              return 1000 * std::sin(static_cast<double>(i) *
                                                                     (0.5 + label(i / 2000))) +
                                                     rng.uniform(-50, 50);
                                            })},
           {"motion", randn({40, 2}, rng)},
           {"time", arange<double>(0.5, 4)},
           {"label", labels}}};
}

inline Schema toy_schema() {
  return {.sensors = {{"video", SensorKind::video, 4, {1, 8, 8}, 4},
                      {"audio", SensorKind::audio, 2000, {1}, 2000},
                      {"motion", SensorKind::series, 10, {2}, 10}},
          .targets = {"label"},
          .classes = {"low", "=mid,\"dle\"", "high"},
          .conditions = {{"clean"}, {"<loud>", -30}}};
}

inline Set toy_set(Index recordings = 24, const Schema& schema = toy_schema()) {
  Set::Splits splits;
  for (Index i = 0; i < recordings; ++i)
    splits[i % 3 == 2 ? "validation" : "train"].push_back(toy_recording(i));
  return {schema, splits};
}

}  // namespace ego::testing
