#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "ego/train/progress.hpp"
#include "ego/train/table.hpp"

namespace ego {

struct Series {
  std::string name;
  std::vector<std::array<double, 2>> points{};
};

struct Chart {
  std::string x_label, y_label;
  std::vector<Series> series;
};

/// A self-contained HTML page, with no scripts. All text given to it stays text.
class Report {
 public:
  explicit Report(const std::string& title) {
    html_ = text(
        "<!doctype html>\n<html lang=en><meta charset=utf-8><meta name=viewport "
        "content='width=device-width'>\n<title>",
        escaped(title), "</title>\n<style>", kStyle, "</style>\n<h1>", escaped(title), "</h1>\n");
  }

  void heading(const std::string& words) { html_ += text("<h2>", escaped(words), "</h2>\n"); }
  void paragraph(const std::string& words) { html_ += text("<p>", escaped(words), "</p>\n"); }
  void warning(const std::string& words) { html_ += text("<p class=warning>", escaped(words), "</p>\n"); }

  void table(const Table& rows) {
    html_ += "<table>\n";
    for (const auto& row : rows) {
      html_ += "<tr>";
      for (const std::string& cell : row) html_ += text(&row == rows.data() ? "<th>" : "<td>", escaped(cell));
      html_ += '\n';
    }
    html_ += "</table>\n";
  }

  void chart(const Chart& chart) {
    const Scale x(chart, 0, kLeft, kRight), y(chart, 1, kBottom, kTop);
    html_ += "<figure><figcaption><b>" + escaped(chart.y_label) + "</b>";
    for (std::size_t i = 0; i < chart.series.size(); ++i) {
      html_ += text(" <span style='color:", colour(i), "'>&#9632;&nbsp;", escaped(chart.series[i].name),
                    "</span>");
    }
    html_ += "</figcaption><svg viewBox='0 0 440 250' role=img>\n";
    for (const double tick : y.ticks) {
      html_ += text("<path class=grid d='M", kLeft, ' ', y(tick), 'H', kRight,
                    "'/><text text-anchor=end x=", kLeft - 6, " y=", y(tick) + 4, '>', tick, "</text>\n");
    }
    for (const double tick : x.ticks)
      html_ += text("<text text-anchor=middle x=", x(tick), " y=", kBottom + 18, '>', tick, "</text>\n");
    html_ += text("<text text-anchor=middle x=", (kLeft + kRight) / 2, " y=", kBottom + 36, '>',
                  escaped(chart.x_label), "</text>\n");
    for (std::size_t i = 0; i < chart.series.size(); ++i) {
      std::string line, dots;
      for (const auto& [px, py] : chart.series[i].points) {
        line += text(line.empty() ? 'M' : 'L', decimals(x(px), 1), ' ', decimals(y(py), 1));
        dots += text('M', decimals(x(px), 1), ' ', decimals(y(py), 1), "h0");
      }
      html_ += text("<g stroke='", colour(i), "'><path class=line d='", line, "'/><path class=dots d='",
                    chart.series[i].points.size() < 12 ? dots : "", "'/></g>\n");
    }
    html_ += "</svg></figure>\n";
  }

  const std::string& html() const { return html_; }

 private:
  static constexpr double kLeft = 48, kRight = 425, kTop = 10, kBottom = 208;
  static constexpr const char* kStyle =
      "body{font:15px/1.5 system-ui,sans-serif;color:#1c2430;max-width:920px;margin:2em auto;padding:0 1em}"
      "h1,td,p{overflow-wrap:anywhere}h2{margin:1.6em 0 .4em}.warning{background:#fff4d6;padding:.6em 1em}"
      "table{border-collapse:collapse;margin:.8em 0;font-variant-numeric:tabular-nums}"
      "th,td{padding:.25em .9em;text-align:right;border-bottom:1px solid "
      "#dde2e8}tr>:first-child{text-align:left}"
      "figure{display:inline-block;width:450px;max-width:100%;margin:.8em 0;vertical-align:bottom}"
      "figcaption{font-size:13px}text{font-size:12px;fill:#556}path{fill:none;stroke-linecap:round}"
      ".grid{stroke:#dde2e8}.line{stroke-width:2}.dots{stroke-width:7}";

  /// From values to pixels along one axis, between round ticks.
  struct Scale {
    std::vector<double> ticks;
    double from, to;

    Scale(const Chart& chart, std::size_t axis, double first, double last) : from(first), to(last) {
      std::vector<double> values;
      for (const Series& series : chart.series) {
        for (const auto& point : series.points) values.push_back(point[axis]);
      }
      std::erase_if(values, [](double value) { return !is_finite(value); });
      std::sort(values.begin(), values.end());
      const double low = values.empty() ? 0 : values.front(), high = values.empty() || values.back() == low
                                                                         ? low + std::max(1.0, std::abs(low))
                                                                         : values.back();
      const double rough = (high - low) / 6, unit = std::pow(10, std::floor(std::log10(rough)));
      const double step = unit * (rough > 5 * unit ? 10 : rough > 2 * unit ? 5 : rough > unit ? 2 : 1);
      for (Index i = std::llround(std::floor(low / step + 1e-9));
           ticks.size() < 2 || ticks.back() < high - 1e-9 * step; ++i)
        ticks.push_back(static_cast<double>(i) * step);
    }
    double operator()(double value) const {
      return from + (to - from) * (value - ticks.front()) / (ticks.back() - ticks.front());
    }
  };

  static const char* colour(std::size_t i) {
    constexpr std::array kColours = {"#0072b2", "#d55e00", "#009e73", "#8d4fb3", "#a07800", "#555555"};
    return kColours[i % kColours.size()];
  }

  static std::string escaped(const std::string& words) {
    std::string safe;
    for (const char c : words)
      safe += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : std::string(1, c);
    return safe;
  }

  std::string html_;
};

}  // namespace ego
