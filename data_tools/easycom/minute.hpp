#pragma once

#include <string>
#include <vector>

#include <ego/io/json.hpp>
#include <ego/ttm/faces.hpp>

#include "media/decode.hpp"

namespace ego::easycom {

inline constexpr double kRate = 20;
inline constexpr Index kWearer = 2, kMostPeople = 7;

struct Speech {
  Index speaker;
  double start, end;
  Json targets;
};

/// One recording's files, which share a stem. Each of its readers adds what it has found out about the data
/// set's open points to `notes`.
class Minute {
 public:
  /// `video`: Main/Video_Compressed/Session_N/STEM.mp4.
  Minute(const Path& video, const media::Probe& probe, std::vector<std::string>& notes);

  Path file(const char* kind, const char* extension) const;
  const media::Probe& probe() const { return probe_; }
  /// Of the banner of photos at the picture's left, in pixels.
  Index banner() const { return banner_; }
  Index frames() const { return frames_; }

  /// For each frame, in shares of the picture without its banner. A track is the participant.
  std::vector<std::vector<ttm::Face>> boxes(bool heads) const;
  std::vector<Speech> speech() const;
  /// [frames, 3]: the wearer's rate of turn about the head's own axes, in radians a second.
  Tensor<float> turning() const;

 private:
  Json read(const char* kind) const;
  Index number_in(const Json& json, const char* key) const {
    return whole_number(json.at(key), text(video_.string(), ": ", key));
  }
  Index first_number(const Json& frames, Index expected, const char* what) const;

  Path video_;
  media::Probe probe_;
  Index banner_, frames_;
  std::vector<std::string>& notes_;
};

}  // namespace ego::easycom
