#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "ego/data/schema.hpp"
#include "ego/train/settings.hpp"

namespace ego::ttm {

/// A row of the sensor "box": the centre's x and y, the area, the aspect, and the track. All are 0 where no
/// face was found.
inline constexpr Index kBoxValues = 5, kTrack = 4;

/// Features of other front ends have the same shapes, but mean something else.
inline void check_front_ends(const Schema& trained_on, const Schema& given, const std::string& place) {
  const auto of = [](const Schema& schema) {  // in any order
    return nlohmann::json(schema.source.contains("front_ends") ? schema.source["front_ends"] : Json("none"));
  };
  if (of(trained_on) != of(given))
    fail_in(place, "its features are from other front ends than the run's: ", of(given).dump(), ", not ",
            of(trained_on).dump());
}

/// Which branches a model has, and the sensors that they read. A sensor's name says what it is for.
class Inputs {
 public:
  /// `wanted`: "all", or a list of branches. Throws an Error in `place` for a schema that does not suit.
  Inputs(const Schema& schema, const std::string& wanted, const std::string& place) {
    std::vector<std::string> possible;
    for (const Sensor& sensor : schema.sensors) {
      check(sensor, place);
      possible.append_range(branches_of(sensor));
    }
    const auto clock =
        std::ranges::find_if(schema.sensors, [](const Sensor& s) { return s.name != "audio"; });
    rate_ = clock != schema.sensors.end() ? clock->rate : 1 / schema.sensors[0].seconds();
    branches_ = wanted == "all" ? possible : list_items(wanted);
    if (branches_.empty()) fail_in("branches", "names none; the set has inputs for ", join(possible));
    for (const std::string& branch : branches_) {
      if (!std::ranges::contains(possible, branch))
        fail_in("branches", "the set has no input for '", branch, "'; it has them for ", join(possible));
    }
    for (const Sensor& sensor : schema.sensors) {
      if (sensor.name != "audio" && sensor.rate != rate_)
        fail_in(place, "sensor '", sensor.name, "' is at ", sensor.rate, " Hz, but frames come at ", rate_);
      // The box also says whether there is a face, and whose.
      if (std::ranges::any_of(branches_of(sensor), [&](const std::string& own) { return has(own); }) ||
          (sensor.name == "box" && looks()))
        sensors_.push_back(sensor);
    }
  }

  /// Frames a second.
  double rate() const { return rate_; }
  const std::vector<std::string>& branches() const { return branches_; }
  bool has(std::string_view branch) const { return std::ranges::contains(branches_, branch); }
  /// Whether any branch looks at the face itself. Those are the costly ones.
  bool looks() const { return has("vit") || has("mouth") || has("head"); }

  const std::vector<Sensor>& sensors() const { return sensors_; }
  /// Null if the model does not read it.
  const Sensor* find(std::string_view name) const {
    const auto found = std::ranges::find(sensors_, name, &Sensor::name);
    return found == sensors_.end() ? nullptr : &*found;
  }
  static bool is_cue(const Sensor& sensor) {
    return !std::ranges::contains(std::array{"face", "box", "head", "audio", "text"}, sensor.name);
  }

  /// Of one frame in a batch. Its sound is the sensor's window, ending with the frame.
  static Shape frame_shape(const Sensor& sensor) {
    return sensor.kind == SensorKind::audio ? Dims{sensor.window} + sensor.shape : sensor.shape;
  }
  /// How many samples of sound lie before a frame's end. A frame need not hold a whole number of them.
  Index samples_through(Index frame, const Sensor& audio) const {
    return std::llround(static_cast<double>(frame + 1) * audio.rate / rate_);
  }

 private:
  static std::vector<std::string> branches_of(const Sensor& sensor) {
    if (sensor.name == "face") return {"vit", "mouth"};
    return {sensor.name == "box" ? "geometry" : sensor.name};
  }

  static void check(const Sensor& s, const std::string& place) {
    const SensorKind kind = s.name == "face"    ? SensorKind::video
                            : s.name == "audio" ? SensorKind::audio
                                                : SensorKind::series;
    if (s.kind != kind || s.name == "vit" || s.name == "mouth" || s.name == "geometry") {
      fail_in(place, "its sensor '", s.name, "' is ", s.describe(),
              ", but talking-to-me reads video named face, sound named audio, and series that are not named "
              "vit, mouth or geometry");
    }
    if (s.name == "box" && s.shape[0] != kBoxValues)
      fail_in(place, "its sensor 'box' has ", s.shape[0], " values, not x, y, area, aspect and track");
    if (kind == SensorKind::audio ? s.window < 16 : s.window != 1) {
      fail_in(place, "its sensor '", s.name, "' has a window of ", s.window,
              ", but in talking-to-me an example is one frame, with at least 16 samples of sound");
    }
  }

  double rate_;
  std::vector<std::string> branches_;
  std::vector<Sensor> sensors_;
};

}  // namespace ego::ttm
