#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "ego/data/set.hpp"
#include "ego/train/progress.hpp"

// From scores for each frame of an untrimmed recording to one frame for each event (Eq. 2 and 11).
namespace ego::adapt {

struct FrameScores {
  std::vector<float>
      centre;  // the logit that an action is centred at a step; short actions need several a frame
  std::vector<float> telling;  // for each frame, how much its picture would help
};

/// Both are frames.
struct Event {
  Index centre, frame;
};

struct EventRule {
  float threshold = 0;  // the paper's delta, as a logit
  Index window = 1;     // an event leads this many steps on either side
  Index reach = 0;      // its frame is the most telling one within this many frames

  /// If no step passes the threshold, the best one is the only event.
  std::vector<Event> operator()(const FrameScores& scores) const {
    const Index steps = std::ssize(scores.centre);
    const auto best_near = [](const std::vector<float>& values, Index at, Index radius) {
      return std::max_element(values.begin() + std::max<Index>(at - radius, 0),
                              values.begin() + std::min(at + radius + 1, std::ssize(values))) -
             values.begin();
    };
    const auto event_at = [&](Index step) {
      const Index frame = step * std::ssize(scores.telling) / steps;
      return Event{frame, best_near(scores.telling, frame, reach)};
    };
    std::vector<Event> events;
    for (Index i = 0; i < steps; ++i) {
      if (scores.centre[i] > threshold && best_near(scores.centre, i, 1) == i &&
          best_near(scores.centre, i, window) == i)
        events.push_back(event_at(i));
    }
    if (events.empty()) events.push_back(event_at(best_near(scores.centre, 0, steps)));
    return events;
  }
};

/// When each of a recording's actions starts and ends, in seconds. Empty if the set does not say.
inline std::vector<std::array<double, 2>> spans_of(const Recording& recording) {
  std::vector<std::array<double, 2>> spans;
  if (!recording.tensors.contains("span")) return spans;
  const Tensor<double> all = recording.tensors.at("span").as<double>();
  for (Index i = 0; i < all.dim(0); ++i) spans.push_back({all.at({i, 0}), all.at({i, 1})});
  return spans;
}

/// The middle of a frame or a step, in seconds.
inline double frame_time(Index frame, double rate) { return (static_cast<double>(frame) + 0.5) / rate; }

/// How well picked frames match the true actions.
struct PickTally {
  double actions = 0, picked_once = 0, picks = 0, in_silence = 0;

  void add(const std::vector<Event>& events, const Recording& recording, double rate) {
    std::vector<double> times(events.size());
    std::ranges::transform(events, times.begin(), [&](const Event& e) { return frame_time(e.frame, rate); });
    std::ranges::sort(times);
    std::vector<bool> inside(times.size());
    for (const auto& [start, end] : spans_of(recording)) {
      const auto first = std::ranges::lower_bound(times, start),
                 last = std::lower_bound(first, times.end(), end);
      std::fill_n(inside.begin() + (first - times.begin()), last - first, true);
      ++actions;
      picked_once += last - first == 1 ? 1 : 0;
    }
    picks += static_cast<double>(times.size());
    in_silence += static_cast<double>(std::ranges::count(inside, false));
  }

  /// Percentages: of actions with exactly one pick, and of picks outside every action.
  double one_pick() const { return 100 * picked_once / std::max(actions, 1.0); }
  double silent() const { return 100 * in_silence / std::max(picks, 1.0); }
};

/// The rule that suits these recordings best, for actions of up to `longest` frames. Of reaches that do about
/// equally well, it takes the longest, which has most frames to choose from.
inline EventRule tuned_rule(const std::vector<FrameScores>& scores, const std::vector<Recording>& recordings,
                            double rate, Index longest) {
  const auto merit = [&](const EventRule& rule) {
    PickTally tally;
    for (std::size_t i = 0; i < scores.size(); ++i) tally.add(rule(scores[i]), recordings[i], rate);
    return tally.one_pick() - tally.silent();
  };
  EventRule best;
  double most = merit(best);
  for (Index window = 1; window * std::ssize(scores[0].telling) <= longest * std::ssize(scores[0].centre);
       window += 1 + window / 8) {
    for (int step = -12; step <= 6; ++step) {
      const EventRule rule{0.25F * static_cast<float>(step), window};
      if (const double own = merit(rule); own > most) best = rule, most = own;
    }
  }
  while (2 * best.reach < longest && merit({best.threshold, best.window, best.reach + 1}) >= most - 0.1)
    ++best.reach;
  return best;
}

}  // namespace ego::adapt
