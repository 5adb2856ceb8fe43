#pragma once

#include "importing.hpp"

// The EyeNavGS traces: gaze, head pose and position of people who explore scenes in VR.
namespace ego::eyenavgs {

/// One trace as a set, for predict, with an example for every tick that has a second of history.
Set read_trace(const Path& file, const Inputs& inputs, const Schema& trained_on);

}  // namespace ego::eyenavgs
