#include <algorithm>

#include "grid/grid.hpp"
#include "media/clip.hpp"
#include "media/decode.hpp"

namespace ego::media {

Set read_clip(const Path& file, const Inputs& inputs, const Schema& trained_on) {
  if (trained_on.from("grid")) return grid::read_clip(file, inputs);
  for (const auto& entry : inputs) {
    const auto named = [&](const Sensor& sensor) { return sensor.name == entry.first; };
    if (std::ranges::none_of(trained_on.sensors, named))
      fail_in("--input", "the run has no sensor '", entry.first, "'");
  }
  constexpr double kLongest = 2 * 3600;
  Recording recording{file.stem(), {}};
  double length = kLongest;
  for (const Sensor& sensor : trained_on.sensors) {
    if (sensor.kind == SensorKind::series || sensor.shape[0] != 1)
      fail_in(file, "the run's sensor '", sensor.name, "' is ", sensor.describe(),
              ", but a file gives only grey video and one channel of sound; give it a set");
    const Path own = inputs.contains(sensor.name) ? inputs.at(sensor.name) : file;
    const AnyTensor samples =
        sensor.kind == SensorKind::video
            ? AnyTensor(decode(own, {sensor.rate, sensor.shape[1], sensor.shape[2], 0, kLongest}).frames)
            : decode(own, {.sample_rate = static_cast<int>(sensor.rate), .longest = kLongest}).sound;
    length = std::min(length, static_cast<double>(samples.dim(0)) / sensor.rate);
    recording.tensors[sensor.name] = samples;
  }
  const double half = trained_on.sensors[0].seconds() / 2;
  recording.tensors["time"] = arange<double>(half, std::max(length - half, half) + 1e-6, half);
  return {{trained_on.sensors}, {{"test", {recording}}}, file};
}

}  // namespace ego::media
