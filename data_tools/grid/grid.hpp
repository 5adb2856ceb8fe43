#pragma once

#include "importing.hpp"

// The GRID audio-visual corpus: an example is one spoken word, with the mouth and the sound around it.
namespace ego::grid {

/// Numbers the clips in name order; every ninth from the fifth is for testing, and from the eighth for
/// validation. A bad clip stops it, or with `skip_bad` is left out without moving the others.
/// `aligns` may name another folder to search for .align files.
void import_set(const ImportOptions& options, const Path& aligns, Progress& progress);

/// One clip as a set, for predict. With an .align file it has an example for each word, and without one
/// for every 0.2 s. `inputs` may name other files for "audio", "video" and "align".
Set read_clip(const Path& clip, const Inputs& inputs);

}  // namespace ego::grid
