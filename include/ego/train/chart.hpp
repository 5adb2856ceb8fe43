#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "ego/base/floats.hpp"
#include "ego/train/drawing.hpp"

namespace ego {

/// From values to pixels along one axis, between round ticks.
class Scale {
 public:
  Scale(std::vector<double> values, double from, double to) : from_(from), to_(to) {
    std::erase_if(values, [](double value) { return !is_finite(value); });
    std::ranges::sort(values);
    double low = values.empty() ? 0 : values.front(), high = values.empty() ? 0 : values.back();
    if (high - low <= 1e-9 * std::abs(low)) low = std::min(low, 0.0), high = std::max(high, 1.0);
    const double rough = (high - low) / 6, unit = std::pow(10, std::floor(std::log10(rough)));
    const double step = unit * (rough > 5 * unit ? 10 : rough > 2 * unit ? 5 : rough > unit ? 2 : 1);
    for (Index i = std::llround(std::floor(low / step + 1e-9));
         ticks_.size() < 2 || ticks_.back() < high - 1e-9 * step; ++i)
      ticks_.push_back(static_cast<double>(i) * step);
  }

  const std::vector<double>& ticks() const { return ticks_; }
  double operator()(double value) const {
    return from_ + (to_ - from_) * (value - ticks_.front()) / (ticks_.back() - ticks_.front());
  }

 private:
  std::vector<double> ticks_;
  double from_, to_;
};

struct Series {
  std::string name;
  std::vector<Point> points{};
};

/// Lines through points. A short series also gets dots.
struct Chart {
  std::string x_label, y_label;
  std::vector<Series> series;
  std::vector<std::string> x_names{};  // if given, they stand at 0, 1, ... instead of numbers

  static Colour colour(std::size_t series) { return static_cast<Colour>(series % 6); }

  Drawing drawing() const {
    constexpr double kLeft = 48, kRight = 415, kTop = 10, kBottom = 208;
    const Scale x(values(0), kLeft, kRight), y(values(1), kBottom, kTop);
    Drawing d(440, 250);
    for (const double tick : y.ticks()) {
      d.line({{kLeft, y(tick)}, {kRight, y(tick)}}, Colour::pale, 1);
      d.label({kLeft - 6, y(tick)}, text(tick), Drawing::Anchor::end);
    }
    for (std::size_t i = 0; i < (x_names.empty() ? x.ticks().size() : x_names.size()); ++i) {
      const double at = x_names.empty() ? x.ticks()[i] : static_cast<double>(i);
      d.label({x(at), kBottom + 14}, x_names.empty() ? text(at) : x_names[i], Drawing::Anchor::middle);
    }
    d.label({(kLeft + kRight) / 2, kBottom + 32}, x_label, Drawing::Anchor::middle);
    for (std::size_t i = 0; i < series.size(); ++i) {
      std::vector<Point> line;
      for (const Point& point : series[i].points) {
        line.push_back({x(point[0]), y(point[1])});
        if (series[i].points.size() < 12) d.dot(line.back(), colour(i));
      }
      d.line(line, colour(i));
    }
    return d;
  }

 private:
  std::vector<double> values(std::size_t axis) const {
    std::vector<double> all;
    for (const Series& own : series) {
      for (const Point& point : own.points) all.push_back(point[axis]);
    }
    return all;
  }
};

}  // namespace ego
