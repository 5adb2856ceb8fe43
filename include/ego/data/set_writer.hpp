#pragma once

#include <algorithm>
#include <iomanip>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "ego/data/set.hpp"

namespace ego {

/// Writes a set a recording at a time. It appears on finish(); until then an earlier set in the folder
/// stays whole, and after a failure nothing of the new one is left but what mark() has kept.
class SetWriter {
 public:
  /// The contact sheet that ego-data inspect draws. A new set outdates it.
  static constexpr const char* kSheet = "contact-sheet.html";

  /// Throws if the folder holds a set, unless `replace`. Memory holds one shard at a time.
  SetWriter(const Path& folder, Schema schema, bool replace = false, Index shard_bytes = Index{128} << 20)
      : folder_(folder),
        made_folder_(!exists(folder)),
        lock_(folder),
        schema_(std::move(schema)),
        shard_bytes_(shard_bytes) {
    schema_.check(folder);
    if (!exists(index())) return;
    if (!replace)
      fail_in(folder, "already holds a set; choose another folder, or pass --force to replace it");
    try {
      const Json old = read_json(index());
      obsolete_ = Set::shards_in(old, index());
      for (const auto& entry : Set::teachers_in(old, index())) obsolete_.push_back(entry.second);
    } catch (const Error&) {
      obsolete_.clear();  // a damaged set.json names no shard that is safe to delete
    }
  }
  ~SetWriter() {
    std::error_code ignored;
    for (const std::string& shard :
         std::span(finished_ ? obsolete_ : shards_).subspan(finished_ ? 0 : marked_))
      std::filesystem::remove(folder_ / shard, ignored);
    if (!key_.empty() && (finished_ || marked_ == 0)) std::filesystem::remove(bookmark(), ignored);
    if (finished_) std::filesystem::remove(folder_ / kSheet, ignored);
    if (made_folder_ && !finished_) std::filesystem::remove(folder_, ignored);  // only if it is empty
  }
  SetWriter(const SetWriter&) = delete;
  SetWriter& operator=(const SetWriter&) = delete;

  /// Call it first. It takes up what a writer with the same key kept by mark(), and returns that call's
  /// `place`; null if there is none. Another key's work is refused, or with `replace` dropped.
  Json resume(const std::string& key, bool replace) {
    Json earlier = exists(bookmark()) ? read_json(bookmark()) : Json::object();
    const std::vector<std::string> kept = earlier.empty() ? shards_ : Set::shards_in(earlier, bookmark());
    const bool same = earlier.contains("key") && earlier["key"] == key;
    if (!same && !kept.empty() && !replace)
      fail_in(folder_,
              "holds an unfinished import of other files or options; repeat that one, or pass --force to "
              "drop it");
    if (same) {
      shards_ = kept;
      reading_json(bookmark(), [&] {
        splits_ = earlier.at("splits"), files_ = earlier.at("files"), has_files_ = earlier.at("has_files");
      });
    }
    for (const auto& entry : std::filesystem::directory_iterator(folder_)) {  // what a kill has left
      const std::string name = entry.path().filename();
      const bool ours =
          (name.starts_with("shard-") && name.contains(".safetensors")) || name.starts_with("spool.partial-");
      if (!earlier.empty() && ours && !std::ranges::contains(shards_, name) &&
          !std::ranges::contains(obsolete_, name))
        remove(entry);
    }
    key_ = key;
    const Json place = same ? earlier["place"] : Json();
    mark(place);
    return place;
  }

  /// Puts all that was added on the disk, where it stays if the writer is interrupted.
  void mark(const Json& place) {
    if (!pending_.empty()) write_shard();
    const Json json{{"key", key_},       {"place", place},  {"shards", shards_},
                    {"splits", splits_}, {"files", files_}, {"has_files", has_files_}};
    write_file(bookmark(), [&](std::ostream& out) { out << to_text(json); });
    marked_ = shards_.size();
  }

  Index pending_bytes() const { return pending_bytes_; }

  void add(const std::string& split, const Recording& recording) {
    recording.check(schema_, first_ ? *first_ : recording, folder_);
    if (!names_.insert(recording.name).second)
      fail_in(folder_, "two recordings have the name '", recording.name, "'");
    if (!first_) first_ = recording;
    splits_[split].push_back(recording.name);
    files_[split].push_back(recording.file);
    has_files_ = has_files_ || !recording.file.empty();
    for (const auto& [field, values] : recording.tensors) {
      pending_.emplace(text(recording.name, '/', field), values);
      pending_bytes_ += values.bytes();
    }
    if (pending_bytes_ >= shard_bytes_) write_shard();
  }

  /// `learned` joins the schema's source: what an importer knows only at its end.
  void finish(const Json& learned = Json::object()) {
    schema_.source.update(learned);
    if (!pending_.empty()) write_shard();
    Json json{{"format", "ego-set"},
              {"version", std::ranges::any_of(schema_.sensors, &Sensor::jpeg) ? 2 : 1}};
    json.update(schema_.to_json());
    json["shards"] = shards_;
    json["splits"] = splits_;
    if (has_files_) json["files"] = files_;
    write_file(index(), [&](std::ostream& out) { out << to_text(json); });
    finished_ = true;
  }

 private:
  Path index() const { return folder_ / "set.json"; }
  Path bookmark() const { return folder_ / "unfinished.json"; }

  void write_shard() {
    std::string shard;
    do {
      shard = text("shard-", std::setfill('0'), std::setw(5), next_number_++, ".safetensors");
    } while (exists(folder_ / shard) || std::ranges::contains(obsolete_, shard));
    save_safetensors(folder_ / shard, pending_);
    shards_.push_back(shard);
    pending_.clear();
    pending_bytes_ = 0;
  }

  Path folder_;
  bool made_folder_, finished_ = false, has_files_ = false;
  FolderLock lock_;
  Schema schema_;
  Index shard_bytes_, pending_bytes_ = 0, next_number_ = 0;
  std::vector<std::string> shards_, obsolete_;
  std::set<std::string> names_;
  std::optional<Recording> first_;
  Json splits_ = Json::object(), files_ = Json::object();
  TensorMap pending_;
  std::string key_;
  std::size_t marked_ = 0;  // shards
};

}  // namespace ego
