#include <algorithm>
#include <charconv>
#include <set>

#include "conversations.hpp"
#include "ego4d/annotations.hpp"
#include "files/csv_file.hpp"
#include "files/search.hpp"
#include "importers.hpp"

namespace ego::ego4d {
namespace {

constexpr double kClipRate = 30;

/// A list that may be missing or null.
const Json& list(const Json& json, const char* key) {
  static const Json none = Json::array();
  return json.contains(key) && json[key].is_array() ? json[key] : none;
}

/// Ids are strings, some in apostrophes. "0" is the wearer; -1 stands for an unknown speaker.
Index person_of(const Json& json, const char* key) {
  std::string id = json.contains(key) && json[key].is_string() ? json[key].get<std::string>()
                                                               : json.value(key, Json()).dump();
  std::erase(id, '\'');
  Index number = -1;
  std::from_chars(id.data(), id.data() + id.size(), number);
  return number;
}

class Clip {
 public:
  Clip(const std::string& id, const std::string& split, const Path& file, const Filming& filming,
       const ImportOptions& options)
      : video_{id, split}, probe_(media::probe(file)), builder_(filming.builder), options_(options) {
    filming.attach(video_, {file, file, probe_});
  }

  Imported read(const Json& clip) {
    video_.segments.push_back({0, probe_.seconds, ttm::kBackground});
    if (clip.contains("camera_wearer")) {
      for (const Json& voice : list(clip["camera_wearer"], "voice_segments")) add(voice, ttm::kSelf, 0);
    }
    for (const Json& person : list(clip, "persons")) {
      const Index id = person_of(person, "person_id");
      const bool wears = id == 0 || person.value("camera_wearer", Json()) == true;
      for (const Json& voice : list(person, "voice_segments"))
        add(voice, wears ? ttm::kSelf : ttm::kUnlabelled, id);
      for (const Json& path : list(person, "tracking_paths")) {
        for (const Json& box : list(path, "track")) add_box(box, id);
      }
    }
    for (const Json& talk : list(clip, "social_segments_talking")) {
      if (person_of(talk, "person") == 0) continue;
      const bool targeted = !talk.value("target", Json()).is_null(),
                 at_me = talk.value("is_at_me", Json()) == true;
      own_.notes.emplace_back(targeted == at_me
                                  ? "a talking segment's target and is_at_me agree"
                                  : "a talking segment's target and is_at_me differ; see --ttm-rule");
      add(talk, (options_.is_at_me ? at_me : targeted) ? ttm::kToMe : ttm::kToOthers,
          person_of(talk, "person"));
    }
    if (10 * outside_ > boxes_)
      fail_in(video_.file, "its boxes lie outside its picture of ", probe_.width, " x ", probe_.height,
              "; they fit the full-size clips, not clips_540ss");
    return built(builder_, std::move(video_), own_);
  }

 private:
  /// Frames count from the clip's start, and the last belongs to the segment.
  void add(const Json& segment, Index state, Index speaker) {
    const double start = segment.at("start_frame").get<double>() / kClipRate,
                 end = (segment.at("end_frame").get<double>() + 1) / kClipRate;
    if (end < start)
      return own_.skipped.push_back(text(video_.name, ": a segment runs backwards, from ", start, " s"));
    add_segment(video_, {std::max(start, 0.0), std::max(end, 0.0), state, speaker}, video_.name,
                builder_.schema(), own_.skipped);
  }

  /// As the official baseline does, it drops boxes without area or at frame 0.
  void add_box(const Json& box, Index person) {
    const float x = box.at("x"), y = box.at("y"), width = box.at("width"), height = box.at("height");
    const double frame = box.at("frame");
    if (width <= 0 || height <= 0 || frame <= 0 || person <= 0) return;
    const auto across = [&](float pixels) {
      return std::clamp(pixels / static_cast<float>(probe_.width), 0.F, 1.F);
    };
    const auto down = [&](float pixels) {
      return std::clamp(pixels / static_cast<float>(probe_.height), 0.F, 1.F);
    };
    ++boxes_, outside_ += across(x + width / 2) == 1 || down(y + height / 2) == 1 ? 1 : 0;
    add_face(video_, {across(x), down(y), across(x + width), down(y + height), person}, frame / kClipRate,
             1 / kClipRate, builder_.schema());
  }

  ttm::Video video_;
  media::Probe probe_;
  const ttm::Builder& builder_;
  const ImportOptions& options_;
  Imported own_;
  Index boxes_ = 0, outside_ = 0;
};

/// The ids in the baseline's list of a split's clips, if there is one.
std::optional<std::set<std::string>> listed(const std::map<std::string, Path>& files,
                                            const std::string& split) {
  if (!files.contains(split + ".list")) return {};
  std::istringstream in{std::string(map_data(files.at(split + ".list")).view())};
  return std::set<std::string>(std::istream_iterator<std::string>(in), {});
}

}  // namespace

Import plan(const ImportOptions& options) {
  const Json source{{"kind", "ego4d"},
                    {"credit", "Ego4D (Grauman and others)"},
                    {"ttm_rule", options.is_at_me ? "is_at_me" : "target"}};
  const auto filming = std::make_shared<const Filming>(options, kClipRate, source);
  Import import = conversations(filming->builder);
  const std::map<std::string, Path> files = files_by_name(options, {".json", ".list", ".mp4"});
  if (!files.contains("av_train.json") && !files.contains("av_val.json"))
    fail_in(options.source, "holds no av_train.json or av_val.json; --annotations names their folder");

  for (const std::string official : {"train", "val"}) {
    const auto annotations = files.find("av_" + official + ".json");
    if (annotations == files.end()) {
      import.notes.push_back("there is no av_" + official + ".json");
      continue;
    }
    const Path path = annotations->second;
    const Bytes bytes = map_data(path);
    const auto wanted = listed(files, official);
    for (const std::string_view clip : clips_in(bytes.view(), path)) {
      const Json heading = heading_of(clip, path);
      if (!heading.contains("clip_uid") || !heading["clip_uid"].is_string()) continue;
      const std::string id = heading["clip_uid"], split = official == "val"   ? "test"
                                                          : lot_of(id) < 0.06 ? "validation"
                                                                              : "train";
      const auto video = files.find(lower_case(id) + ".mp4");
      const char* problem = heading.value("valid", Json()) == false
                                ? "the annotations mark the clip as not valid"
                            : wanted && !wanted->contains(id) ? "the clip is not in the baseline's list"
                            : video == files.end()            ? "the video is missing"
                                                              : nullptr;
      if (problem != nullptr) {
        import.skipped.push_back(id + ".mp4: " + problem);
        continue;
      }
      const auto read = [=, keeps = bytes, file = video->second] {
        return reading_json(text(path.string(), ": clip ", id), [&] {
          return Clip(id, split, file, *filming, options).read(parse_json(clip, path));
        });
      };
      import.jobs.push_back({id, split, read, [file = video->second] { return media::probe(file).seconds; }});
    }
  }
  return import;
}

}  // namespace ego::ego4d
