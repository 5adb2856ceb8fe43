#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ego/io/json.hpp"
#include "ego/tensor/dtype.hpp"
#include "ego/tensor/shape.hpp"

namespace ego {

enum class SensorKind { video, audio, series };
inline constexpr std::array<std::string_view, 3> kSensorKinds = {"video", "audio", "series"};

/// A stream of samples at a steady rate.
struct Sensor {
  std::string name;
  SensorKind kind{};
  double rate = 0;   // samples or frames a second
  Shape shape{};     // of one sample: [channels, height, width] for video, else [channels]
  Index window = 0;  // samples in an example
  /// Set by a run, not by a set: if above 0, batches also hold earlier(), centred this many seconds earlier.
  double lead = 0;
  bool jpeg = false;  // how a set stores its pictures; see frames.hpp

  std::string jpeg_name() const { return name + ".jpeg"; }

  /// Three windows' worth, as one alone says too little of what the next will bring.
  Sensor earlier() const { return {name + ".earlier", kind, rate, shape, 3 * window}; }
  /// Whether this is its name, or that of its kind.
  bool is(std::string_view word) const {
    return word == name || word == kSensorKinds[static_cast<std::size_t>(kind)];
  }
  double seconds() const { return static_cast<double>(window) / rate; }
  /// Where the window that is centred on `time` starts.
  Index first_sample(double time) const {
    return std::llround(time * rate - static_cast<double>(window) / 2);
  }

  /// On disk. In a batch, sound is float too.
  DType stored_type() const {
    return kind == SensorKind::video ? DType::u8 : kind == SensorKind::audio ? DType::i16 : DType::f32;
  }
  std::string describe() const {
    return text(kSensorKinds[static_cast<std::size_t>(kind)], " ", shape, " at ", rate, " Hz");
  }
};

/// How an example is heard: clean, or with babble from other recordings at a signal-to-noise ratio.
struct Condition {
  std::string name;
  std::optional<double> snr_db{};

  std::string title() const { return snr_db ? text(*snr_db, " dB") : name; }
};

/// In the target "label", for an example that is only there to be predicted.
inline constexpr Index kNoLabel = -1;

/// What a set holds, and so what a model trained on it expects.
struct Schema {
  std::vector<Sensor> sensors{};
  std::vector<std::string> targets{};  // tensors with a row per example; "label" holds positions in `classes`
  std::vector<std::string> classes{};
  std::vector<Condition> conditions{{"clean"}};
  Json source = Json::object();  // "kind" names the importer or simulator; the rest is its own

  bool has_target(const std::string& name) const { return std::ranges::contains(targets, name); }
  bool labelled() const { return has_target("label"); }
  /// The position of the first sensor of a kind, or -1.
  Index first(SensorKind kind) const {
    const auto found = std::ranges::find_if(sensors, [&](const Sensor& s) { return s.kind == kind; });
    return found == sensors.end() ? -1 : found - sensors.begin();
  }
  bool simulated() const { return source.contains("simulated") && source["simulated"] == true; }
  bool from(const std::string& kind) const { return source.contains("kind") && source["kind"] == kind; }

  /// Throws an Error in `place` unless it makes sense and is within the limits.
  void check(const std::string& place) const {
    constexpr Index kLargestWindow = Index{1} << 26;
    if (sensors.empty() || sensors.size() > 64) fail_in(place, "needs 1 to 64 sensors, not ", sensors.size());
    if (conditions.empty() || conditions.size() > 64)
      fail_in(place, "needs 1 to 64 conditions, not ", conditions.size());
    if (labelled() && (classes.empty() || classes.size() > 100'000))
      fail_in(place, "labels need 1 to 100000 classes, not ", classes.size());
    std::vector<std::string> fields = targets, heard;
    fields.emplace_back("time");
    for (const Sensor& s : sensors) {
      fields.push_back(s.name);
      const bool video = s.kind == SensorKind::video;
      if (s.shape.rank() != (video ? 3 : 1))
        fail_in(place, "sensor '", s.name, "': its shape ", s.shape, " must be ",
                video ? "[channels, height, width]" : "[channels]");
      if (s.jpeg) fields.push_back(s.jpeg_name());
      if (s.jpeg && (!video || (s.shape[0] != 1 && s.shape[0] != 3)))
        fail_in(place, "sensor '", s.name, "': only grey and RGB video can be JPEG");
      double values = 1;
      for (const Index size : s.shape + Dims{s.window})
        values *= static_cast<double>(std::max<Index>(size, 0));
      if (values < 1 || values > kLargestWindow)
        fail_in(place, "sensor '", s.name, "': a window of ", s.window, " times ", s.shape,
                " must hold 1 to ", kLargestWindow, " values");
      if (!(s.rate > 0 && s.rate <= 1e6))
        fail_in(place, "sensor '", s.name, "': its rate must be above 0 and at most 1000000, not ", s.rate);
    }
    for (const Condition& c : conditions) {
      heard.push_back(c.name);
      if (c.snr_db && !(std::abs(*c.snr_db) <= 100))
        fail_in(place, "condition '", c.name, "': its snr_db must be from -100 to 100");
    }
    const auto distinct = [&](const char* what, const std::vector<std::string>& names) {
      std::set<std::string_view> seen;
      for (const std::string& name : names) {
        if (name.empty() || !seen.insert(name).second)
          fail_in(place, "the ", what, " name '", name, "' is empty or taken");
      }
    };
    distinct("sensor or target", fields);
    distinct("class", classes);
    distinct("condition", heard);
  }

  Json to_json() const {
    Json json{{"source", source},
              {"sensors", Json::array()},
              {"targets", targets},
              {"classes", classes},
              {"conditions", Json::array()}};
    for (const Sensor& s : sensors) {
      json["sensors"].push_back({{"name", s.name},
                                 {"kind", kSensorKinds[static_cast<std::size_t>(s.kind)]},
                                 {"rate", s.rate},
                                 {"shape", std::vector(s.shape.begin(), s.shape.end())},
                                 {"window", s.window}});
      if (s.jpeg) json["sensors"].back()["jpeg"] = true;
    }
    for (const Condition& c : conditions) {
      json["conditions"].push_back({{"name", c.name}});
      if (c.snr_db) json["conditions"].back()["snr_db"] = *c.snr_db;
    }
    return json;
  }

  static Schema from_json(const Json& json, const std::string& place) {
    Schema schema;
    const auto optional = [&](const char* key, auto& value) {
      if (json.contains(key)) reading_json(place + ": " + key, [&] { json[key].get_to(value); });
    };
    optional("targets", schema.targets);
    optional("classes", schema.classes);
    if (json.contains("source")) schema.source = json["source"];
    reading_json(place + ": sensors", [&] {
      for (const Json& s : json.at("sensors")) schema.sensors.push_back(sensor_from_json(s, place));
    });
    reading_json(place + ": conditions", [&] {
      if (!json.contains("conditions")) return;
      schema.conditions.clear();
      for (const Json& c : json["conditions"]) {
        schema.conditions.push_back({c.at("name").get<std::string>()});
        if (c.contains("snr_db")) schema.conditions.back().snr_db = c["snr_db"].get<double>();
      }
    });
    schema.check(place);
    return schema;
  }

 private:
  static Sensor sensor_from_json(const Json& json, const std::string& place) {
    const auto name = json.at("name").get<std::string>();
    const auto* kind = std::ranges::find(kSensorKinds, json.at("kind").get<std::string>());
    if (kind == kSensorKinds.end())
      fail_in(place, "sensor '", name, "': its kind must be one of ", join(kSensorKinds));
    const std::string within = place + ": sensor '" + name + "'";
    std::vector<Index> sizes;
    for (const Json& size : json.at("shape").get_ref<const Json::array_t&>())
      sizes.push_back(whole_number(size, within + ": shape"));
    if (sizes.size() > 3) fail_in(place, "sensor '", name, "': its shape has more than three axes");
    return {name,
            static_cast<SensorKind>(kind - kSensorKinds.begin()),
            json.at("rate").get<double>(),
            Shape(sizes.data(), sizes.data() + sizes.size()),
            whole_number(json.at("window"), within + ": window"),
            0,
            json.value("jpeg", false)};
  }
};

}  // namespace ego
