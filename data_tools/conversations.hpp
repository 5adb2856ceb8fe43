#pragma once

#include <memory>

#include <ego/ttm/builder.hpp>

#include "importing.hpp"
#include "media/decode.hpp"

// What the importers for talking-to-me share.
namespace ego {

/// An Import whose set gains the builder's statistics.
inline Import conversations(const ttm::Builder& builder) {
  return {.schema = builder.schema(), .learned = ttm::Builder::statistics};
}

/// Adds the video's recording to `so_far`.
Imported built(const ttm::Builder& builder, ttm::Video video, Imported so_far = {});

/// "face", "box" and "audio", at `rate` unless the options say otherwise.
std::vector<Sensor> filmed_sensors(const ImportOptions& options, double rate);

/// Where a video's faces and sound come from.
struct Footage {
  Path picture, sound;  // perhaps one file; either may be empty
  media::Probe probe;   // of the picture, else of the sound
  Index margin = 0;     // see media::Format
};

/// Sets the video's frames, and has it read its faces, its sound and which frames are black from the files.
void attach(ttm::Video& video, const Footage& footage, const Schema& schema, const Path& scratch);

/// Adds a face that was seen from `start` for `seconds`, to the frames whose middle falls in that time.
void add_face(ttm::Video& video, const ttm::Face& face, double start, double seconds, const Schema& schema);

/// Adds a segment, unless it runs past the video's end; then it goes to `skipped`.
void add_segment(ttm::Video& video, const ttm::Segment& segment, const std::string& place,
                 const Schema& schema, std::vector<std::string>& skipped);

}  // namespace ego
