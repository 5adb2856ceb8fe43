#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

#include "ego/io/json.hpp"
#include "ego/ops/softmax.hpp"
#include "ego/train/metrics.hpp"
#include "ego/train/progress.hpp"
#include "ego/ttm/states.hpp"

// The paper's metrics (5.1), pooled over recordings. Shares are percentages.
namespace ego::ttm {

using Offsets = std::array<float, kStates>;

/// One recording's labels, and what a model made of its frames.
struct Timeline {
  std::vector<Index> labels;
  Tensor<float> logits;  // [frames, 4], contiguous
  Tensor<float> looked{};

  Index predicted(Index frame, const Offsets& offsets = {}) const {
    const float* row = logits.data() + frame * kStates;
    Index best = 0;
    for (Index i = 1; i < kStates; ++i) best = row[i] + offsets[i] > row[best] + offsets[best] ? i : best;
    return best;
  }
};

/// Counts of frames, by true and then by predicted state.
struct Confusion {
  std::array<std::array<Index, kStates>, kStates> counts{};

  explicit Confusion(std::span<const Timeline> timelines = {}, const Offsets& offsets = {}) {
    for (const Timeline& t : timelines) {
      for (Index i = 0; i < std::ssize(t.labels); ++i) {
        if (t.labels[i] != kUnlabelled) ++counts[t.labels[i]][t.predicted(i, offsets)];
      }
    }
  }

  Index truly(Index state) const { return std::ranges::fold_left(counts[state], Index{0}, std::plus()); }

  double f1(Index state) const {
    Index both = truly(state);
    for (const auto& row : counts) both += row[state];
    return 200 * static_cast<double>(counts[state][state]) / std::max<double>(both, 1);
  }

  /// Over the states that truly occur.
  double mean_f1() const {
    double total = 0, occurring = 0;
    for (Index state = 0; state < kStates; ++state) total += f1(state), occurring += truly(state) > 0 ? 1 : 0;
    return total / std::max(occurring, 1.0);
  }

  Json f1_scores() const {
    Json json{{"mean", rounded(mean_f1(), 2)}};
    for (Index state = 0; state < kStates; ++state) json[state_names()[state]] = rounded(f1(state), 2);
    return json;
  }
};

/// What to add to the logits for the best mean F1, found one state at a time.
inline Offsets balancing_offsets(std::span<const Timeline> timelines) {
  Offsets offsets{};
  double best = Confusion(timelines).mean_f1();
  for (const float step : {0.4F, 0.2F, 0.1F}) {
    for (Index state = 0; state < kStates; ++state) {
      for (Offsets trial = offsets; const float times : {-1.F, 1.F, -2.F, 2.F, -3.F, 3.F}) {
        Offsets moved = trial;
        moved[state] += times * step;
        // A gain this small would be noise.
        if (const double f1 = Confusion(timelines, moved).mean_f1(); f1 > best + 0.02)
          best = f1, offsets = moved;
      }
    }
  }
  return offsets;
}

/// Each true run is ranked by its mean probability of TTM. Ego4D's mAP is the mean of the interpolated APs
/// of TTM and of TTO, among the runs of other people's speech.
inline Json segment_scores(std::span<const Timeline> timelines) {
  std::vector<std::pair<float, bool>> to_me, to_others, all;
  for (const Timeline& t : timelines) {
    const std::vector<float> chance = to_vector(select(softmax(t.logits), 1, kToMe));
    for (const Range run : runs_of(t.labels)) {
      const Index state = t.labels[run.begin];
      const auto score = static_cast<float>(
          std::ranges::fold_left(std::span(chance).subspan(run.begin, run.size()), 0.0, std::plus()) /
          static_cast<double>(run.size()));
      if (state != kUnlabelled) all.emplace_back(score, state == kToMe);
      if (state >= kToOthers)
        to_me.emplace_back(score, state == kToMe), to_others.emplace_back(-score, state != kToMe);
    }
  }
  const auto right =
      std::ranges::count_if(to_me, [](const auto& run) { return (run.first >= 0.5F) == run.second; });
  const double ap = metrics::average_precision(to_me, true);
  return {{"map", rounded((ap + metrics::average_precision(to_others, true)) / 2, 2)},
          {"ap", rounded(ap, 2)},
          {"ap_all_runs", rounded(metrics::average_precision(all, true), 2)},
          {"accuracy", rounded(100 * static_cast<double>(right) / std::max<double>(to_me.size(), 1), 2)},
          {"count", to_me.size()}};
}

/// From the first frame of each true run to the first that is predicted rightly. A run with none is missed.
inline Json onset_delays(std::span<const Timeline> timelines, double rate) {
  std::array<std::vector<double>, kStates> delays;
  std::array<double, kStates> missed{};
  for (const Timeline& t : timelines) {
    for (const Range run : runs_of(t.labels)) {
      const Index state = t.labels[run.begin];
      if (state == kUnlabelled) continue;
      Index frame = run.begin;
      while (frame < run.end && t.predicted(frame) != state) ++frame;
      frame == run.end ? void(++missed[state])
                       : delays[state].push_back(1e3 * static_cast<double>(frame - run.begin) / rate);
    }
  }
  Json json = Json::object();
  for (Index state = 0; state < kStates; ++state) {
    std::vector<double>& own = delays[state];
    const auto found = static_cast<double>(own.size());
    if (found + missed[state] == 0) continue;
    std::ranges::sort(own);
    Json& entry =
        json[state_names()[state]] = {{"missed", rounded(100 * missed[state] / (found + missed[state]), 2)}};
    if (own.empty()) continue;
    entry["median_ms"] = rounded(own[own.size() / 2], 1);
    entry["mean_ms"] = rounded(std::ranges::fold_left(own, 0.0, std::plus()) / found, 1);
  }
  return json;
}

inline Json scores(std::span<const Timeline> timelines, double rate) {
  const Confusion confusion(timelines);
  Confusion always;
  Json matrix, errors;
  for (Index state = 0; state < kStates; ++state) {
    const std::string& name = state_names()[state];
    always.counts[state][kToMe] = confusion.truly(state);
    for (Index other = 0; other < kStates; ++other)
      matrix[name][state_names()[other]] = confusion.counts[state][other];
    if (state == kToMe) continue;
    errors["missed_as"][name] = confusion.counts[kToMe][state];
    errors["false_alarms_on"][name] = confusion.counts[state][kToMe];
  }
  return {{"f1", confusion.f1_scores()},
          {"always_ttm", {{"f1", always.f1_scores()}}},
          {"segments", segment_scores(timelines)},
          {"confusion", matrix},
          {"ttm_errors", errors},
          {"onsets", onset_delays(timelines, rate)}};
}

}  // namespace ego::ttm
