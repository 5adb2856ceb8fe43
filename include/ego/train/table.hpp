#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace ego {

/// Rows of text, of which the first is the header. The first column names a row; the others hold numbers.
using Table = std::vector<std::vector<std::string>>;

/// In aligned columns, for a terminal.
inline std::string aligned(const Table& table) {
  std::vector<std::size_t> widths;
  for (const auto& row : table) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string lines;
  for (const auto& row : table) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string gap(widths[i] - row[i].size(), ' ');
      lines += i == 0 ? row[i] + gap : "   " + (gap + row[i]);
    }
    lines += '\n';
  }
  return lines;
}

}  // namespace ego
