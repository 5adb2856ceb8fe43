#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <ranges>
#include <span>
#include <string>
#include <vector>

#include "ego/io/json.hpp"
#include "ego/train/progress.hpp"
#include "ego/ttm/states.hpp"

// From annotated segments to the frames that count (3.3). What is dropped loses only its label.
namespace ego::ttm {

/// The paper's context, in frames.
inline constexpr Index kContext = 32;

/// In seconds.
struct Segment {
  double start = 0, end = 0;
  Index state = kUnlabelled;
  Index speaker = -1;  // the track of their face, if that is known
};

/// Of `frames`, those whose instant i / rate lies in [start, end).
inline Range frames_in(double start, double end, double rate, Index frames) {
  const auto first_from = [&](double time) {
    return static_cast<Index>(std::clamp(std::ceil(time * rate - 1e-6), 0.0, static_cast<double>(frames)));
  };
  return {first_from(start), std::max(first_from(start), first_from(end))};
}

/// Where segments overlap, the state that comes first wins.
using Ranking = std::array<Index, kStates + 1>;
inline constexpr Ranking kSpeechFirst{kToMe, kToOthers, kSelf, kUnlabelled, kBackground};

/// For each frame, the segment that labels it, or null.
inline std::vector<const Segment*> covering(std::span<const Segment> segments, double rate, Index frames,
                                            const Ranking& ranking = kSpeechFirst) {
  std::vector<const Segment*> found(frames);
  for (const Index state : std::views::reverse(ranking)) {
    for (const Segment& segment : segments) {
      if (segment.state != state) continue;
      const Range own = frames_in(segment.start, segment.end, rate, frames);
      std::fill_n(found.begin() + own.begin, own.size(), &segment);
    }
  }
  return found;
}

/// Drops each run in which over 40% of frames are black or, for TTM and TTO, black or without a face.
/// Either list may be empty.
inline void clean(std::vector<Index>& labels, const std::vector<bool>& black,
                  const std::vector<bool>& faceless) {
  for (const Range run : runs_of(labels)) {
    const bool needs_face = labels[run.begin] >= kToOthers && !faceless.empty();
    Index bad = 0;
    for (Index i = run.begin; i < run.end; ++i)
      bad += (!black.empty() && black[i]) || (needs_face && faceless[i]) ? 1 : 0;
    if (10 * bad > 4 * run.size()) std::fill_n(labels.begin() + run.begin, run.size(), kUnlabelled);
  }
}

/// Keeps all TTM, a context on either side of it, and half a context on either side of every other change of
/// state. Of the rest it keeps stretches at random: enough to bring TTM down to the paper's 41.5%, and at
/// least a tenth.
inline void resample(std::vector<Index>& labels, Rng rng) {
  const Index frames = std::ssize(labels);
  std::vector<bool> needed(frames);
  const auto keep = [&](Index begin, Index end) {
    std::fill(needed.begin() + std::max<Index>(begin, 0), needed.begin() + std::min(end, frames), true);
  };
  for (const Range run : runs_of(labels)) {
    if (labels[run.begin] == kToMe) keep(run.begin - kContext, run.end + kContext);
    if (run.begin > 0 && labels[run.begin] != kUnlabelled && labels[run.begin - 1] != kUnlabelled)
      keep(run.begin - kContext / 2, run.begin + kContext / 2);
  }
  double wanted = static_cast<double>(std::ranges::count(labels, kToMe)) / 0.415, rest = 0;
  for (Index i = 0; i < frames; ++i) {
    if (labels[i] != kUnlabelled) needed[i] ? --wanted : ++rest;
  }
  const double chance = std::max(wanted / std::max(rest, 1.0), 0.1);
  for (Index i = 0; i < frames; ++i) {
    if (!needed[i] && rng.fork(i / kContext).uniform() >= chance) labels[i] = kUnlabelled;
  }
}

/// Whole numbers by name, which add up over videos.
using Counts = std::map<std::string, Index>;

/// Adds a video's labels, under keys that start with `prefix`.
inline void count_labels(Counts& counts, const std::string& prefix, std::span<const Index> labels) {
  for (Index state = 0; state < kStates; ++state)
    counts[prefix + state_names()[state]] += std::ranges::count(labels, state);
  counts[prefix + "videos"] += std::ranges::count(labels, kUnlabelled) < std::ssize(labels) ? 1 : 0;
  for (Index first = 0; first < std::ssize(labels); first += kContext) {
    const auto window = labels | std::views::drop(first) | std::views::take(kContext);
    Index states = 0;
    for (Index state = 0; state < kStates; ++state) states += std::ranges::contains(window, state) ? 1 : 0;
    counts[prefix + "windows"] += states > 0 ? 1 : 0, counts[prefix + "mixed"] += states > 1 ? 1 : 0;
  }
}

/// The figures of the paper's Table 1, from those counts.
inline Json label_statistics(Counts counts, const std::string& prefix) {
  const auto percent = [](Index part, Index all) {
    return rounded(100 * static_cast<double>(part) / std::max<double>(all, 1), 2);
  };
  Json json{{"videos", counts[prefix + "videos"]}, {"frames", 0}};
  for (const std::string& name : state_names())
    json[name] = counts[prefix + name], json["frames"] = json["frames"].get<Index>() + counts[prefix + name];
  json.update({{"ttm_percent", percent(json["TTM"], json["frames"])},
               {"mixed_windows_percent", percent(counts[prefix + "mixed"], counts[prefix + "windows"])}});
  return json;
}

}  // namespace ego::ttm
