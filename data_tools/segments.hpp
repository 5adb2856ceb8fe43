#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "importing.hpp"

// Labelled stretches of a recording as its examples.
namespace ego {

struct Stretch {
  std::string place;  // where it is listed
  double start = 0;
  std::optional<double> end{};  // by default the recording's
  Index label = kNoLabel;
};

/// Where a stretch ends, in a recording of so many seconds. An end that is a little late is clamped.
/// Otherwise one that does not fit is added to `skipped`.
inline std::optional<double> fitted_end(const Stretch& s, const Path& file, double seconds,
                                        std::vector<std::string>& skipped) {
  constexpr double kSlack = 0.5;
  if (s.start < seconds + kSlack / 2 && s.end.value_or(0) <= seconds + kSlack)
    return std::max(std::min(s.end.value_or(seconds), seconds), s.start);
  skipped.push_back(text(s.place, ": the segment runs past the end of its recording: until ",
                         s.end.value_or(s.start), " s, but ", file.filename().string(), " lasts ",
                         decimals(seconds, 2), " s"));
  return {};
}

/// The nearest time at which a window lies on the sensor's own samples.
inline double centred(const Sensor& clock, double time) {
  return std::max(static_cast<double>(clock.first_sample(time)) / clock.rate + clock.seconds() / 2, 0.0);
}

/// Sets "time", "label", "span" and "reach", and returns the positions of the stretches that fit.
inline std::vector<std::size_t> add_examples(Recording& recording, const std::vector<Stretch>& stretches,
                                             const Sensor& clock, double seconds,
                                             std::vector<std::string>& skipped) {
  std::vector<std::size_t> kept;
  std::vector<double> times, spans, reaches;
  std::vector<Index> labels;
  for (std::size_t i = 0; i < stretches.size(); ++i) {
    const Stretch& s = stretches[i];
    const std::optional<double> end = fitted_end(s, recording.file, seconds, skipped);
    if (!end) continue;
    kept.push_back(i), labels.push_back(s.label), spans.insert(spans.end(), {s.start, *end});
    times.push_back(centred(clock, std::min((s.start + *end) / 2, seconds)));
    reaches.push_back(std::max(*end - s.start - clock.seconds(), 0.0) / 2);
  }
  const Index count = std::ssize(kept);
  recording.tensors.insert({{"time", tensor<double>({count}, times)},
                            {"label", tensor<Index>({count}, labels)},
                            {"span", tensor<double>({count, 2}, spans)},
                            {"reach", tensor<double>({count}, reaches)}});
  return kept;
}

}  // namespace ego
