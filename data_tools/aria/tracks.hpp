#pragma once

#include <cstdint>
#include <vector>

#include "motion/poses.hpp"

// The gaze and trajectory files of Aria's machine perception services. Times are the device's, in
// microseconds.
namespace ego::aria {

inline constexpr std::int64_t kTick = 50'000;

struct Gaze {
  std::int64_t time;
  Eigen::Vector3d direction;  // in the head: x left, y up, z forward
};

struct HeadPose {
  std::int64_t time;
  Eigen::Quaterniond head;  // from those axes to the world's, whose z is up
  Eigen::Vector3d position;
  Index world;  // poses compare only within one
};

/// From any of the three layouts.
std::vector<Gaze> read_gaze(const Path& file);
/// Closed or open loop. It keeps a row every `spacing` microseconds.
std::vector<HeadPose> read_poses(const Path& file, std::int64_t spacing = 0);

/// A pose for each tick from `start` on, in a room whose y is up.
struct Piece {
  std::int64_t start;
  std::vector<motion::Pose> poses;
};

/// The stretches within [from, to] in which gaze and poses both go on, in one world. Each tick takes the
/// latest of both.
std::vector<Piece> pieces_of(const std::vector<Gaze>& gazes, const std::vector<HeadPose>& poses,
                             std::int64_t from, std::int64_t to);

}  // namespace ego::aria
