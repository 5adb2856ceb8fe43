#pragma once

#include <ostream>
#include <string>
#include <string_view>
#include <vector>

namespace ego {

/// One row by RFC 4180. Text that a spreadsheet would run as a formula gets an apostrophe before it.
inline void write_csv_row(std::ostream& out, const std::vector<std::string>& cells) {
  for (const std::string& cell : cells) {
    if (&cell != cells.data()) out << ',';
    const bool number = cell.find_first_not_of("0123456789.", cell.starts_with('-') ? 1 : 0) == cell.npos;
    const bool formula = !number && std::string_view("=+-@\t\r").contains(cell[0]);
    const bool quoted = cell.find_first_of(",;\"\t\r\n") != cell.npos;
    out << (quoted ? "\"" : "") << (formula ? "'" : "");
    for (const char c : cell) out << c << (c == '"' ? "\"" : "");
    out << (quoted ? "\"" : "");
  }
  out << '\n';
}

inline void write_csv(std::ostream& out, const std::vector<std::vector<std::string>>& rows) {
  for (const auto& row : rows) write_csv_row(out, row);
}

}  // namespace ego
