#include <algorithm>
#include <charconv>

#include "files/csv_file.hpp"
#include "files/search.hpp"
#include "importers.hpp"
#include "motion/eyenavgs.hpp"
#include "motion/poses.hpp"

namespace ego::eyenavgs {
namespace {

using Eigen::Vector3d;

constexpr double kTickMs = 1000 / motion::kTicksPerSecond, kLongestMs = 24 * 3600e3;
constexpr double kBetweenEyes = 0.063;  // metres

// Where each value starts among the columns.
enum Column { kView, kTime, kPosition, kHead = kPosition + 3, kGaze = kHead + 4 };

/// Those of each row, and where the row is.
struct Columns {
  static constexpr std::size_t kCount = kGaze + 4;

  std::vector<double> values;
  std::vector<Index> lines;

  const double* row(std::size_t i) const { return &values[i * kCount]; }
};

Columns columns_of(const Path& file) {
  std::vector<std::vector<std::string>> names{{"viewindex"}, {"timestep", "timestamp"}};
  for (const auto& [prefix, axes] :
       {std::pair{"position", "xyz"}, {"quaternion", "xyzw"}, {"gazeq", "xyzw"}}) {
    for (const char axis : std::string_view(axes)) names.push_back({std::string(prefix) + axis});
  }
  CsvFile table(file, names);
  const std::vector<Index> at = table.columns(names);
  Columns all;
  while (table.next()) {
    for (const Index column : at) all.values.push_back(table.number(column));
    all.lines.push_back(table.line());
  }
  return all;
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

Import plan(const ImportOptions& options) {
  Import import{trace_schema()};
  for (const Path& file : files_under(options.source, {".csv"})) {
    const int user = user_of(file) % 100;
    if (user < 0 && lower_case(file.stem()) != "scene_setting")
      import.notes.emplace_back("a file whose name is not userN_SCENE.csv is ignored");
    if (user < 0) continue;
    const std::string name = file.lexically_relative(options.source).replace_extension().generic_string();
    const std::string split = user <= 16 ? "train" : user <= 19 ? "validation" : "test";
    const auto read = [=]() -> Imported {
      const std::vector<motion::Pose> poses = poses_in(file);
      if (poses.empty())
        return {.notes = {"dropped " + file.string() + ": its gaze never changes, so the tracker failed"}};
      return {{{split, recording_of(file, poses, name, true)}}};
    };
    import.jobs.push_back({name, split, read});
  }
  if (import.jobs.empty()) fail_in(options.source, "holds no EyeNavGS traces (userN_SCENE.csv)");
  return import;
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
