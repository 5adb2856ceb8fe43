#include <algorithm>

#include "conversations.hpp"
#include "media/record.hpp"
#include "segments.hpp"

namespace ego {
namespace {

double frame_rate(const Schema& schema) { return ttm::Inputs(schema, "all", "").rate(); }

/// By a coarse grid of its pixels.
bool is_black(const Tensor<std::uint8_t>& picture) {
  const auto thinned = [](const Tensor<std::uint8_t>& x, Index axis) {
    return slice(x, axis, 0, kEnd, ceil_div(x.dim(axis), 24));
  };
  return max(cast<float>(thinned(thinned(picture, 1), 2))).item() < 16;
}

}  // namespace

Imported built(const ttm::Builder& builder, ttm::Video video, Imported so_far) {
  auto [split, recording, counts] = builder(std::move(video));
  so_far.counts = counts;
  if (recording.examples() > 0) {
    so_far.recordings.emplace_back(split, recording);
  } else {
    so_far.skipped.push_back(recording.name + ": has no labelled frames, or only black or faceless ones");
  }
  return so_far;
}

std::vector<Sensor> filmed_sensors(const ImportOptions& options, double rate) {
  const Sensor face = options.camera("face", {96, 96}, rate, 0);
  return {
      face, {"box", SensorKind::series, face.rate, {ttm::kBoxValues}, 1}, options.microphones(2 / face.rate)};
}

void attach(ttm::Video& video, const Footage& footage, const Schema& schema, const Path& scratch) {
  constexpr double kWidest = 1280;  // faces are cut from pictures of at most this width
  const double rate = frame_rate(schema);
  video.file = absolute(footage.picture.empty() ? footage.sound : footage.picture).lexically_normal();
  video.frames = std::llround(footage.probe.seconds * rate);
  if (video.frames < 1)
    fail_in(video.file, "does not say how long it is; copy it to another container with ffmpeg -c copy");
  if (!footage.picture.empty()) video.faces.resize(video.frames);

  video.look = [=](ttm::Video& own, std::span<const std::optional<ttm::Face>> faces) {
    const Index camera = schema.first(SensorKind::video), ear = schema.first(SensorKind::audio);
    const double seconds = static_cast<double>(own.frames) / rate;
    const bool together = footage.sound == footage.picture;
    if (ear >= 0 && footage.sound.empty())
      media::add_blank(own.tensors, schema.sensors[ear], seconds, scratch);
    if (ear >= 0 && !footage.sound.empty() && !together)
      own.tensors.merge(media::record(footage.sound, {schema.sensors[ear]}, scratch).tensors);
    if (camera < 0) return;
    const Sensor& sensor = schema.sensors[camera];
    if (footage.picture.empty()) return media::add_blank(own.tensors, sensor, seconds - 0.5 / rate, scratch);

    const auto wide = static_cast<double>(footage.probe.width - footage.margin),
               share = std::min(kWidest / wide, 1.0);
    media::FrameStore crops(sensor, scratch);
    Spool sound(scratch);
    const auto see = [&](const Tensor<std::uint8_t>& picture) {
      const std::optional<ttm::Face>& face = faces[crops.count()];
      own.black.push_back(is_black(picture));
      crops.add(face ? ttm::crop(picture, *face, sensor.shape) : Tensor<std::uint8_t>());
    };
    media::decode(footage.picture,
                  {.frame_rate = rate,
                   .height = std::llround(share * static_cast<double>(footage.probe.height)),
                   .width = std::llround(share * wide),
                   .sample_rate = ear >= 0 && together ? static_cast<int>(schema.sensors[ear].rate) : 0,
                   .colours = 3,
                   .end = seconds,
                   .margin = footage.margin},
                  {see, [&](std::span<const std::int16_t> samples) { sound.append(samples); }});
    while (crops.count() < own.frames) crops.add({}), own.black.push_back(true);
    crops.put_in(own.tensors);
    if (sound.size() > 0) own.tensors["audio"] = sound.rows(DType::i16, {1});
  };
}

void add_face(ttm::Video& video, const ttm::Face& face, double start, double seconds, const Schema& schema) {
  const double rate = schema.sensors[0].rate, half = 0.5 / rate;
  const Range frames = ttm::frames_in(start - half, start + seconds - half, rate, video.frames);
  for (Index i = frames.begin; i < frames.end; ++i) video.faces[i].push_back(face);
}

void add_segment(ttm::Video& video, const ttm::Segment& segment, const std::string& place,
                 const Schema& schema, std::vector<std::string>& skipped) {
  if (fitted_end({place, segment.start, segment.end}, video.file,
                 static_cast<double>(video.frames) / frame_rate(schema), skipped))
    video.segments.push_back(segment);
}

}  // namespace ego
