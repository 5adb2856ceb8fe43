#include <algorithm>

#include "grid/grid.hpp"
#include "media/clip.hpp"
#include "own/clips.hpp"
#include "segments.hpp"

namespace ego::media {
namespace {

/// Each sensor from the file, or from its own.
Recorded record_sensors(const Path& file, const Inputs& inputs, const Schema& schema, const Path& scratch) {
  Inputs tables;
  std::vector<Sensor> together;
  Recorded apart{{}, 1e9};
  for (const Sensor& sensor : schema.sensors) {
    if (sensor.kind == SensorKind::series && !schema.from("clips"))
      fail_in(file, "the run's sensor '", sensor.name, "' is ", sensor.describe(),
              ", which a video does not hold; give it a set");
    if (sensor.kind == SensorKind::series && inputs.contains(sensor.name))
      tables[sensor.name] = inputs.at(sensor.name);
    if (sensor.kind == SensorKind::series ||
        (!inputs.contains(sensor.name) && !std::ranges::contains(together, sensor.kind, &Sensor::kind))) {
      together.push_back(sensor);
      continue;
    }
    Recorded own = record(inputs.contains(sensor.name) ? inputs.at(sensor.name) : file, {sensor}, scratch);
    apart.tensors.merge(own.tensors), apart.seconds = std::min(apart.seconds, own.seconds);
  }
  if (together.empty()) return apart;
  const Schema rest{.sensors = together, .source = schema.source};
  Recorded own =
      schema.from("clips") ? clips::record(file, tables, rest, scratch) : record(file, together, scratch);
  own.tensors.merge(apart.tensors), own.seconds = std::min(own.seconds, apart.seconds);
  return own;
}

}  // namespace

Set read_clip(const Path& file, const Inputs& inputs, const Schema& trained_on) {
  if (trained_on.from("grid")) return grid::read_clip(file, inputs);
  for (const auto& entry : inputs) {
    if (!std::ranges::contains(trained_on.sensors, entry.first, &Sensor::name))
      fail_in("--input", "the run has no sensor '", entry.first, "'");
  }
  const auto [tensors, seconds] =
      record_sensors(file, inputs, trained_on, std::filesystem::temp_directory_path());
  Recording recording{file.stem(), tensors};
  const double half = trained_on.sensors[0].seconds() / 2;
  // One window of a clip is the one that the importer would make of it.
  const double middle = centred(trained_on.sensors[0], seconds / 2);
  const double first =
      trained_on.from("clips") ? middle - half * std::max(std::floor(middle / half + 1e-6) - 1, 0.0) : half;
  recording.tensors["time"] = arange<double>(
      first, std::max({seconds - half, first, trained_on.from("clips") ? middle : 0}) + 1e-6, half);
  return {{trained_on.sensors}, {{"test", {recording}}}, file};
}

}  // namespace ego::media
