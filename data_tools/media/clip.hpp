#pragma once

#include "importing.hpp"

namespace ego::media {

/// A video file as a set, for predict. For a run on GRID it is read as the importer reads it. For another,
/// whose sensors must be a grey camera and one microphone, whole frames are scaled to fit, and windows follow
/// each other at half their length.
Set read_clip(const Path& file, const Inputs& inputs, const Schema& trained_on);

}  // namespace ego::media
