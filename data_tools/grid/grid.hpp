#pragma once

#include "importing.hpp"

// The GRID audio-visual corpus: an example is one spoken word, with the mouth and the sound around it.
namespace ego::grid {

/// One clip as a set, for predict. With an .align file it has an example for each word, and without one
/// for every 0.2 s. `inputs` may name other files for "audio", "video" and "align".
Set read_clip(const Path& clip, const Inputs& inputs);

}  // namespace ego::grid
