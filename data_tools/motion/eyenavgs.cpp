#include <algorithm>
#include <charconv>

#include "files/columns.hpp"
#include "files/search.hpp"
#include "motion/eyenavgs.hpp"
#include "motion/poses.hpp"

namespace ego::eyenavgs {
namespace {

using Eigen::Vector3d;

constexpr double kTickMs = 1000 / motion::kTicksPerSecond, kLongestMs = 24 * 3600e3;
constexpr double kBetweenEyes = 0.063;  // metres

// Where each value starts among the columns.
enum Column { kView, kTime, kPosition, kHead = kPosition + 3, kGaze = kHead + 4 };

Columns columns_of(const Path& file) {
  std::vector<std::vector<std::string>> names{{"viewindex"}, {"timestep", "timestamp"}};
  for (const auto& [prefix, axes] :
       {std::pair{"position", "xyz"}, {"quaternion", "xyzw"}, {"gazeq", "xyzw"}}) {
    for (const char axis : std::string_view(axes)) names.push_back({std::string(prefix) + axis});
  }
  return read_columns(file, names);
}

/// Each scene has units of its own. The distance between the two eyes' rows gives them away.
double metres_per_unit(const Columns& table) {
  std::vector<double> distances;
  for (std::size_t i = 1; i < table.lines.size(); ++i) {
    const double *left = table.row(i - 1), *right = table.row(i);
    if (left[kView] == 0 && right[kView] == 1)
      distances.push_back((Vector3d(left + kPosition) - Vector3d(right + kPosition)).norm());
  }
  std::ranges::sort(distances);
  return distances.empty() || distances[distances.size() / 2] == 0
             ? 1
             : kBetweenEyes / distances[distances.size() / 2];
}

/// The left eye's latest row at or before each tick. Empty if the gaze never changes.
std::vector<motion::Pose> poses_in(const Path& file) {
  const Columns table = columns_of(file);
  const double scale = metres_per_unit(table);
  std::vector<motion::Pose> poses;
  motion::Pose latest;
  double start = 0, time = 0;
  bool started = false, gaze_moves = false, any_left = false;
  for (std::size_t i = 0; i < table.lines.size(); ++i) {
    const double* row = table.row(i);
    const auto refuse = [&](const auto&... cause) {
      fail_in(file, "line ", table.lines[i], ": ", std::setprecision(12), cause...);
    };
    const auto rotation = [&](Column column) {
      const Eigen::Quaterniond q(row + column);
      if (std::abs(q.norm() - 1) > 0.1)
        refuse(column == kHead ? "Quaternion" : "GazeQ", " has length ", q.norm(),
               ", so it is not a rotation");
      return q.normalized();
    };
    if (row[kView] != 0) continue;
    any_left = true;
    if (!started && Vector3d(row + kGaze).isZero(0)) continue;  // the eye tracker has not begun yet
    if (!started) start = time = row[kTime];
    if (row[kTime] < time) refuse("the time goes back from ", time, " to ", row[kTime]);
    time = row[kTime];
    if (time - start > kLongestMs)
      refuse("the trace passes the limit of 24 hours; its times must be in milliseconds");
    while (start + kTickMs * static_cast<double>(poses.size()) < time) poses.push_back(latest);
    const motion::Pose pose{rotation(kHead), rotation(kGaze) * Vector3d::UnitZ(),
                            scale * Vector3d(row + kPosition)};
    gaze_moves = gaze_moves || (started && pose.gaze != latest.gaze);
    latest = pose, started = true;
  }
  if (!any_left) fail_in(file, "has no row with ViewIndex 0");
  if (!gaze_moves) return {};
  if (start + kTickMs * static_cast<double>(poses.size()) <= time) poses.push_back(latest);
  return poses;
}

Recording recording_of(const Path& file, const std::vector<motion::Pose>& poses, const std::string& name,
                       bool labelled) {
  Recording recording = motion::recording_of(name, poses, 1, labelled);
  if (recording.examples() == 0)
    fail_in(file, "lasts only ", static_cast<double>(poses.size()) / motion::kTicksPerSecond,
            " s, too short for an example; its times must be in milliseconds");
  recording.file = absolute(file).lexically_normal();
  return recording;
}

/// The N of userN_SCENE.csv, or -1.
int user_of(const Path& file) {
  const std::string name = lower_case(file.stem());
  int user = -1;
  if (name.starts_with("user")) std::from_chars(name.data() + 4, name.data() + name.size(), user);
  return user;
}

Schema trace_schema() {
  Schema schema = motion::schema();
  schema.source = {{"kind", "eyenavgs"},
                   {"credit", "EyeNavGS (Ding, Lee, Zhu, Guan, Sun, Hsu and Liu, 2025)"}};
  return schema;
}

}  // namespace

void import_set(const ImportOptions& options, Progress& progress) {
  std::vector<Path> files = files_under(options.source, {".csv"});
  std::erase_if(files, [&](const Path& file) {
    const bool other = user_of(file) < 0;
    if (other && lower_case(file.stem()) != "scene_setting")
      progress.line("ignored " + file.string() + ": its name is not userN_SCENE.csv");
    return other;
  });
  if (files.empty()) fail_in(options.source, "holds no EyeNavGS traces (userN_SCENE.csv)");
  const auto read = [&](Index i) -> Imported {
    const std::vector<motion::Pose> poses = poses_in(files[i]);
    if (poses.empty())
      return {.remark = "dropped " + files[i].string() + ": its gaze never changes, so the tracker failed"};
    const int user = user_of(files[i]) % 100;
    return {
        user <= 16   ? "train"
        : user <= 19 ? "validation"
                     : "test",
        recording_of(files[i], poses,
                     files[i].lexically_relative(options.source).replace_extension().generic_string(), true)};
  };
  import_each(options, trace_schema(), std::ssize(files), read, progress);
}

Set read_trace(const Path& file, const Inputs& inputs, const Schema& /*trained_on*/) {
  if (!inputs.empty()) fail_in("--input", "a trace holds all of its sensors");
  const std::vector<motion::Pose> poses = poses_in(file);
  if (poses.empty()) fail_in(file, "its gaze never changes, so the tracker failed");
  Schema schema = trace_schema();
  schema.targets.clear();
  return {schema, {{"test", {recording_of(file, poses, file.stem(), false)}}}, file};
}

}  // namespace ego::eyenavgs
