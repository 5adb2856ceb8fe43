#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "ego/train/report_parts.hpp"
#include "ego/ttm/evaluation.hpp"

// A run's results, for people.
namespace ego::ttm {

/// The model beside its teacher, if it has one, and beside always saying TTM.
inline Table comparison(const Json& metrics) {
  Table table{{"model", "mean F1"}};
  table[0].append_range(state_names());
  table[0].insert(table[0].end(), {"segment mAP", "face usage", "MMACs", "parameters", "ms/frame"});
  const auto add = [&](const char* title, const Json& own) {
    table.push_back({title, cell(own, "/f1/mean", 2)});
    for (const std::string& name : state_names()) table.back().push_back(cell(own, "/f1/" + name, 2));
    table.back().insert(table.back().end(), {cell(own, "/segments/map", 2), cell(own, "/usage/face", 2),
                                             cell(own, "/macs", 2, 1e6), cell(own, "/parameters", 0),
                                             cell(own, "/latency_ms", 3)});
  };
  add("always TTM", metrics["always_ttm"]);
  if (metrics.contains("teacher")) add("without gates", metrics["teacher"]);
  add(metrics.contains("teacher") ? "with gates" : "this model", metrics);
  return table;
}

inline std::string protocol_remark(const Schema& schema) {
  const std::string protocol = protocol_of(schema);
  return text("Protocol: ", protocol,
              protocol == "causal"  ? ". The inputs know neither the labels nor the future."
              : protocol == "paper" ? ". The inputs leak labels and the future, so live use will score less."
                                    : ".",
              schema.source.contains("ttm_rule")
                  ? " TTM is by the annotations' " + schema.source["ttm_rule"].dump() + "."
                  : "");
}

inline constexpr std::array kStateColours{Colour::pale, Colour::green, Colour::orange, Colour::blue};

/// Up to a minute of true and predicted states, from the first labelled frame that is not BG.
inline Drawing timeline_drawing(const Timeline& t, double rate, bool gated) {
  constexpr double kLeft = 80, kWidth = 810, kRow = 20;
  const Index shown = std::min<Index>(std::ssize(t.labels), std::max<Index>(std::llround(60 * rate), 1));
  const Index first = std::min(
      std::ranges::find_if(t.labels, [](Index label) { return label > kBackground; }) - t.labels.begin(),
      std::ssize(t.labels) - shown);
  const double step = kWidth / static_cast<double>(shown), bottom = kRow * (gated ? 3 : 2);
  Drawing d(kLeft + kWidth + 20, bottom + 18);
  const auto row = [&](double y, const char* title, const auto& state_at, const auto& colour_of) {
    std::vector<Index> states;
    for (Index i = 0; i < shown; ++i) states.push_back(state_at(first + i));
    d.label({kLeft - 6, y + kRow / 2 - 2}, title, Drawing::Anchor::end);
    for (const Range run : runs_of(states)) {
      if (states[run.begin] != kUnlabelled)
        d.fill({kLeft + step * static_cast<double>(run.begin), y, step * static_cast<double>(run.size()),
                kRow - 3},
               colour_of(states[run.begin]));
    }
  };
  const auto of_state = [](Index state) { return kStateColours[state]; };
  row(0, "true", [&](Index i) { return t.labels[i]; }, of_state);
  row(kRow, "predicted", [&](Index i) { return t.predicted(i); }, of_state);
  if (gated)
    row(
        2 * kRow, "looked", [&](Index i) { return t.looked.data()[i] != 0 ? 0 : kUnlabelled; },
        [](Index) { return Colour::grey; });
  for (int part = 0; part <= 4; ++part) {
    d.label({kLeft + kWidth * part / 4, bottom + 6},
            decimals((static_cast<double>(first) + static_cast<double>(shown * part) / 4) / rate, 1) + " s",
            Drawing::Anchor::middle);
  }
  return d;
}

inline void add_errors(Report& page, const Json& metrics) {
  page.heading("Errors");
  page.paragraph(
      "Frames by true state (rows) and predicted state (columns). The last row holds the misses of TTM, and "
      "the last column its false alarms.");
  Table matrix{{"true"}}, onsets{{"state", "median delay, ms", "mean delay, ms", "runs missed, %"}};
  matrix[0].append_range(state_names());
  for (const std::string& name : state_names()) {
    matrix.push_back({name});
    for (const Json& count : metrics["confusion"][name]) matrix.back().push_back(count.dump());
    const std::string own = "/onsets/" + name;
    onsets.push_back({name, cell(metrics, own + "/median_ms", 0), cell(metrics, own + "/mean_ms", 0),
                      cell(metrics, own + "/missed", 1)});
  }
  page.table(matrix);
  page.paragraph("The delay from a state's onset to the first frame on which it is predicted.");
  page.table(onsets);
}

/// report.html.
inline std::string report(const Model& model, const Clips& clips, const Evaluation& learned,
                          const Json& metrics, const Json& config) {
  Report page("Online talking-to-me");
  introduce(page, model.schema());
  page.paragraph(text("Scores are on the ", metrics["split"].get<std::string>(),
                      " split: ", metrics["examples"], " frames. ",
                      model.recipe().balance ? "The states' offsets were tuned on it. " : "",
                      protocol_remark(model.schema())));
  page.table(comparison(metrics));

  page.heading("Timelines");
  page.paragraph(
      "BG is background, SELF the wearer talking, TTO someone talking to others, and TTM someone talking to "
      "the wearer. White frames have no label.");
  Report::Legend legend;
  for (Index state = 0; state < kStates; ++state)
    legend.emplace_back(state_names()[state], kStateColours[state]);
  const std::size_t count = learned.timelines().size();
  for (std::size_t i = 0; i < count; i += (count + 5) / 6)
    page.figure(clips.recordings()[i].name,
                timeline_drawing(learned.timelines()[i], clips.rate(), model.policy.has_value()), legend);

  if (metrics.contains("confusion")) add_errors(page, metrics);
  std::vector<std::string> keys{"f1.TTM"};
  if (!model.recipe().binary) keys.emplace_back("f1.mean");
  if (model.policy) keys.emplace_back("usage.face");
  add_history(page, metrics["history"], keys);
  add_settings(page, config);
  return page.html();
}

}  // namespace ego::ttm
