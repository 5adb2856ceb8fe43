#include <algorithm>
#include <charconv>

#include "conversations.hpp"
#include "easycom/minute.hpp"
#include "files/search.hpp"
#include "importers.hpp"
#include "media/record.hpp"
#include "segments.hpp"

namespace ego::easycom {
namespace {

constexpr const char* kSound = "Glasses_Microphone_Array_Audio";

/// A window's heads are those of its last frame. In training, windows do not overlap; elsewhere each frame
/// ends one.
Imported for_speaker(const Path& video, const std::string& name, const std::string& split,
                     const Schema& schema, const Path& scratch) {
  Imported own;
  const Minute minute(video, media::probe(video), own.notes);
  const Sensor& camera = schema.sensors[0];
  const std::vector<std::vector<ttm::Face>> heads = minute.boxes(true);
  std::vector<Speech> speech = minute.speech();
  std::erase_if(speech, [&](const Speech& s) {
    return !fitted_end({name, s.start, s.end}, video, minute.probe().seconds, own.skipped);
  });
  Recording recording{name, {{"pose", minute.turning()}}, absolute(video).lexically_normal()};
  recording.tensors.merge(media::record(minute.file(kSound, ".wav"), {schema.sensors[1]}, scratch).tensors);
  recording.tensors.merge(media::record(video, {camera}, scratch, {.margin = minute.banner()}).tensors);

  std::vector<double> times;
  std::vector<Index> speaking;
  std::vector<float> boxes;
  for (Index end = camera.window; end <= recording.tensors["video"].dim(0);
       end += split == "train" ? camera.window : 1) {
    const double now = (static_cast<double>(end) - 0.5) / camera.rate;
    const std::vector<ttm::Face>& seen =
        heads[std::min(static_cast<Index>(now * kRate + 1e-3), minute.frames() - 1)];
    if (seen.empty()) continue;
    times.push_back(static_cast<double>(end) / camera.rate - camera.seconds() / 2);
    for (Index person = 1; person <= kMostPeople; ++person) {
      const auto head = std::ranges::find(seen, person, &ttm::Face::track);
      const ttm::Face box = head != seen.end() ? *head : ttm::Face();
      const bool speaks = std::ranges::any_of(
          speech, [&](const Speech& s) { return s.speaker == person && s.start <= now && now < s.end; });
      speaking.push_back(head == seen.end() ? -1 : static_cast<Index>(speaks));
      boxes.insert(boxes.end(), {box.left, box.top, box.right, box.bottom});
    }
  }
  const Index count = std::ssize(times);
  if (count == 0) fail_in(video, "shows no head");
  recording.tensors.insert({{"time", tensor<double>({count}, times)},
                            {"speaking", tensor<Index>({count, kMostPeople}, speaking)},
                            {"boxes", tensor({count, kMostPeople, 4}, boxes)}});
  own.recordings.emplace_back(split, recording);
  return own;
}

/// Targets mix numbers and words. Speech to the group includes the wearer, and speech to no one has no label.
Index state_of(const Speech& speech) {
  if (speech.speaker == kWearer) return ttm::kSelf;
  Index state = ttm::kUnlabelled;
  for (const Json& target : speech.targets) {
    const std::string word = target.is_string() ? lower_case(target) : target.dump();
    if (word == "group" || word == text(kWearer)) return ttm::kToMe;
    if (word != "none" && word != "null") state = ttm::kToOthers;
  }
  return state;
}

Imported for_ttm(const Path& file, const std::string& name, const std::string& split,
                 const Filming& filming) {
  const ttm::Builder& builder = filming.builder;
  Imported own;
  const Minute minute(file, media::probe(file), own.notes);
  ttm::Video video{name, split};
  filming.attach(video, {file, minute.file(kSound, ".wav"), minute.probe(), minute.banner()});
  video.segments.push_back({0, minute.probe().seconds, ttm::kBackground});
  for (const Speech& s : minute.speech())
    add_segment(video, {s.start, s.end, state_of(s), s.speaker}, name, builder.schema(), own.skipped);
  for (double frame = 0; const std::vector<ttm::Face>& faces : minute.boxes(false)) {
    for (const ttm::Face& face : faces) add_face(video, face, frame / kRate, 1 / kRate, builder.schema());
    ++frame;
  }
  return built(builder, std::move(video), own);
}

}  // namespace

Import plan(const ImportOptions& options) {
  const Json source{{"kind", "easycom"}, {"credit", "EasyCom (Donley and others; CC BY-NC 4.0)"}};
  if (!options.for_ttm && !options.front_ends.empty()) fail_in("--front-ends", "goes with --task ttm");
  const auto filming = std::make_shared<const Filming>(options, kRate, source);
  const Sensor camera = options.camera("video", {320, 180}, kRate, options.seconds.value_or(0.2));
  const Schema schema{.sensors = {camera,
                                  options.microphones(camera.seconds(), 6),
                                  {"pose",
                                   SensorKind::series,
                                   kRate,
                                   {3},
                                   std::max<Index>(std::llround(camera.seconds() * kRate), 1)}},
                      .targets = {"speaking", "boxes"},
                      .source = source};
  Import import = options.for_ttm ? conversations(filming->builder) : Import{schema};

  // Every kind of file is listed, so that a recording whose video is missing is named too.
  std::set<Path> videos;
  for (const Path& file : files_under(absolute(options.source), {".mp4", ".wav", ".json"})) {
    const Path session = file.parent_path(), kind = session.parent_path();
    if (session.filename().string().starts_with("Session_") && kind.parent_path().filename() != "Extra" &&
        kind.filename() != "Close_Microphone_Audio")
      videos.insert((kind.parent_path() / "Video_Compressed" / session.filename() / file.filename())
                        .replace_extension(".mp4"));
  }
  if (videos.empty())
    fail_in(options.source, "holds no EasyCom recordings (Main/Video_Compressed/Session_N/*.mp4)");
  for (const Path& video : videos) {
    const std::string session = video.parent_path().filename(), name = session + '/' + video.stem().string();
    const std::string split = session == "Session_4" || session == "Session_12"    ? "validation"
                              : session == "Session_10" || session == "Session_11" ? "test"
                                                                                   : "train";
    if (!exists(video)) {
      import.skipped.push_back(video.string() + ": the video is missing");
      continue;
    }
    import.jobs.push_back({name, split,
                           [=] {
                             return options.for_ttm ? for_ttm(video, name, split, *filming)
                                                    : for_speaker(video, name, split, schema, options.out);
                           },
                           [=] { return media::probe(video).seconds; }});
  }
  return import;
}

}  // namespace ego::easycom
