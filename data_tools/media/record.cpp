#include <algorithm>
#include <optional>

#include <ego/data/jpeg.hpp>

#include "media/record.hpp"

namespace ego::media {

void FrameStore::add(const Tensor<std::uint8_t>& frame) {
  ++count_;
  if (!sensor_.jpeg) {
    const AnyTensor dense =
        raw::contiguous(AnyTensor(frame.defined() ? frame : zeros<std::uint8_t>(sensor_.shape)));
    return bytes_.append(std::span(dense.raw(), dense.bytes()));
  }
  std::vector<unsigned char> bytes = frame.defined() ? encode_jpeg(frame) : std::vector<unsigned char>();
  const std::array range{bytes_.size(), bytes_.size() + std::ssize(bytes)};
  ranges_.append(std::span<const Index>(range));
  bytes_.append(std::span(bytes));
}

void FrameStore::put_in(TensorMap& tensors) {
  tensors[sensor_.name] =
      sensor_.jpeg ? ranges_.rows(DType::i64, {2}) : bytes_.rows(DType::u8, sensor_.shape);
  if (sensor_.jpeg) tensors[sensor_.jpeg_name()] = bytes_.rows(DType::u8, {});
}

Recorded record(const Path& file, const std::vector<Sensor>& sensors, const Path& scratch, Format format) {
  const auto camera = std::ranges::find(sensors, SensorKind::video, &Sensor::kind),
             ear = std::ranges::find(sensors, SensorKind::audio, &Sensor::kind);
  std::optional<FrameStore> frames;
  Spool sound(scratch);
  if (camera != sensors.end()) {
    if (camera->shape[0] != 1 && camera->shape[0] != 3)
      fail_in(file, "a file gives grey or RGB pictures, but '", camera->name, "' is ", camera->describe());
    format.frame_rate = camera->rate, format.colours = camera->shape[0], format.height = camera->shape[1],
    format.width = camera->shape[2];
    frames.emplace(*camera, scratch);
  }
  if (ear != sensors.end()) format.sample_rate = static_cast<int>(ear->rate), format.channels = ear->shape[0];
  decode(file, format,
         {[&](const Tensor<std::uint8_t>& frame) { frames->add(frame); },
          [&](std::span<const std::int16_t> samples) { sound.append(samples); }});

  Recorded own;
  if (ear != sensors.end()) {
    own.tensors[ear->name] = sound.rows(DType::i16, ear->shape);
    own.seconds = static_cast<double>(own.tensors[ear->name].dim(0)) / ear->rate;
  }
  if (frames) frames->put_in(own.tensors), own.seconds = static_cast<double>(frames->count()) / camera->rate;
  return own;
}

Recorded record_what_is_there(const Path& file, const std::vector<Sensor>& sensors, const Path& scratch,
                              double end) {
  const Probe has = probe(file);
  std::vector<Sensor> present, absent;
  for (const Sensor& sensor : sensors) {
    if (sensor.kind != SensorKind::series)
      ((sensor.kind == SensorKind::video ? has.width : has.channels) > 0 ? present : absent)
          .push_back(sensor);
  }
  if (present.empty()) fail_in(file, "has neither the picture nor the sound that is wanted");
  Recorded own = record(file, present, scratch, {.end = end});
  for (const Sensor& sensor : absent) add_blank(own.tensors, sensor, own.seconds, scratch);
  return own;
}

void add_blank(TensorMap& tensors, const Sensor& sensor, double seconds, const Path& scratch) {
  const Index count = std::max<Index>(std::llround(std::ceil(seconds * sensor.rate)), 1);
  if (sensor.kind == SensorKind::audio) {
    Spool silence(scratch);
    const std::vector<std::int16_t> sample(sensor.shape[0]);
    for (Index i = 0; i < count; ++i) silence.append(std::span(sample));
    tensors[sensor.name] = silence.rows(DType::i16, sensor.shape);
    return;
  }
  FrameStore frames(sensor, scratch);
  while (frames.count() < count) frames.add({});
  frames.put_in(tensors);
}

double bytes_per_second(const std::vector<Sensor>& sensors) {
  double total = 0;
  for (const Sensor& s : sensors) {
    // A JPEG picture has its tables, and at this quality rarely three bits a pixel.
    total += s.rate * (s.jpeg ? 640 + 0.375 * static_cast<double>(s.shape[1] * s.shape[2])
                              : static_cast<double>(s.shape.numel() * element_size(s.stored_type())));
  }
  return total;
}

}  // namespace ego::media
