#include "motion/poses.hpp"
#include "simulate/simulate.hpp"

namespace ego::simulate {
namespace {

struct Stroll {
  static constexpr Index kTicks = 160, kSide = 16,
                         kReaction = 8;  // the eye jumps this many ticks after a light
  static constexpr double kField = 1.6;  // radians across the picture

  static Eigen::Quaterniond facing(const Eigen::Vector2d& yaw_and_pitch) {
    return Eigen::AngleAxisd(yaw_and_pitch[0], Eigen::Vector3d::UnitY()) *
           Eigen::AngleAxisd(-yaw_and_pitch[1], Eigen::Vector3d::UnitX());
  }

  static TensorMap record(Rng& rng) {
    std::vector<motion::Pose> poses;
    std::vector<Eigen::Vector2d> lights{{0, 0}}, seen;  // in the room, and from the head
    Eigen::Vector2d head(0, 0);
    Eigen::Vector3d position(0, 0, 0);
    for (bool walks = false; std::ssize(poses) < kTicks; walks ^= rng.uniform() < 0.03) {
      lights.push_back(rng.uniform() < 0.05
                           ? Eigen::Vector2d{head[0] + rng.uniform(-0.6, 0.6), rng.uniform(-0.3, 0.3)}
                           : lights.back());
      const Eigen::Vector2d gaze = lights[std::max<Index>(std::ssize(lights) - 1 - kReaction, 0)] +
                                   0.01 * Eigen::Vector2d{rng.normal(), rng.normal()};
      head += 0.1 * (gaze - head);
      if (walks) position += facing({head[0], 0}) * Eigen::Vector3d::UnitZ() / motion::kTicksPerSecond;
      poses.push_back({facing(head), facing(gaze) * Eigen::Vector3d::UnitZ(), position});
      seen.emplace_back(lights.back() - head);
    }
    TensorMap tensors = motion::recording_of("", poses, 4).tensors;
    tensors["video"] = generate<std::uint8_t>({kTicks / 2, 1, kSide, kSide}, [&](Index i) {
      const Index row = i / kSide % kSide;
      const Eigen::Vector2d pixel(static_cast<double>(i % kSide), static_cast<double>(row));
      const Eigen::Vector2d spot = (0.5 - seen[i / (kSide * kSide) * 2].array() / kField) * kSide;
      return 60 + 160 * std::exp(-(pixel - spot).squaredNorm() / 3) + rng.uniform(-20, 20);
    });
    return tensors;
  }
};

}  // namespace

Scene behavior() {
  Schema schema = motion::schema();
  schema.sensors.push_back(
      {"video", SensorKind::video, motion::kTicksPerSecond / 2, {1, Stroll::kSide, Stroll::kSide}, 10});
  return {schema, Stroll::record};
}

}  // namespace ego::simulate
