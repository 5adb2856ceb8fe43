#pragma once

#include "importing.hpp"

// The EyeNavGS traces: gaze, head pose and position of people who explore scenes in VR.
namespace ego::eyenavgs {

/// Reads every userN_SCENE.csv under the source. By the last two digits of N, users 1 to 16 are for training,
/// 17 to 19 for validation and the others for testing. A trace whose gaze never changes is dropped.
void import_set(const ImportOptions& options, Progress& progress);

/// One trace as a set, for predict, with an example for every tick that has a second of history.
Set read_trace(const Path& file, const Inputs& inputs, const Schema& trained_on);

}  // namespace ego::eyenavgs
