#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>
#include <utility>
#include <vector>

#include "ego/tensor/create.hpp"

// Scores over many examples. Shares are percentages.
namespace ego::metrics {

/// How often the label [n] is among the k highest of scores [n, classes]. Of equal scores the first ranks
/// higher, as in argmax. A label that is not one of the classes counts as wrong.
inline double top_k_accuracy(const Tensor<float>& scores, const Tensor<Index>& labels, Index k = 1) {
  if (scores.rank() != 2 || labels.shape() != Shape{scores.dim(0)} || labels.numel() == 0)
    fail<ShapeError>("top_k_accuracy", "scores ", scores.shape(), " and labels ", labels.shape(),
                     " must be [n, classes] and [n]");
  const Tensor<float> x = raw::contiguous(scores);
  const Index classes = x.dim(1);
  Index right = 0;
  const float* row = x.data();
  for (const Index label : to_vector(labels)) {
    Index better = label >= 0 && label < classes ? 0 : k;
    for (Index i = 0; i < classes && better < k; ++i)
      better += row[i] > row[label] || (row[i] == row[label] && i < label) ? 1 : 0;
    right += better < k ? 1 : 0;
    row += classes;
  }
  return 100 * static_cast<double>(right) / static_cast<double>(labels.numel());
}

/// Of (score, is positive) pairs: the mean over positives of the precision at their score or, if
/// `interpolated`, of the best at that score or below. Equal scores pass a threshold together. It is 0
/// without positives.
inline double average_precision(std::vector<std::pair<float, bool>> cases, bool interpolated = false) {
  std::sort(cases.rbegin(), cases.rend());
  std::vector<std::pair<double, double>> steps;  // positives gained, and the precision then
  double area = 0, found = 0, counted = 0, best = 0;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    found += cases[i].second ? 1 : 0;
    if (i + 1 < cases.size() && cases[i + 1].first == cases[i].first) continue;
    steps.emplace_back(found - std::exchange(counted, found), found / static_cast<double>(i + 1));
  }
  for (const auto& [gained, precision] : std::views::reverse(steps))
    area += gained * (best = interpolated ? std::max(best, precision) : precision);
  return found > 0 ? 100 * area / found : 0;
}

/// The great-circle angle between two 3-vectors of any length, in degrees.
inline double degrees_between(const float* a, const float* b) {
  const auto cross = [&](int i, int j) { return double{a[i]} * b[j] - double{a[j]} * b[i]; };
  const double dot = double{a[0]} * b[0] + double{a[1]} * b[1] + double{a[2]} * b[2];
  const double sine = std::hypot(cross(1, 2), cross(2, 0), cross(0, 1));
  return sine == 0 && dot == 0 ? 90 : std::atan2(sine, dot) * 180 / std::numbers::pi;
}

}  // namespace ego::metrics
