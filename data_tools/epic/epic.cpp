#include <algorithm>
#include <numeric>
#include <set>

#include "files/csv_file.hpp"
#include "files/search.hpp"
#include "importers.hpp"
#include "media/record.hpp"
#include "segments.hpp"

namespace ego::epic {
namespace {

using Pair = std::array<Index, 2>;  // verb and noun

struct Video {
  std::string split;
  bool unseen = false;
  std::vector<Stretch> stretches{};
  std::vector<std::optional<Pair>> actions{};
};

class Annotations {
 public:
  explicit Annotations(const ImportOptions& options)
      : source_(options.source), files_(files_by_name(options, {".csv"})) {
    for (const std::size_t part : {0, 1}) {
      CsvFile table(needed(text("EPIC_100_", kParts[part], "_classes.csv")), {{"id"}, {"key"}});
      for (const Index id = table.column({"id"}), key = table.column({"key"}); table.next();)
        std::ranges::replace(names_[part][table.whole_number(id)] = table.text(key), ' ', '-');
      for (const std::string& id : listed(text("tail_", kParts[part], "s"), kParts[part]))
        tails_[part].insert(id);
    }
    unseen_ = listed("unseen_participant_ids_validation", "participantid");
    for (const auto& [name, split] :
         {std::pair{"train", "train"}, {"validation", "test"}, {"test_timestamps", "unlabelled"}}) {
      if (const Path* file = find(name)) read_segments(*file, split);
    }
    if (videos.empty()) needed("EPIC_100_train.csv");
  }

  std::string name_of(Pair action) const { return names_[0].at(action[0]) + ' ' + names_[1].at(action[1]); }
  bool in_tail(Pair action, std::size_t part) const { return tails_[part].contains(text(action[part])); }

  std::map<std::string, Video> videos;
  std::set<Pair> actions;  // of training and validation together
  std::vector<std::string> notes;

 private:
  static constexpr std::array kParts{"verb", "noun"};

  const Path& needed(const std::string& name) const {
    const auto entry = files_.find(lower_case(name));
    if (entry == files_.end())
      fail_in(source_, "holds no ", name,
              "; the annotations are a download of their own, whose folder --annotations names");
    return entry->second;
  }
  const Path* find(const std::string& name) {
    const auto entry = files_.find("epic_100_" + name + ".csv");
    if (entry == files_.end()) notes.push_back("there is no EPIC_100_" + name + ".csv");
    return entry == files_.end() ? nullptr : &entry->second;
  }

  std::set<std::string> listed(const std::string& name, const std::string& column) {
    std::set<std::string> all;
    if (const Path* file = find(name)) {
      for (CsvFile table(*file, {{column}}); table.next();) all.insert(table.text(table.column({column})));
    }
    return all;
  }

  /// By timestamp: the frame columns count at a rate that is not the video's.
  void read_segments(const Path& file, const std::string& split) {
    std::vector<CsvFile::Names> columns{
        {"videoid"}, {"participantid"}, {"starttimestamp"}, {"stoptimestamp"}};
    if (split != "unlabelled") columns.insert(columns.end(), {{"verbclass"}, {"nounclass"}});
    CsvFile table(file, columns);
    const std::vector<Index> at = table.columns(columns);
    while (table.next()) {
      const std::string id = table.text(at[0]);
      Video& video =
          videos.try_emplace(id, split == "train" && lot_of(id) < 0.08 ? "validation" : split).first->second;
      video.unseen = split == "test" && unseen_.contains(table.text(at[1]));
      video.stretches.push_back({table.place(), table.seconds(at[2]), table.seconds(at[3])});
      if (video.stretches.back().start < 0 || video.stretches.back().end < video.stretches.back().start)
        fail_in(table.place(), "the segment runs backwards");
      std::optional<Pair>& action = video.actions.emplace_back();
      if (at.size() == 4) continue;
      action = {table.whole_number(at[4]), table.whole_number(at[5])};
      if (!names_[0].contains((*action)[0]) || !names_[1].contains((*action)[1]))
        fail_in(table.place(), "its verb or noun is not in the lists of classes");
      actions.insert(*action);
    }
  }

  Path source_;
  std::map<std::string, Path> files_;
  std::array<std::map<Index, std::string>, 2> names_;
  std::array<std::set<std::string>, 2> tails_;
  std::set<std::string> unseen_;
};

/// The rows sort by id as text; a recording has them by time.
Imported read_video(const std::string& id, const Video& video, const Path& file, const Annotations& all,
                    const Schema& schema, const Path& scratch) {
  std::vector<std::size_t> order(video.stretches.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return video.stretches[i].start; });
  std::vector<Stretch> stretches;
  for (const std::size_t i : order) {
    stretches.push_back(video.stretches[i]);
    if (video.actions[i])
      stretches.back().label = std::distance(all.actions.begin(), all.actions.find(*video.actions[i]));
  }

  const auto [tensors, seconds] = media::record(file, schema.sensors, scratch);
  Imported own;
  Recording recording{id, tensors, absolute(file).lexically_normal()};
  const std::vector<std::size_t> kept =
      add_examples(recording, stretches, schema.sensors[0], seconds, own.skipped);
  recording.tensors["unseen"] = full<bool>({std::ssize(kept)}, video.unseen);
  recording.tensors["tail"] = generate<bool>({std::ssize(kept), 2}, [&](Index i) {
    const std::optional<Pair>& action = video.actions[order[kept[i / 2]]];
    return action && all.in_tail(*action, i % 2);
  });
  if (!kept.empty()) own.recordings.emplace_back(video.split, recording);
  return own;
}

}  // namespace

Import plan(const ImportOptions& options) {
  const auto all = std::make_shared<const Annotations>(options);
  const Sensor camera = options.camera("video", {224, 128}, 4, options.seconds.value_or(2));
  Import import{
      {.sensors = {camera, options.microphones(camera.seconds())},
       .targets = {"label", "span", "reach", "unseen", "tail"},
       .source = {{"kind", "epic"}, {"credit", "EPIC-KITCHENS-100 (Damen and others; CC BY-NC 4.0)"}}}};
  for (const Pair action : all->actions) import.schema.classes.push_back(all->name_of(action));
  import.notes = all->notes;

  const std::map<std::string, Path> files = files_by_name(options, {".mp4"});
  const auto schema = std::make_shared<const Schema>(import.schema);
  for (const auto& [id, video] : all->videos) {
    const auto file = files.find(lower_case(id) + ".mp4");
    if (file == files.end()) {
      import.skipped.push_back(id + ".MP4: the video is missing");
      continue;
    }
    import.jobs.push_back({id, video.split,
                           [=, &id, &video, path = file->second] {
                             return read_video(id, video, path, *all, *schema, options.out);
                           },
                           [path = file->second] { return media::probe(path).seconds; }});
  }
  return import;
}

}  // namespace ego::epic
