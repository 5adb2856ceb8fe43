
#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include <ego/ops/join.hpp>

#include "files/search.hpp"
#include "grid/align.hpp"
#include "grid/grid.hpp"
#include "grid/mouth.hpp"
#include "importers.hpp"
#include "media/decode.hpp"

namespace ego::grid {
namespace {

constexpr double kFrameRate = 25;
constexpr int kSampleRate = 16000;
constexpr Index kFrames = 12;
constexpr double kLongest = 60;  // seconds; the corpus's clips last 3

Schema schema_for(const std::vector<std::vector<Word>>& clips) {
  std::set<std::string> words;
  for (const std::vector<Word>& clip : clips) {
    for (const Word& word : clip) words.insert(word.text);
  }
  Schema schema;
  schema.sensors = {
      {"video", SensorKind::video, kFrameRate, {1, kMouthHeight, kMouthWidth}, kFrames},
      {"audio", SensorKind::audio, kSampleRate, {1}, std::llround(kFrames / kFrameRate * kSampleRate)}};
  schema.classes.assign(words.begin(), words.end());
  if (!words.empty()) schema.targets = {"label", "span"};
  schema.source = {{"kind", "grid"},
                   {"credit", "the GRID corpus (Cooke, Barker, Cunningham and Shao, 2006)"}};
  return schema;
}

struct Clip {
  Tensor<std::uint8_t> frames;
  Tensor<std::int16_t> sound;
};

Clip decode(const Path& video, const Path& audio) {
  const media::Probe probe = media::probe(video);
  const double aspect = static_cast<double>(probe.width) / std::max<double>(probe.height, 1);
  if (probe.width > 0 && std::abs(aspect - 1.25) > 0.1)
    fail_in(video, "its picture is ", decimals(aspect, 2),
            " times as wide as high, but a GRID clip's is 1.25 (360 x 288)");
  pool::Vector<Tensor<std::uint8_t>> frames;
  std::vector<std::int16_t> sound;
  const media::Sink sink{
      [&](const Tensor<std::uint8_t>& frame) { frames.push_back(raw::clone(frame, all_axes(3))); },
      [&](std::span<const std::int16_t> samples) { sound.append_range(samples); }};
  media::decode(video, {kFrameRate, kFrameHeight, kFrameWidth, video == audio ? kSampleRate : 0, kLongest},
                sink);
  if (video != audio) media::decode(audio, {.sample_rate = kSampleRate, .longest = kLongest}, sink);
  if (std::ranges::count(sound, 0) == std::ssize(sound))
    fail_in(audio, "has no sound: its audio track is silent");
  return {stack(frames), tensor<std::int16_t>({std::ssize(sound), 1}, sound)};
}

Recording recording_of(const std::string& name, const Path& video, const Path& audio,
                       const std::vector<Word>& words, const Schema& schema) {
  const Clip clip = decode(video, audio);
  const double seen = static_cast<double>(clip.frames.dim(0)) / kFrameRate,
               heard = static_cast<double>(clip.sound.dim(0)) / kSampleRate;
  const double length = std::min(seen, heard),
               needed = words.empty() ? kFrames / kFrameRate : words.back().end;
  if (length + 0.1 < needed) {
    fail_in(seen < heard ? video : audio, "is cut off: it lasts ", decimals(length, 2), " s, but ",
            words.empty() ? "a word's window takes " : "its .align file has words until ", needed, " s");
  }

  Recording recording{
      name, {{"video", crop_mouth(clip.frames)}, {"audio", clip.sound}}, absolute(video).lexically_normal()};
  if (words.empty()) {
    recording.tensors["time"] =
        arange<double>(needed / 2, std::max(length - needed / 2, needed / 2) + 1e-6, 0.2);
    return recording;
  }
  const Shape shape{std::ssize(words)};
  // On a frame's edge, so that the sound lies exactly under the frames.
  recording.tensors["time"] = generate<double>(shape, [&](Index i) {
    return std::round((words[i].start + words[i].end) / 2 * kFrameRate) / kFrameRate;
  });
  recording.tensors["label"] = generate<Index>(shape, [&](Index i) {
    return std::ranges::lower_bound(schema.classes, words[i].text) - schema.classes.begin();
  });
  recording.tensors["span"] = generate<double>(
      shape + Dims{2}, [&](Index i) { return i % 2 == 0 ? words[i / 2].start : words[i / 2].end; });
  return recording;
}

/// The clips under a folder, by their path from it without the extension.
std::map<std::string, Path> clips_under(const Path& source) {
  std::map<std::string, Path> clips;
  for (const Path& file : files_under(source, {".mpg", ".mpeg", ".mp4", ".mov", ".mkv", ".avi"})) {
    const auto [entry, added] =
        clips.emplace(file.lexically_relative(source).replace_extension().generic_string(), file);
    if (!added)
      fail_in(file, "is the same clip as ", entry->second.string(),
              "; keep one form, or it could be in two splits");
  }
  if (clips.empty()) fail_in(source, "holds no GRID clips (.mpg or .mp4)");
  return clips;
}

}  // namespace

Import plan(const ImportOptions& options) {
  const std::map<std::string, Path> clips = clips_under(options.source);
  AlignFinder finder;
  finder.search(options.annotations.empty() ? options.source : options.annotations);
  Import import;
  std::vector<std::vector<Word>> words;
  for (const Path& clip : std::views::values(clips)) {
    words.emplace_back();
    try {
      const std::optional<Path> align = finder.find(clip);
      if (!align) fail_in(clip, "has no .align file of its name; give their folder with --align");
      words.back() = read_align(*align);
    } catch (const Error& error) {
      import.skipped.emplace_back(error.what());
    }
  }

  import.schema = schema_for(words);
  for (const int snr : {10, 0, -5, -10, -20}) import.schema.conditions.push_back({text(snr), snr});
  const auto schema = std::make_shared<const Schema>(import.schema);
  for (const auto& [i, clip] : std::views::enumerate(clips)) {  // a bad clip moves no other to another split
    if (words[i].empty()) continue;
    const std::string split = i % 9 == 4 ? "test" : i % 9 == 7 ? "validation" : "train";
    const auto read = [=, own = words[i]] {
      return Imported{{{split, recording_of(clip.first, clip.second, clip.second, own, *schema)}}};
    };
    import.jobs.push_back({clip.first, split, read, [] { return 3.0; }});
  }
  return import;
}

Set read_clip(const Path& clip, const Inputs& inputs) {
  std::map<std::string, Path> files{{"video", clip}, {"audio", clip}, {"align", {}}};
  for (const auto& [name, file] : inputs) {
    if (!files.contains(name))
      fail_in("--input", "there is no input '", name, "'; a GRID clip has video, audio and align");
    files[name] = file;
  }
  if (files["align"].empty()) files["align"] = AlignFinder().find(clip).value_or(Path());
  const std::vector<Word> words = files["align"].empty() ? std::vector<Word>() : read_align(files["align"]);
  const Schema schema = schema_for({words});
  return {
      schema, {{"test", {recording_of(clip.stem(), files["video"], files["audio"], words, schema)}}}, clip};
}

}  // namespace ego::grid
