#pragma once

#include "importing.hpp"

namespace ego::aria {

/// For predict: the recording that a gaze file belongs to, as a set.
Set read_recording(const Path& gaze, const Inputs& inputs, const Schema& trained_on);

}  // namespace ego::aria
