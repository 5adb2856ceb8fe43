#pragma once

#include <algorithm>
#include <format>
#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "ego/io/csv.hpp"
#include "ego/ttm/clips.hpp"
#include "ego/ttm/model.hpp"
#include "ego/ttm/scores.hpp"

namespace ego::ttm {

/// Changes some frames [1, frames, ...] of a recording before a model sees them.
using Spoil = std::function<void(Batch& frames, const Recording& recording, Range range)>;

/// "causal", or "paper" if the set's inputs were made with knowledge of its labels and its future.
inline std::string protocol_of(const Schema& schema) {
  const Json named = schema.source.is_object() ? schema.source.value("protocol", Json()) : Json();
  return named.is_string() ? named.get<std::string>() : "unstated";
}

/// A model's predictions for whole recordings, made as a stream would make them, and their cost.
class Evaluation {
 public:
  /// With `most_frames`, only the start of each recording is read, about that many frames in all. A team
  /// shares out the recordings; all get the predictions, but only the cost of their own.
  Evaluation(const Model& model, const Clips& clips, const Spoil& spoil = {}, Index most_frames = kEnd,
             const Team& team = Team::alone())
      : model_(model), clips_(clips) {
    const Design& d = model.recipe().design;
    const Index margin = d.causal ? 0 : (d.layers + 1) * d.window + 8;  // as far as the network reaches
    const Index recordings = std::ssize(clips.recordings());
    const Profile profile;
    for (Index r = 0; r < recordings; ++r) {
      const Index count =
          std::min(std::ssize(clips.labels(r)), std::max<Index>(most_frames / recordings, 256));
      Timeline& t =
          timelines_.emplace_back(std::vector(clips.labels(r).begin(), clips.labels(r).begin() + count),
                                  zeros({count, kStates}), zeros({count}));
      if (r % team.size() != team.rank()) continue;
      nn::Cache cache;
      for (const Range own : chunks(count, margin > 0 ? 2 * margin : chunk(model))) {
        const Range read{std::max<Index>(own.begin - margin, 0), std::min(own.end + margin, count)};
        Batch frames = clips.frames(r, read);
        if (spoil) spoil(frames, clips.recordings()[r], read);
        if (margin > 0) cache = {};
        const auto [logits, looked] = model(frames, cache);
        const auto keep = [&](const Tensor<float>& to, const Tensor<float>& x) {
          assign(slice(to, 0, own.begin, own.end),
                 narrow(select(x, 0, 0), 0, own.begin - read.begin, own.size()));
        };
        keep(t.logits, logits), keep(t.looked, looked);
        frames_ += static_cast<double>(read.size());
      }
    }
    for (Timeline& t : timelines_) {
      for (Tensor<float>* rows : {&t.logits, &t.looked}) *rows = team.joined(*rows, 0, rows->dim(0));
      if (!all(isfinite(t.logits)))
        fail("evaluate", "the model's output is not finite: its weights hold NaN or have diverged");
    }
    macs_ = static_cast<double>(profile.macs());
  }

  const std::vector<Timeline>& timelines() const { return timelines_; }

  /// The share of frames on which the face encoders ran.
  double usage() const {
    double looked = 0, frames = 0;
    for (const Timeline& t : timelines_)
      looked += sum(t.looked).item(), frames += static_cast<double>(t.labels.size());
    return rounded(looked / frames, 4);
  }

  /// The scores, and the cost of a frame.
  Json results() const {
    Json json = scores(timelines_, clips_.rate());
    if (model_.recipe().binary) {  // the other states are one
      json = {{"f1", {{"TTM", json["f1"]["TTM"]}}},
              {"always_ttm", {{"f1", {{"TTM", json["always_ttm"]["f1"]["TTM"]}}}}},
              {"segments", {{"ap_all_runs", json["segments"]["ap_all_runs"]}}}};
    }
    if (model_.inputs().looks()) json["usage"]["face"] = usage();
    json.update({{"macs", std::llround(macs_ / frames_)}, {"parameters", model_.parameter_count()}});
    if (model_.recipe().design.causal) json["latency_ms"] = latency_ms();
    return json;
  }

  /// A row for each frame, or only for the labelled ones.
  void write_csv(std::ostream& out, bool every_frame) const {
    write_csv_row(out, csv_header(model_));
    for (std::size_t r = 0; r < timelines_.size(); ++r) {
      const Timeline& t = timelines_[r];
      const Tensor<float> chances = softmax(t.logits);
      for (Index i = 0; i < std::ssize(t.labels); ++i) {
        if (every_frame || t.labels[i] != kUnlabelled)
          write_csv_row(out, csv_row(model_, clips_.recordings()[r].name, i, t.labels[i],
                                     {chances.data() + i * kStates, kStates},
                                     model_.policy && t.looked.data()[i] != 0));
      }
    }
  }

  static std::vector<std::string> csv_header(const Model& model) {
    std::vector<std::string> row{"id", "label", "prediction", "condition", "time"};
    row.append_range(state_names());
    if (model.policy) row.emplace_back("gate_face");
    return row;
  }

  static std::vector<std::string> csv_row(const Model& model, const std::string& recording, Index frame,
                                          Index label, std::span<const float> chances, bool looked) {
    std::vector<std::string> row{std::format("{}:{}", recording, frame),
                                 label == kUnlabelled ? "" : state_names()[label],
                                 state_names()[std::ranges::max_element(chances) - chances.begin()], "clean",
                                 std::format("{:.3f}", static_cast<double>(frame) / model.inputs().rate())};
    for (const float chance : chances) row.push_back(std::format("{:.4f}", chance));
    if (model.policy) row.emplace_back(looked ? "1" : "0");
    return row;
  }

  /// Moves a gated model's operating point so that these recordings keep to the budget. It reads no labels.
  static void calibrate(const Model& model, const Clips& clips, double budget) {
    if (!model.policy) fail_in("--budget", "this run has no gates; train one with a budget below 1");
    const NoGrad no_grad;
    std::vector<Tensor<float>> urges;
    for (Index r = 0; r < std::ssize(clips.recordings()); ++r) {
      nn::Cache cache;
      for (const Range own : chunks(std::ssize(clips.labels(r)), chunk(model))) {
        cache.rewind();
        urges.push_back(flatten(model.policy->urges(clips.frames(r, own), cache)));
      }
    }
    model.policy->keep_to(budget, cat(urges));
  }

 private:
  /// Frames that go through the model together.
  static Index chunk(const Model& model) {
    const Sensor* face = model.inputs().find("face");
    return face != nullptr && std::max(face->shape[1], model.recipe().design.face_side) > 64 ? 16 : 512;
  }

  static std::vector<Range> chunks(Index frames, Index size) {
    std::vector<Range> all;
    for (Index first = 0; first < frames; first += size)
      all.push_back({first, std::min(first + size, frames)});
    return all;
  }

  /// The mean over 200 single frames, once the caches are full.
  double latency_ms() const {
    constexpr Index kWarmUp = 64, kTimed = 200;
    nn::Cache cache;
    double seconds = 0;
    for (Index i = 0; i < kWarmUp + kTimed; ++i) {
      const Index frame = i % std::ssize(clips_.labels(0));
      const Batch frames = clips_.frames(0, {frame, frame + 1});
      const Stopwatch clock;
      model_(frames, cache);
      if (i >= kWarmUp) seconds += clock.seconds();
    }
    return rounded(1e3 * seconds / kTimed, 4);
  }

  const Model& model_;
  const Clips& clips_;
  std::vector<Timeline> timelines_;
  double macs_ = 0, frames_ = 0;
};

}  // namespace ego::ttm
