#pragma once

#include <array>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "ego/io/safetensors.hpp"

// A run is a folder with a trained model and its results. docs/formats.md describes the files.
namespace ego::run_folder {

inline constexpr int kVersion = 1;
inline constexpr const char *kConfig = "config.json", *kModel = "model.safetensors",
                            *kTeacher = "teacher.safetensors", *kMetrics = "metrics.json",
                            *kReport = "report.html", *kCheckpoint = "checkpoint.safetensors";

/// A finished run's config.json.
inline Json read_config(const Path& folder) {
  if (!exists(folder / kConfig)) {
    fail_in(folder, !exists(folder)                ? "there is no such folder"
                    : exists(folder / kCheckpoint) ? "this run is unfinished; continue it with train --resume"
                                                   : "is not a run: it has no config.json");
  }
  Json config = read_json(folder / kConfig);
  check_format(folder / kConfig, config, "ego-run", kVersion);
  return config;
}

/// What inference needs of a run.
struct Stored {
  Json config;
  TensorMap model;
  Path place;  // for errors
};

inline Stored read(const Path& folder) {
  return {read_config(folder), load_safetensors(folder / kModel).tensors, folder};
}

/// From the contents of config.json and model.safetensors, which must outlive the result.
inline Stored from_memory(std::string_view config, std::string_view model) {
  const Path place = "run in memory";
  Json json = parse_json(config, place / kConfig);
  check_format(place / kConfig, json, "ego-run", kVersion);
  const Bytes bytes{{const_cast<char*>(model.data()), [](char*) {}}, model.size()};  // only read
  return {std::move(json), parse_safetensors(bytes, place / kModel).tensors, place};
}

struct Results {
  Json config, metrics;
  TensorMap model, teacher;
  std::string report;
};

/// What to do about a run that is already in the folder.
enum class Existing { refuse, replace, resume };

/// Holds a run folder while it is trained. An earlier run's results stay whole until finish().
class Writer {
 public:
  /// In a team, all but one only follow: they read the checkpoint, and write nothing.
  Writer(const Path& folder, Existing existing, bool follows = false) : folder_(folder) {
    if (!follows) lock_.emplace(folder);
    for (const char* file : {kConfig, kModel, kTeacher, kMetrics, kReport, kCheckpoint}) {
      if (!follows) PendingFile::remove_leftovers(folder / file);
    }
    const bool unfinished = exists(folder / kCheckpoint);
    if (existing == Existing::replace || (follows && existing == Existing::refuse)) return;
    if (existing == Existing::resume && unfinished) {
      checkpoint_ = load_safetensors(checkpoint_path());
    } else if (unfinished) {
      fail_in(folder, "holds an unfinished run; pass --resume to continue it, or --force to start again");
    } else if (existing == Existing::resume && exists(folder / kConfig)) {
      finished_ = true;
    } else {
      for (const char* file : {kConfig, kModel, kTeacher, kMetrics, kReport}) {
        if (exists(folder / file))
          fail_in(folder, "already holds ", file,
                  "; choose another folder, or pass --force to replace the run");
      }
    }
  }

  /// Whether the run to resume has nothing left to do.
  bool finished() const { return finished_; }
  /// The one to resume from, if any.
  const std::optional<TensorFile>& checkpoint() const { return checkpoint_; }
  Path checkpoint_path() const { return folder_ / kCheckpoint; }

  /// Writes every file in full before it replaces any, and then drops the checkpoint.
  void finish(const Results& results) const {
    std::deque<PendingFile> files;
    files.emplace_back(folder_ / kModel, [&](std::ostream& out) { write_safetensors(out, results.model); });
    files.emplace_back(folder_ / kTeacher,
                       [&](std::ostream& out) { write_safetensors(out, results.teacher); });
    files.emplace_back(folder_ / kMetrics, [&](std::ostream& out) { out << to_text(results.metrics); });
    files.emplace_back(folder_ / kReport, [&](std::ostream& out) { out << results.report; });
    files.emplace_back(folder_ / kConfig, [&](std::ostream& out) { out << to_text(results.config); });
    for (const PendingFile& file : files) file.commit();
    std::filesystem::remove(checkpoint_path());
  }

 private:
  Path folder_;
  std::optional<FolderLock> lock_;
  std::optional<TensorFile> checkpoint_;
  bool finished_ = false;
};

}  // namespace ego::run_folder
