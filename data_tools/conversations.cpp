#include <algorithm>

#include "conversations.hpp"
#include "segments.hpp"

namespace ego {
namespace {

double frame_rate(const Schema& schema) { return ttm::Inputs(schema, "all", "").rate(); }

}  // namespace

Imported built(const ttm::Builder& builder, ttm::Video video, Imported so_far) {
  auto [split, recording, counts] = builder(std::move(video));
  for (const auto& [key, count] : counts) so_far.counts[key] += count;
  if (recording.examples() > 0) {
    so_far.recordings.emplace_back(split, recording);
  } else {
    so_far.skipped.push_back(recording.name + ": has no labelled frames, or only black or faceless ones");
  }
  return so_far;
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
