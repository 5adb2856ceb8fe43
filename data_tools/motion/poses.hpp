#pragma once

#include <string>
#include <vector>

#include <Eigen/Geometry>
#include <ego/data/set.hpp>

// From a wearer's poses in a room to a recording for behaviour anticipation.
namespace ego::motion {

inline constexpr double kTicksPerSecond = 20;

/// All in the room's axes. The head faces along its own +Z.
struct Pose {
  Eigen::Quaterniond head;
  Eigen::Vector3d gaze, position;  // a direction, and metres
};

/// The sensors gaze, head and motion, and the targets future and present.
Schema schema();

/// From a pose for each tick. Every `stride`-th tick with a second of history and 700 ms of future is an
/// example. Without `labelled` there are no targets, and no future is needed.
Recording recording_of(const std::string& name, const std::vector<Pose>& poses, Index stride = 1,
                       bool labelled = true);

}  // namespace ego::motion
