#pragma once

#include <string>
#include <utility>
#include <vector>

#include "ego/train/chart.hpp"
#include "ego/train/table.hpp"

namespace ego {

/// A self-contained HTML page, with no scripts. All text given to it stays text.
class Report {
 public:
  using Legend = std::vector<std::pair<std::string, Colour>>;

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
    html_ += "<div><table>\n";
    for (const auto& row : rows) {
      html_ += "<tr>";
      for (const std::string& cell : row) html_ += text(&row == rows.data() ? "<th>" : "<td>", escaped(cell));
      html_ += '\n';
    }
    html_ += "</table></div>\n";
  }

  void figure(const std::string& caption, const Drawing& drawing, const Legend& legend = {}) {
    html_ += text("<figure style='width:", drawing.width(), "px'><figcaption><b>", escaped(caption), "</b>");
    for (const auto& [name, colour] : legend)
      html_ += text(" <span><b style='color:", css(colour), "'>&#9632;</b>&nbsp;", escaped(name), "</span>");
    html_ += "</figcaption>" + drawing.svg() + "</figure>\n";
  }

  void chart(const Chart& chart) {
    Legend legend;
    for (const Series& series : chart.series) legend.emplace_back(series.name, Chart::colour(legend.size()));
    figure(chart.y_label, chart.drawing(), legend);
  }

  const std::string& html() const { return html_; }

 private:
  static constexpr const char* kStyle =
      "body{font:15px/1.5 system-ui,sans-serif;color:#1c2430;max-width:920px;margin:2em auto;padding:0 1em}"
      "h1,p,figcaption{overflow-wrap:anywhere}h2{margin:1.6em 0 "
      ".4em}.warning{background:#fff4d6;padding:.6em 1em}"
      "div{overflow-x:auto}table{border-collapse:collapse;margin:.8em 0;font-variant-numeric:tabular-nums}"
      "th,td{padding:.25em .7em;text-align:right;border-bottom:1px solid #dde2e8}"
      "td{white-space:nowrap}tr>:first-child{text-align:left}"
      "figure{display:inline-block;max-width:100%;margin:.8em 10px .8em 0;vertical-align:bottom}"
      "figcaption{font-size:13px}figcaption span{white-space:nowrap}text{font-size:12px;fill:#556}";

  std::string html_;
};

}  // namespace ego
