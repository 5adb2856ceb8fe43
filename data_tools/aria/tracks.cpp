#include <algorithm>
#include <cmath>
#include <numbers>

#include "aria/tracks.hpp"
#include "files/csv_file.hpp"

namespace ego::aria {
namespace {

/// The device's own frame is its left tracking camera's, which lies on its side. These are the first
/// generation's nominal head axes in it: left, up and forward.
Eigen::Quaterniond head_in_device() {
  Eigen::Matrix3d axes;
  axes.col(0) << -0.031860, 0.793353, 0.607927;
  axes.col(1) << -0.998629, 0, -0.052336;
  axes.col(2) << -0.041521, -0.608761, 0.792266;
  return Eigen::Quaterniond(axes).normalized();
}

/// The row's time, which must not be before `last`.
std::int64_t next_time(const CsvFile& table, Index column, std::int64_t& last) {
  const std::int64_t time = table.whole_number(column);
  if (time < last || time > std::int64_t{1} << 52)
    fail_in(table.place(), "the time goes from ", last, " to ", time);
  return last = time;
}

}  // namespace

std::vector<Gaze> read_gaze(const Path& file) {
  CsvFile table(file, {{"trackingtimestampus"}, {"pitchradscpf"}});
  const Index time = table.column({"trackingtimestampus"}), pitch = table.column({"pitchradscpf"}),
              both = table.column({"yawradscpf"});
  const Index left = both >= 0 ? both : table.column({"leftyawradscpf"}),
              right = both >= 0 ? both : table.column({"rightyawradscpf"});
  if (left < 0 || right < 0) fail_in(file, "its header has neither yaw_rads_cpf nor a yaw for each eye");
  std::vector<Gaze> all;
  for (std::int64_t last = 0; table.next();) {
    // These are not spherical angles. The eyes' rays are not intersected, as they often diverge.
    const Eigen::Vector3d direction((std::tan(table.number(left)) + std::tan(table.number(right))) / 2,
                                    std::tan(table.number(pitch)), 1);
    all.push_back({next_time(table, time, last), direction.normalized()});
  }
  return all;
}

std::vector<HeadPose> read_poses(const Path& file, std::int64_t spacing) {
  std::vector<CsvFile::Names> names{{"trackingtimestampus"}};
  for (const std::string part : {"tx", "ty", "tz", "qx", "qy", "qz", "qw"})
    names.push_back({part + "worlddevice", part + "odometrydevice"});
  CsvFile table(file, names);
  const std::vector<Index> at = table.columns(names);
  const Index id =
      table.column({"graphuid"}) >= 0 ? table.column({"graphuid"}) : table.column({"sessionuid"});
  const Eigen::Quaterniond head = head_in_device();

  std::vector<HeadPose> all;
  std::string world;
  Index worlds = 0;
  for (std::int64_t last = 0; table.next();) {
    const std::int64_t time = next_time(table, at[0], last);
    if (!all.empty() && time - all.back().time < spacing) continue;
    const Eigen::Quaterniond device(table.number(at[7]), table.number(at[4]), table.number(at[5]),
                                    table.number(at[6]));
    if (std::abs(device.norm() - 1) > 0.1)
      fail_in(table.place(), "its quaternion has length ", device.norm(), ", so it is not a rotation");
    worlds += std::exchange(world, table.text(id)) != table.text(id) ? 1 : 0;
    all.push_back({time,
                   device.normalized() * head,
                   {table.number(at[1]), table.number(at[2]), table.number(at[3])},
                   worlds});
  }
  return all;
}

std::vector<Piece> pieces_of(const std::vector<Gaze>& gazes, const std::vector<HeadPose>& poses,
                             std::int64_t from, std::int64_t to) {
  constexpr std::int64_t kStale = 250'000;
  const Eigen::Quaterniond y_up(Eigen::AngleAxisd(-std::numbers::pi / 2, Eigen::Vector3d::UnitX()));
  std::vector<Piece> pieces;
  if (gazes.empty() || poses.empty()) return pieces;
  Index world = -1;  // of the piece that is going on
  for (std::int64_t time = std::max({from, gazes[0].time, poses[0].time});
       time <= std::min({to, gazes.back().time + kTick, poses.back().time}); time += kTick) {
    const auto gaze = std::ranges::upper_bound(gazes, time, {}, &Gaze::time) - 1;
    const auto pose = std::ranges::upper_bound(poses, time, {}, &HeadPose::time) - 1;
    if (const bool blind = time - gaze->time > kStale; blind || time - pose->time > kStale) {
      world = -1, time = (blind ? gaze[1].time : pose[1].time) - kTick;
      continue;
    }
    if (std::exchange(world, pose->world) != pose->world) pieces.push_back({time, {}});
    pieces.back().poses.push_back(
        {y_up * pose->head, y_up * pose->head * gaze->direction, y_up * pose->position});
  }
  return pieces;
}

}  // namespace ego::aria
