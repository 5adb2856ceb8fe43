#pragma once

#include <string>

#include "ego/data/set.hpp"
#include "ego/train/head_start.hpp"
#include "ego/train/progress.hpp"
#include "ego/train/settings.hpp"

// What the runs of all tasks have in common.
namespace ego {

/// One run on a set's "train" split.
class Trainer {
 public:
  Trainer() = default;
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;
  virtual ~Trainer() = default;

  /// Loads what fits of earlier weights, and returns what to tell the user.
  virtual std::string start_from(const HeadStart& given) = 0;
  /// Takes up the folder's checkpoint, if it has one.
  virtual void resume(const run_folder::Writer& folder) = 0;
  /// The "seconds" and "memory_mib" that run() is expected to need, from a few steps of each stage.
  virtual Json forecast() = 0;
  /// Trains, writes the run, and returns what metrics.json holds. In a team, only the leader does the last
  /// two.
  virtual Json run(const run_folder::Writer& folder, Progress& progress) = 0;
};

/// What a run's config.json holds.
inline Json run_config(const std::string& task, const Settings& settings, const Set& set) {
  return {{"format", "ego-run"},
          {"version", run_folder::kVersion},
          {"task", task},
          {"settings", settings.to_json()},
          {"training_examples", set.examples("train")},
          {"data", set.schema().to_json()}};
}

/// Reads a finished run of this task into `settings`, and returns the schema of its training set.
inline Schema read_run_config(const run_folder::Stored& run, const std::string& task,
                              const Settings& settings) {
  const std::string place = run.place / run_folder::kConfig;
  const auto part = [&](const char* key) { return reading_json(place, [&] { return run.config.at(key); }); };
  if (part("task") != task)
    fail_in(run.place, "was trained for the task ", part("task"), ", not \"", task, "\"");
  settings.read(part("settings"), place);
  return Schema::from_json(part("data"), place);
}

/// The split that tunes a model: validation if the set has it, else training. Never the test split.
inline std::string tuning_split(const Set& set) {
  return set.examples("validation") == 0 && set.examples("train") > 0 ? "train" : "validation";
}

inline constexpr const char* kTunedOnTraining =
    "The set has no validation split, so scores and calibration use the training split.";

/// A name for a file that stands for this content.
inline std::string fingerprint(const Json& json) {
  return text(std::hex, std::setfill('0'), std::setw(12), Rng::named(to_text(json)).bits() >> 16);
}

}  // namespace ego
