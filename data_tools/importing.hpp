#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <ego/data/set.hpp>
#include <ego/train/progress.hpp>

// The one path from a list of recordings to a set.
namespace ego {

struct ImportOptions {
  Path source{}, out{}, annotations{};  // annotations: where to look besides the source
  bool replace = false, strict = false, dry_run = false;
  Index limit = 0;
  // Each importer has its own defaults for these.
  std::optional<std::array<Index, 2>> size{};  // width and height
  std::optional<double> frame_rate{}, seconds{};
  std::optional<int> sample_rate{};
  std::optional<bool> jpeg{};
  // For talking-to-me.
  bool paper_protocol = false, for_ttm = false, is_at_me = false;
  std::string front_ends{}, language = "en";

  /// An RGB sensor with a window of at least one frame. The arguments are the defaults.
  Sensor camera(const std::string& name, std::array<Index, 2> pixels, double rate, double window_seconds,
                bool as_jpeg = true) const;
  Sensor microphones(double window_seconds, Index channels = 1) const;
};

/// For predict: other files for some of a recording's sensors, by name.
using Inputs = std::map<std::string, Path>;

/// Whole numbers by name, which add up over an import.
using Counts = std::map<std::string, Index>;

struct Imported {
  std::vector<std::pair<std::string, Recording>> recordings{};  // each with its split
  std::vector<std::string> skipped{};                           // parts left out, as "PLACE: CAUSE"
  std::vector<std::string> notes{};                             // sentences, which the summary counts
  Counts counts{};                                              // for Import::learned
};

/// One source recording.
struct Job {
  std::string name, split;  // the split only spreads --limit
  /// Runs beside other jobs. An ego::Error skips this one.
  std::function<Imported()> read;
  /// How long it is, for the estimate of disk space.
  std::function<double()> seconds{};
};

struct Import {
  Schema schema;
  std::vector<Job> jobs{};
  std::vector<std::string> skipped{}, notes{};  // as in Imported, from the planning
  /// What joins the schema's source at the end.
  std::function<Json(const Counts&)> learned{};
};

/// Reads the jobs on all cores and writes the set, going on from an earlier call that was interrupted. Throws
/// for a full disk, if nothing could be used, and with `strict` for anything that would be skipped.
void run_import(Import import, const ImportOptions& options, Progress& progress);

/// The files with one of these extensions under the source and the annotations' folder, by their name in
/// lower case. Of two with one name, the first is kept.
std::map<std::string, Path> files_by_name(const ImportOptions& options,
                                          const std::set<std::string>& extensions);

/// From 0 to 1, by the name alone, so that more data never moves a recording to another split.
inline double lot_of(std::string_view name) { return Rng::named(name).uniform(); }
/// By its lot: 70% train, 15% validation and 15% test.
inline std::string stable_split(std::string_view name) {
  return lot_of(name) < 0.7 ? "train" : lot_of(name) < 0.85 ? "validation" : "test";
}

}  // namespace ego
