#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <vector>

#include "ego/data/loader.hpp"
#include "ego/tensor/views.hpp"
#include "ego/train/metrics.hpp"
#include "ego/train/progress.hpp"

// How the built-in tasks score logits. It needs no network, so an outside teacher is scored the same way.
namespace ego::adapt {

inline Json class_scores(const Tensor<float>& logits, const Batch& targets) {
  return {{"accuracy", rounded(metrics::top_k_accuracy(logits, targets.at("label").as<Index>()), 2)}};
}

/// Actions that are named "VERB NOUN", taken apart. Both are numbered as they first appear, so more actions
/// at the end renumber nothing.
struct ActionParts {
  static constexpr std::array kNames = {"verb", "noun"};

  std::array<std::vector<std::string>, 2> classes;  // of verbs, and of nouns
  std::array<std::vector<Index>, 2> of_action;
  bool present = true;  // every action has both

  explicit ActionParts(const std::vector<std::string>& actions = {}) {
    std::array<std::map<std::string, Index>, 2> numbers;
    for (const std::string& action : actions) {
      const std::size_t space = std::min(action.find(' '), action.size());
      present = present && space > 0 && space + 1 < action.size();
      const std::array words{action.substr(0, space), action.substr(std::min(space + 1, action.size()))};
      for (std::size_t part = 0; part < 2; ++part) {
        const auto [entry, added] = numbers[part].emplace(words[part], std::ssize(classes[part]));
        if (added) classes[part].push_back(words[part]);
        of_action[part].push_back(entry->second);
      }
    }
  }

  /// Actions [n] -> their verbs (part 0) or nouns (part 1).
  Tensor<Index> labels(std::size_t part, const Tensor<Index>& actions) const {
    const std::vector<Index> own = to_vector(actions);
    return generate<Index>(actions.shape(), [&](Index i) { return of_action[part][own[i]]; });
  }
};

/// EPIC-KITCHENS' official scores, for which an action is any pair of a verb and a noun, ranked by the
/// product of their probabilities. The targets "unseen" and "tail", if there are any, mark subsets.
inline Json pair_scores(const std::array<Tensor<float>, 2>& logits,
                        const std::array<Tensor<Index>, 2>& labels, const Batch& targets) {
  const Index count = labels[0].numel();
  std::vector<std::array<Index, 3>>
      ranks;  // how many pairs, verbs and nouns come before the true one, up to 5
  for (Index i = 0; i < count; ++i) {
    const std::vector<float> verbs = to_vector(select(logits[0], 0, i)),
                             nouns = to_vector(select(logits[1], 0, i));
    const Index verb = labels[0].at({i}), noun = labels[1].at({i});
    const auto above = [](const std::vector<float>& all, Index own, float offset) -> Index {
      return own < std::ssize(all) ? std::ranges::count_if(
                                         all, [&](float x) { return x + offset >= all[own]; })
                                   : 6;
    };
    Index pairs = verb < std::ssize(verbs) ? -1 : 5;  // the true one counts itself
    for (std::size_t v = 0; v < verbs.size() && pairs < 5; ++v)
      pairs += above(nouns, noun, verbs[v] - verbs[verb]);
    ranks.push_back({pairs, above(verbs, verb, 0) - 1, above(nouns, noun, 0) - 1});
  }
  const auto share = [&](std::size_t part, Index top, const auto& counts) {
    double right = 0, all = 0;
    for (Index i = 0; i < count; ++i)
      all += counts(i) ? 1 : 0, right += counts(i) && ranks[i][part] < top ? 1 : 0;
    return all > 0 ? Json(rounded(100 * right / all, 2)) : Json();
  };
  const auto every = [](Index) { return true; };
  Json json{{"pairs", {{"accuracy", share(0, 1, every)}, {"top5", share(0, 5, every)}}}};
  for (std::size_t part = 0; part < 3; ++part) {
    const char* name = std::array{"action", "verb", "noun"}[part];
    if (targets.contains("unseen"))
      json["unseen"][name] =
          share(part, 1, [marks = targets.at("unseen").as<bool>()](Index i) { return marks.at({i}); });
    if (targets.contains("tail")) {
      json["tail"][name] = share(part, 1, [part, marks = targets.at("tail").as<bool>()](Index i) {
        return (part != 2 && marks.at({i, 0})) || (part != 1 && marks.at({i, 1}));
      });
    }
  }
  return json;
}

/// `heads`: the logits of actions and, if there are any, of verbs and nouns.
inline Json action_scores(const std::vector<Tensor<float>>& heads, const Batch& targets,
                          const Schema& schema) {
  const ActionParts parts(schema.classes);
  const Tensor<Index> actions = targets.at("label").as<Index>();
  Json json;
  for (std::size_t i = 0; i < heads.size(); ++i) {
    const Tensor<Index> labels = i == 0 ? actions : parts.labels(i - 1, actions);
    Json& own = i == 0 ? json : json[ActionParts::kNames[i - 1]];
    own["accuracy"] = rounded(metrics::top_k_accuracy(heads[i], labels), 2);
    own["top5"] = rounded(metrics::top_k_accuracy(heads[i], labels, 5), 2);
  }
  if (heads.size() == 3)
    json.update(
        pair_scores({heads[1], heads[2]}, {parts.labels(0, actions), parts.labels(1, actions)}, targets));
  return json;
}

inline constexpr Index kMapRows = 18, kMapCols = 32;

/// The rows and columns of the heat map whose centres lie in a box (left, top, right, bottom, as shares of
/// the picture). There is always at least one cell.
inline std::array<Range, 2> cells_in(const float* box) {
  const auto along = [](double low, double high, Index cells) {
    const auto size = static_cast<double>(cells);
    const auto edge = [&](double share) {
      return static_cast<Index>(std::ceil(std::clamp(share, 0.0, 1.0) * size - 0.5));
    };
    const Index middle =
        std::min(static_cast<Index>(std::clamp((low + high) / 2, 0.0, 1.0) * size), cells - 1);
    return edge(low) < edge(high) ? Range{edge(low), edge(high)} : Range{middle, middle + 1};
  };
  return {along(box[1], box[3], kMapRows), along(box[0], box[2], kMapCols)};
}

/// maps [n, rows, columns] and boxes [n, heads, 4] -> [n, heads]: where in its map each box's largest value
/// is.
inline Tensor<Index> peak_cells(const Tensor<float>& maps, const Tensor<float>& boxes) {
  if (maps.rank() != 3 || boxes.rank() != 3 || maps.shape() != Shape{boxes.dim(0), kMapRows, kMapCols} ||
      boxes.dim(2) != 4)
    fail<ShapeError>("peak_cells", "maps ", maps.shape(), " and boxes ", boxes.shape(),
                     " must be [n, 18, 32] and [n, heads, 4]");
  const Tensor<float> x = raw::contiguous(maps), own = raw::contiguous(boxes);
  return generate<Index>(boxes.shape().without(2), [&](Index i) {
    const float* map = x.data() + i / boxes.dim(1) * kMapRows * kMapCols;
    const auto [rows, cols] = cells_in(own.data() + 4 * i);
    const float* best = map + rows.begin * kMapCols + cols.begin;
    for (Index row = rows.begin; row < rows.end; ++row) {
      const float* peak =
          std::max_element(map + row * kMapCols + cols.begin, map + row * kMapCols + cols.end);
      best = *peak > *best ? peak : best;
    }
    return best - map;
  });
}

/// A head scores the largest logit in its box, and average precision is taken over all heads.
inline Json speaker_scores(const Tensor<float>& maps, const Batch& targets) {
  const Tensor<Index> peaks = peak_cells(maps, targets.at("boxes").as<float>());
  const std::vector<Index> speaking = to_vector(reshape(targets.at("speaking").as<Index>(), peaks.shape()));
  std::vector<std::pair<float, bool>> heads;
  for (Index i = 0; i < peaks.numel(); ++i) {
    const Index cell = peaks.data()[i];
    if (speaking[i] >= 0)
      heads.emplace_back(maps.at({i / peaks.dim(1), cell / kMapCols, cell % kMapCols}), speaking[i] > 0);
  }
  return {{"map", rounded(metrics::average_precision(heads), 2)}};
}

inline constexpr std::array kBehaviors = {"gaze", "head", "trajectory"};

/// For each behaviour, the mean angle at each horizon. Both are [n, behaviours, horizons, 3], and a true
/// direction of zeros is left out.
inline Json angular_errors(const Tensor<float>& predicted, const Tensor<float>& truth) {
  if (truth.shape() != predicted.shape() || truth.shape() != Shape{truth.dim(0), 3, 3, 3})
    fail<ShapeError>("angular_errors", predicted.shape(), " and ", truth.shape(),
                     " must both be [n, 3, 3, 3]");
  const Tensor<float> a = raw::contiguous(predicted), b = raw::contiguous(truth);
  std::array<double, 9> sums{}, counts{};
  for (Index i = 0; i < b.numel() / 3; ++i) {
    const float* own = b.data() + 3 * i;
    if (own[0] == 0 && own[1] == 0 && own[2] == 0) continue;
    sums[i % 9] += metrics::degrees_between(a.data() + 3 * i, own);
    ++counts[i % 9];
  }
  Json json;
  for (std::size_t i = 0; i < sums.size(); ++i)
    json[kBehaviors[i / 3]].push_back(counts[i] > 0 ? Json(rounded(sums[i] / counts[i], 2)) : Json());
  return json;
}

/// "error" is the mean over the horizons of gaze and head. "hold" keeps the last directions.
inline Json behavior_scores(const Tensor<float>& logits, const Batch& targets) {
  const Tensor<float> future = targets.at("future").as<float>();
  const Json errors = angular_errors(logits, future);
  double total = 0, count = 0;
  for (const char* behavior : {"gaze", "head"}) {
    for (const Json& error : errors[behavior])
      total += error.is_null() ? 0 : error.get<double>(), count += error.is_null() ? 0 : 1;
  }
  return {{"error", rounded(total / std::max(count, 1.0), 3)},
          {"errors", errors},
          {"hold",
           angular_errors(expand(unsqueeze(targets.at("present").as<float>(), 2), future.shape()), future)}};
}

}  // namespace ego::adapt
