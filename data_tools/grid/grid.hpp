#pragma once

#include <map>
#include <string>

#include <ego/data/set.hpp>
#include <ego/train/progress.hpp>

// The GRID audio-visual corpus: an example is one spoken word, with the mouth and the sound around it.
namespace ego::grid {

struct ImportOptions {
  Path source, out;
  Path aligns{};  // another folder to search for .align files
  bool skip_bad = false, replace = false;
};

/// Numbers the clips in name order; every ninth from the fifth is for testing, and from the eighth for
/// validation. A bad clip stops it, or with `skip_bad` is left out without moving the others.
void import_set(const ImportOptions& options, Progress& progress);

/// One clip as a set, for predict. With an .align file it has an example for each word, and without one
/// for every 0.2 s. `inputs` may name other files for "audio", "video" and "align".
Set read_clip(const Path& clip, const std::map<std::string, Path>& inputs, const Schema& trained_on);

}  // namespace ego::grid
