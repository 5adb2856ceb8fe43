#include <array>

#include "motion/poses.hpp"

namespace ego::motion {
namespace {

using Eigen::Vector3d;

constexpr Index kHistory = 20;
constexpr std::array<Index, 3> kHorizons = {6, 10, 14};  // in ticks
constexpr double kSlowest = 0.1;                         // metres a second; a slower move has no direction

/// Vectors as a head sees them, one after another.
class HeadVectors {
 public:
  void add(const Pose& from, const Vector3d& in_room) {
    for (const double value : from.head.conjugate() * in_room) values_.push_back(static_cast<float>(value));
  }
  Tensor<float> rows(const Shape& row) const {
    return tensor(Dims{std::ssize(values_) / row.numel()} + row, values_);
  }

 private:
  std::vector<float> values_;
};

}  // namespace

Schema schema() {
  return {.sensors = {{"gaze", SensorKind::series, kTicksPerSecond, {3}, kHistory},
                      {"head", SensorKind::series, kTicksPerSecond, {6}, kHistory},
                      {"motion", SensorKind::series, kTicksPerSecond, {3}, kHistory}},
          .targets = {"future", "present"}};
}

Recording recording_of(const std::string& name, const std::vector<Pose>& poses, Index stride, bool labelled) {
  // Each sensor gives what it would on a device, so that none needs another: the eye in the head; the
  // head's rate of turn and the room's Y axis; and the head's velocity.
  HeadVectors gaze, head, velocity, future, present;
  for (std::size_t i = 0; i < poses.size(); ++i) {
    const Pose &now = poses[i], &before = poses[i > 0 ? i - 1 : 0];
    const Eigen::AngleAxisd turn(now.head * before.head.conjugate());
    gaze.add(now, now.gaze);
    head.add(now, turn.axis() * turn.angle() * kTicksPerSecond);
    head.add(now, Vector3d::UnitY());
    velocity.add(now, (now.position - before.position) * kTicksPerSecond);
  }

  std::vector<double> times;
  for (Index tick = kHistory - 1; tick + (labelled ? kHorizons.back() : 0) < std::ssize(poses);
       tick += stride) {
    times.push_back((static_cast<double>(tick + 1) - kHistory / 2.0) /
                    kTicksPerSecond);  // the window ends on the tick
    if (!labelled) continue;
    const Pose& now = poses[tick];
    for (const Index ahead : kHorizons) future.add(now, poses[tick + ahead].gaze);
    for (const Index ahead : kHorizons) future.add(now, poses[tick + ahead].head * Vector3d::UnitZ());
    for (const Index ahead : kHorizons) {
      const Vector3d move = poses[tick + ahead].position - now.position;
      future.add(now, move.norm() * kTicksPerSecond < kSlowest * static_cast<double>(ahead)
                          ? Vector3d::Zero()
                          : move.normalized());
    }
    present.add(now, now.gaze);
    present.add(now, now.head * Vector3d::UnitZ());
    present.add(now, (now.position - poses[tick - 2].position).normalized());
  }

  Recording recording{name,
                      {{"gaze", gaze.rows({3})},
                       {"head", head.rows({6})},
                       {"motion", velocity.rows({3})},
                       {"time", tensor<double>({std::ssize(times)}, times)}}};
  if (labelled)
    recording.tensors.insert({{"future", future.rows({3, 3, 3})}, {"present", present.rows({3, 3})}});
  return recording;
}

}  // namespace ego::motion
