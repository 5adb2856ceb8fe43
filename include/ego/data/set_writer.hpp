#pragma once

#include <algorithm>
#include <iomanip>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ego/data/set.hpp"

namespace ego {

/// Writes a set a recording at a time. It appears on finish(); until then an earlier set in the folder
/// stays whole, and after a failure nothing of the new one is left.
class SetWriter {
 public:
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
    for (const std::string& shard : finished_ ? obsolete_ : shards_)
      std::filesystem::remove(folder_ / shard, ignored);
    if (made_folder_ && !finished_) std::filesystem::remove(folder_, ignored);  // only if it is empty
  }
  SetWriter(const SetWriter&) = delete;
  SetWriter& operator=(const SetWriter&) = delete;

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
    Json json{{"format", "ego-set"}, {"version", kSetVersion}};
    json.update(schema_.to_json());
    json["shards"] = shards_;
    json["splits"] = splits_;
    if (has_files_) json["files"] = files_;
    write_file(index(), [&](std::ostream& out) { out << to_text(json); });
    finished_ = true;
  }

 private:
  Path index() const { return folder_ / "set.json"; }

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
};

}  // namespace ego
