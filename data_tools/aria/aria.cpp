#include <algorithm>
#include <charconv>

#include "aria/aria.hpp"
#include "aria/tracks.hpp"
#include "files/csv_file.hpp"
#include "files/search.hpp"
#include "importers.hpp"
#include "media/record.hpp"

namespace ego::aria {
namespace {

constexpr std::array kGazeFiles{"general_eye_gaze.csv", "generalized_eye_gaze.csv", "generalized_gaze.csv",
                                "eyegaze.csv"};

/// The folder of the recording that a gaze file belongs to.
Path root_of(const Path& gaze) {
  Path root = gaze.parent_path();
  if (lower_case(root.filename()).starts_with("eye_gaze")) root = root.parent_path();
  return lower_case(root.filename()) == "mps" ? root.parent_path() : root;
}

/// A recording's files. Those that it lacks are empty.
struct Files {
  Path root, gaze, trajectory, video, times, sound;

  explicit Files(const Path& gaze_file) : root(root_of(gaze_file)), gaze(gaze_file) {
    for (const Path& file : files_under(root, {".csv", ".mp4", ".wav"}, 2)) {
      const std::string name = lower_case(file.filename());
      if (name == "closed_loop_trajectory.csv" || (name == "open_loop_trajectory.csv" && trajectory.empty()))
        trajectory = file;
      if (name == "mp4_to_vrs_time_ns.csv") times = file;
      if (name.ends_with(".mp4") && (video.empty() || name == "video.mp4")) video = file;
      if (name.starts_with("231-") && name.ends_with(".wav")) sound = file;
    }
  }

  /// Two wearers often record one scene, which must stay in one split.
  std::string scene() const {
    const Json own = exists(root / "metadata.json") ? read_json(root / "metadata.json") : Json();
    if (own.contains("location") && own.contains("script") && own.contains("sequence"))
      return text("loc", own["location"], "_script", own["script"], "_seq", own["sequence"]);
    const std::string name = root.filename();
    return name.substr(0, name.rfind("_rec"));
  }
};

/// The device's time of the exported video's frames, in seconds.
class VideoClock {
 public:
  explicit VideoClock(const Files& files) {
    if (files.video.empty())
      fail_in(files.root, "has no video, unlike most recordings; export it with vrs_to_mp4");
    if (files.times.empty())
      fail_in(files.video,
              "has no mp4_to_vrs_time_ns.csv beside it, so it cannot be lined up with the gaze; export it "
              "with --log_folder");
    CsvFile table(files.times, {{"mp4timens"}, {"vrsdevicetimens"}});
    for (const Index own = table.column({"mp4timens"}), device = table.column({"vrsdevicetimens"});
         table.next();) {
      rows_.emplace_back(table.number(own) / 1e9, static_cast<double>(table.whole_number(device)) / 1e9);
      if (rows_.size() > 1 && rows_.back().second < rows_[rows_.size() - 2].second)
        fail_in(table.place(), "the time goes back");
    }
    if (rows_.empty()) fail_in(files.times, "has no rows");
  }

  /// `time` counts from the first frame.
  double operator()(double time) const {
    time += rows_[0].first;
    const auto row =
        std::max(std::ranges::upper_bound(rows_, time + 0.002, {}, &Row::first) - 1, rows_.begin());
    return row->second + time - row->first;
  }
  double first() const { return rows_.front().second; }
  double last() const { return rows_.back().second; }

 private:
  using Row = std::pair<double, double>;
  std::vector<Row> rows_;
};

/// The name of an extracted sound file ends in the device's time of its start.
double sound_start(const Path& file) {
  const std::string name = file.stem(), digits = name.substr(name.rfind('-') + 1);
  double start = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), start).ptr !=
      digits.data() + digits.size())
    fail_in(file, "its name must end in its start in seconds, as vrs extract-audio writes it");
  return start;
}

/// A tick's pose is known at the end of its 50 ms, so no picture or sound in a window is later than its last
/// pose.
void add_media(Recording& recording, const Piece& piece, const Files& files,
               const std::optional<VideoClock>& clock, const Schema& schema, const Path& scratch) {
  const double start = static_cast<double>(piece.start - kTick) / 1e6,
               end = start + static_cast<double>(piece.poses.size()) / motion::kTicksPerSecond;
  for (const Sensor& sensor : schema.sensors) {
    if (sensor.kind == SensorKind::video)
      recording.tensors.merge(
          media::record(files.video, {sensor}, scratch, {.start = start, .end = end, .clock = *clock})
              .tensors);
    if (sensor.kind != SensorKind::audio) continue;
    if (files.sound.empty() && !clock)
      fail_in(files.root, "has no sound, unlike most recordings; export it with vrs extract-audio");
    const double zero = files.sound.empty() ? clock->first() : sound_start(files.sound);
    recording.tensors.merge(media::record(files.sound.empty() ? files.video : files.sound, {sensor}, scratch,
                                          {.start = start - zero, .end = end - zero})
                                .tensors);
  }
}

Imported read(const Files& files, const std::string& name, const std::string& split, const Schema& schema,
              const Path& scratch) {
  if (files.trajectory.empty())
    fail_in(files.root, "has no closed_loop_trajectory.csv or open_loop_trajectory.csv");
  const Index camera = schema.first(SensorKind::video);
  std::optional<VideoClock> clock;
  if (camera >= 0) clock.emplace(files);
  const std::vector<Piece> pieces = pieces_of(read_gaze(files.gaze), read_poses(files.trajectory, 5000),
                                              clock ? std::llround(clock->first() * 1e6) + kTick : 0,
                                              clock ? std::llround(clock->last() * 1e6) + kTick : kEnd);
  Imported own;
  double up = 0, ticks = 0;
  for (const Piece& piece : pieces) {
    // Examples end where a frame does.
    const Index stride =
        camera >= 0 ? std::llround(motion::kTicksPerSecond / schema.sensors[camera].rate) : 2;
    Recording recording =
        motion::recording_of(pieces.size() > 1 ? text(name, '#', &piece - pieces.data() + 1) : name,
                             piece.poses, stride, !schema.targets.empty());
    if (recording.examples() == 0) continue;
    for (const motion::Pose& pose : piece.poses) up += (pose.head * Eigen::Vector3d::UnitY()).y(), ++ticks;
    recording.file = absolute(files.gaze).lexically_normal();
    add_media(recording, piece, files, clock, schema, scratch);
    own.recordings.emplace_back(split, recording);
  }
  if (own.recordings.empty())
    fail_in(
        files.root,
        "its gaze, its poses and any video never go on together for two seconds; are they of one recording?");
  if (up < 0.4 * ticks)
    own.notes.push_back("the head is mostly not upright in " + name +
                        ", so its glasses may not have the first generation's axes");
  return own;
}

}  // namespace

Import plan(const ImportOptions& options) {
  std::map<Path, Files> recordings;
  const Path source = absolute(options.source).lexically_normal() / "";
  const std::vector<Path> tables = files_under(source, {".csv"});
  for (const char* name : kGazeFiles) {
    for (const Path& file : tables) {
      if (lower_case(file.filename()) == name) recordings.try_emplace(root_of(file), file);
    }
  }
  if (recordings.empty())
    fail_in(options.source, "holds no Aria gaze files (mps/eye_gaze/general_eye_gaze.csv)");

  Import import{motion::schema()};
  import.schema.source = {{"kind", "aria"}};
  const auto most = [&](const auto& has) {
    return 2 * std::ranges::count_if(std::views::values(recordings), has) >= std::ssize(recordings);
  };
  const bool films = most([](const Files& f) { return !f.video.empty(); });
  if (films) import.schema.sensors.push_back(options.camera("video", {96, 96}, 10, 1));
  if (films &&
      !std::ranges::contains(std::array{1.0, 2.0, 4.0, 5.0, 10.0, 20.0}, import.schema.sensors.back().rate))
    fail_in("--fps", "must be 1, 2, 4, 5, 10 or 20, so that frames end where poses do");
  if (most([&](const Files& f) { return !f.sound.empty() || (films && !f.video.empty()); }))
    import.schema.sensors.push_back(options.microphones(1));
  if (!films) import.notes.emplace_back("most recordings have no exported video, so the set has none");

  for (const auto& [root, files] : recordings) {
    const Path relative = root.lexically_relative(source);
    const std::string name =
        relative == "." || relative.string().starts_with("..") ? root.filename() : relative;
    std::string split;
    try {
      split = stable_split(files.scene());
    } catch (const Error& error) {
      import.skipped.emplace_back(error.what());
      continue;
    }
    import.jobs.push_back(
        {name, split, [=, schema = import.schema] { return read(files, name, split, schema, options.out); },
         [=] {
           const std::vector<Gaze> gazes = read_gaze(files.gaze);
           return gazes.empty() ? 0 : static_cast<double>(gazes.back().time - gazes[0].time) / 1e6;
         }});
  }
  return import;
}

Set read_recording(const Path& gaze, const Inputs& inputs, const Schema& trained_on) {
  if (!inputs.empty()) fail_in("--input", "an Aria recording's other files are found beside its gaze file");
  Schema schema = trained_on;
  schema.targets.clear();
  const Files files(absolute(gaze).lexically_normal());
  Set::Splits splits;
  for (const auto& [split, recording] :
       read(files, files.root.filename(), "test", schema, std::filesystem::temp_directory_path()).recordings)
    splits[split].push_back(recording);
  return {schema, splits, gaze};
}

}  // namespace ego::aria
