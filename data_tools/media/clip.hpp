#pragma once

#include "importing.hpp"

namespace ego::media {

/// A file as a set, for predict, read as the run's importer read its files. Windows follow each other at half
/// their length.
Set read_clip(const Path& file, const Inputs& inputs, const Schema& trained_on);

}  // namespace ego::media
