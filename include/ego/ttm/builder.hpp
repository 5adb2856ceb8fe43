#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ego/data/set.hpp"
#include "ego/ops/reduce.hpp"
#include "ego/ttm/faces.hpp"
#include "ego/ttm/labels.hpp"

namespace ego::ttm {

struct Word {
  double start = 0, end = 0;
  std::string text{};
  Index speaker = -1;
};

/// What an importer knows of one video. It fills in what the set's sensors need.
struct Video {
  std::string name;
  std::string split{};  // if empty, the name decides, in the paper's shares
  Index frames = 0;
  std::vector<Segment> segments{};         // frames that none covers have no label
  std::vector<std::vector<Face>> faces{};  // those found in each frame
  std::vector<bool> black{};               // for each frame
  std::vector<Word> words{};
  TensorMap tensors{};  // "audio" and any cues, as a set holds them
  /// Gets the face that was picked for each frame, and adds the tensor "face" with their crops. As it reads
  /// the picture, it may also set `black`, `faces`, `words` and the other tensors.
  std::function<void(Video& video, std::span<const std::optional<Face>> picked)> look{};
  std::string file{};
  /// Features in the shape of the sensor "text".
  std::function<Tensor<float>(std::span<const Word> words)> embed{};
};

struct BuildOptions {
  /// The paper's protocol. Its inputs leak labels and the future; docs/talking-to-me.md lists how.
  bool paper = false;
  bool resample = true;  // the training split
  Ranking ranking = kSpeechFirst;
  double word_delay = 0.3;  // seconds from a word's end until a recogniser has it
};

/// Turns videos into a set's recordings. Threads may share it.
class Builder {
 public:
  /// `source` is the schema's, to which the protocol is added.
  Builder(std::vector<Sensor> sensors, Json source, const BuildOptions& options = {})
      : schema_{.sensors = std::move(sensors),
                .targets = {"label"},
                .classes = state_names(),
                .source = std::move(source)},
        inputs_(schema_, "all", "ttm::Builder"),
        options_(options) {
    schema_.source["protocol"] = options.paper ? "paper" : "causal";
  }

  const Schema& schema() const { return schema_; }

  struct Built {
    std::string split;
    Recording recording;
    Counts counts;
  };

  /// For a set's source: the statistics before and after cleaning and resampling, from its videos' counts.
  static Json statistics(const Counts& counts) {
    return {
        {"statistics",
         {{"before", label_statistics(counts, "before.")}, {"after", label_statistics(counts, "after.")}}}};
  }

  Built operator()(Video video) const {
    check(video);
    Rng own = Rng::named(video.name);
    if (const Index lot = own.below(406); video.split.empty())
      video.split = lot < 334 ? "train" : lot < 355 ? "validation" : "test";

    const Covering segments = covering(video.segments, rate(), video.frames, options_.ranking);
    add_faces(video, segments);
    std::vector<Index> annotated;
    std::vector<bool> faceless;
    for (const Segment* segment : segments)
      annotated.push_back(segment != nullptr ? segment->state : kUnlabelled);
    for (const std::vector<Face>& faces : video.faces) faceless.push_back(faces.empty());
    std::vector<Index> labels = annotated;
    clean(labels, video.black, faceless);
    if (options_.resample && video.split == "train") resample(labels, own);

    Recording recording{video.name, video.tensors, video.file};
    if (inputs_.has("text") && (options_.paper || !video.tensors.contains("text")))
      recording.tensors["text"] = text_features(video, segments);
    if (inputs_.has("audio") && options_.paper) recording.tensors["audio"] = levelled(video, segments);
    const Tensor<Index> all = tensor<Index>({video.frames}, labels), kept = nonzero(all != kUnlabelled);
    recording.tensors["time"] = (cast<double>(kept) + 0.5) / rate();
    recording.tensors["label"] = index_select(all, 0, kept);

    Built built{video.split, recording, {}};
    count_labels(built.counts, "before.", annotated), count_labels(built.counts, "after.", labels);
    return built;
  }

 private:
  using Covering = std::vector<const Segment*>;
  static constexpr Index kMostWords = 48;

  double rate() const { return inputs_.rate(); }
  double time_of(Index frame) const { return static_cast<double>(frame) / rate(); }

  static void check(const Video& video) {
    if (video.frames < 1) fail_in(video.name, "has no frames");
    for (const Index size : {std::ssize(video.faces), std::ssize(video.black)}) {
      if (size != 0 && size != video.frames)
        fail_in(video.name, "has ", video.frames, " frames, but faces or black marks for ", size);
    }
    for (const Segment& s : video.segments) {
      if (!(s.start <= s.end))
        fail_in(video.name, "a segment runs backwards, from ", s.start, " s to ", s.end, " s");
      if (!std::ranges::contains(kSpeechFirst, s.state))
        fail_in(video.name, "the segment at ", s.start, " s has no state ", s.state);
    }
  }

  /// Each track's gaps are filled in from the boxes on either side.
  static std::vector<std::vector<Face>> interpolated(std::vector<std::vector<Face>> faces) {
    std::map<Index, std::pair<Index, Face>> last;  // by track
    for (Index frame = 0; frame < std::ssize(faces); ++frame) {
      for (const Face& b : faces[frame]) {
        const auto [from, a] = std::exchange(last.try_emplace(b.track, frame, b).first->second, {frame, b});
        for (Index i = from + 1; i < frame; ++i) {
          const auto mix = [share = static_cast<float>(i - from) / static_cast<float>(frame - from)](
                               float x, float y) { return std::lerp(x, y, share); };
          faces[i].push_back({mix(a.left, b.left), mix(a.top, b.top), mix(a.right, b.right),
                              mix(a.bottom, b.bottom), a.track, a.head});
        }
      }
    }
    return faces;
  }

  void add_faces(Video& video, const Covering& segments) const {
    const std::vector<std::vector<Face>> faces = options_.paper ? interpolated(video.faces) : video.faces;
    std::vector<std::optional<Face>> picked(video.frames);
    FacePicker pick;
    for (Index i = 0; i < std::ssize(faces); ++i) {
      picked[i] = pick(time_of(i), faces[i]);
      if (!options_.paper || segments[i] == nullptr) continue;
      const auto target = std::ranges::find(faces[i], segments[i]->speaker, &Face::track);
      if (target != faces[i].end() && target->area() > 0) picked[i] = *target;
      if (segments[i]->state == kSelf) picked[i].reset();
    }
    if (video.look) video.look(video, picked);
    for (const std::string name : {"box", "head"}) {
      if (inputs_.find(name) == nullptr || (video.look && video.tensors.contains(name))) continue;
      const Tensor<float> all = zeros(Dims{video.frames} + inputs_.find(name)->shape);
      for (Index i = 0; i < video.frames; ++i) {
        if (picked[i] && (name == "box" || picked[i]->head.defined()))
          put(all, i, name == "box" ? box_of(picked[i]) : picked[i]->head, video, name);
      }
      video.tensors[name] = all;
    }
    check(video);
  }

  static void put(const Tensor<float>& all, Index frame, const Tensor<float>& row, const Video& video,
                  const std::string& name) {
    if (row.shape() != all.shape().without(0))
      fail_in(video.name, "frame ", frame, ": '", name, "' is ", row.shape(), ", not ",
              all.shape().without(0));
    assign(select(all, 0, frame), row);
  }

  /// By default a frame gets the words finished since the last pause; in the paper's protocol, all those of
  /// its segment.
  Tensor<float> text_features(const Video& video, const Covering& segments) const {
    std::vector<Word> words = video.words;
    std::ranges::stable_sort(words, {}, &Word::end);
    const auto finished_by = [&](double time) {
      return std::ranges::upper_bound(words, time + 1e-6, {}, &Word::end) - words.begin();
    };
    const auto visible = [&](Index frame) -> Range {
      if (const Segment* s = segments[frame]; options_.paper)
        return s == nullptr || s->state == kBackground ? Range()
                                                       : Range{finished_by(s->start), finished_by(s->end)};
      const double now = time_of(frame) - options_.word_delay;
      Range own{finished_by(now) - 1, finished_by(now)};
      if (own.end == 0 || now - words[own.begin].end >= kHoldSeconds) return {};
      while (own.begin > 0 && own.size() < kMostWords &&
             words[own.begin].start - words[own.begin - 1].end < 2 * kHoldSeconds)
        --own.begin;
      return own;
    };
    const Tensor<float> all = zeros(Dims{video.frames} + inputs_.find("text")->shape);
    Tensor<float> row;
    Range last;
    for (Index frame = 0; frame < video.frames; ++frame) {
      const Range own = visible(frame);
      if (own.size() == 0) continue;
      if (own.begin != last.begin || own.end != last.end)
        row = video.embed(std::span(words).subspan(own.begin, own.size()));
      put(all, frame, row, video, "text");
      last = own;
    }
    return all;
  }

  /// Each segment at one loudness, as Ego4D's loader has it.
  Tensor<std::int16_t> levelled(const Video& video, const Covering& segments) const {
    const Tensor<float> sound = cast<float>(video.tensors.at("audio"));
    const auto sample = [&](Index frame) {
      return inputs_.samples_through(frame - 1, *inputs_.find("audio"));
    };
    for (Index first = 0, end = 0; first < video.frames; first = end) {
      while (end < video.frames && segments[end] == segments[first]) ++end;
      const Tensor<float> own = slice(sound, 0, sample(first), sample(end));
      if (own.numel() > 0) assign(own, own * (3277 * rsqrt(mean(square(own)) + 1)));
    }
    return cast<std::int16_t>(clamp(sound, -32767, 32767));
  }

  Schema schema_;
  Inputs inputs_;
  BuildOptions options_;
};

}  // namespace ego::ttm
