#pragma once

#include <cmath>
#include <string>

#include "ego/data/set.hpp"
#include "ego/ops/reduce.hpp"

#include "support/shell.hpp"

// Media that carry their own time, for up to 11 s. In the picture red counts the seconds, green is the rest,
// and the top left quarter is blue. The sound is a ramp.
namespace ego::testing {

struct Film {
  double seconds = 6;
  std::string rate = "30", size = "64x36";
  int sample_rate = 48000, channels = 1;
  std::string filters{}, options = "-crf 0 -preset ultrafast -c:a alac";
};

inline void make_film(const Shell& shell, const Path& file, const Film& film = {}) {
  create_directories((shell / file).parent_path());
  const std::vector<std::string> ramps(film.channels, "t/16");
  shell.must(text("ffmpeg -v error -y -f lavfi -i \"color=s=", film.size, ":r=", film.rate,
                  ":d=", film.seconds,
                  ",format=gbrp,geq=r='20+20*floor(T)':g='20+200*mod(T,1)':b='200*lt(X,W/2)*lt(Y,H/2)'",
                  film.filters, ",format=yuv420p\" -f lavfi -i 'aevalsrc=", join(ramps, "|"),
                  ":s=", film.sample_rate, ":d=", film.seconds, "' ", film.options, ' ', file));
}

/// The mean of one colour near a place, which is in shares of the picture.
inline double colour_at(const Recording& recording, const Sensor& sensor, Index frame, Index colour, double x,
                        double y) {
  const Tensor<std::uint8_t> picture = empty<std::uint8_t>(sensor.shape);
  read_sample(recording.tensors, sensor, frame, reinterpret_cast<std::byte*>(picture.mutable_data()), "test");
  const auto near = [](const Tensor<std::uint8_t>& all, Index axis, double share) {
    return narrow(all, axis, static_cast<Index>(share * static_cast<double>(all.dim(axis))) - 1, 2);
  };
  return mean(cast<float>(near(near(select(picture, 0, colour), 0, y), 1, x))).item();
}

inline double shown(const Recording& recording, const Sensor& sensor, Index frame) {
  const auto level = [&](Index colour) {
    return colour_at(recording, sensor, frame, colour, 0.85, 0.85) - 20;
  };
  return std::round(level(0) / 20) + level(1) / 200;
}

inline double heard(const Recording& recording, const Sensor& sensor, double time, Index channel = 0) {
  return recording.tensors.at(sensor.name)
             .as<std::int16_t>()
             .at({std::llround(time * sensor.rate), channel}) /
         2048.0;
}

/// Each frame shows a picture of its own time, to within one frame of the film. The sound is within 2 ms.
/// `offset` is the film's time at the recording's start.
inline void check_lined_up(const Recording& recording, const Schema& schema, double film_rate = 30,
                           double offset = 0) {
  INFO(recording.name);
  for (const Sensor& sensor : schema.sensors) {
    const Index count = recording.tensors.at(sensor.name).dim(0);
    double worst = 0;
    for (Index i = 0; i < count && sensor.kind == SensorKind::video; ++i) {
      const double middle = offset + (static_cast<double>(i) + 0.5) / sensor.rate;
      worst = std::max(worst, std::abs(shown(recording, sensor, i) + 0.5 / film_rate - middle));
    }
    CHECK(worst < 1 / film_rate);
    for (Index i = 999; i + 999 < count && sensor.kind == SensorKind::audio; i += 9999) {
      const double time = static_cast<double>(i) / sensor.rate;
      CHECK(std::abs(heard(recording, sensor, time) - offset - time) < 0.002);
    }
  }
}

inline Recording named(const Set& set, const std::string& split, const std::string& name) {
  const auto& all = set.recordings(split);
  const auto found = std::ranges::find(all, name, &Recording::name);
  REQUIRE_MESSAGE(found != all.end(), name);
  return *found;
}

template <class T>
std::vector<T> values_of(const Recording& recording, const std::string& name) {
  return to_vector(recording.tensors.at(name).as<T>());
}

/// The state of a talking-to-me recording at a time: its class's name, or "none".
inline std::string state_at(const Recording& recording, const Schema& schema, double time) {
  const std::vector<double> times = values_of<double>(recording, "time");
  const auto frame = std::ranges::find_if(
      times, [&](double t) { return std::abs(t - time) < 0.5 / schema.sensors[0].rate; });
  return frame == times.end() ? "none"
                              : schema.classes[values_of<Index>(recording, "label")[frame - times.begin()]];
}

}  // namespace ego::testing
