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

/// Where a video's faces and sound come from.
struct Footage {
  Path picture, sound;  // perhaps one file; either may be empty
  media::Probe probe;   // of the picture, else of the sound
  Index margin = 0;     // see media::Format
};

namespace front {
class FrontEnds;
}

/// What an importer of filmed conversations needs: the front ends that the options name, and a builder for
/// "face", "box", "audio" and what they add. Threads may share it.
class Filming {
 public:
  /// `rate` is the default one.
  Filming(const ImportOptions& options, double rate, const Json& source);

  /// Whether faces are found in the picture, so that annotated ones are not read.
  bool detects() const;
  /// Sets the video's frames, and has it read its faces, its sound and which frames are black from the files.
  void attach(ttm::Video& video, const Footage& footage) const;

  std::shared_ptr<const front::FrontEnds> ends;
  ttm::Builder builder;

 private:
  Path scratch_;
};

/// Adds a face that was seen from `start` for `seconds`, to the frames whose middle falls in that time.
void add_face(ttm::Video& video, const ttm::Face& face, double start, double seconds, const Schema& schema);

/// Adds a segment, unless it runs past the video's end; then it goes to `skipped`.
void add_segment(ttm::Video& video, const ttm::Segment& segment, const std::string& place,
                 const Schema& schema, std::vector<std::string>& skipped);

}  // namespace ego
