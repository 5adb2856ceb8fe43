#include <algorithm>
#include <charconv>
#include <cmath>

#include <csv.h>

#include "files/columns.hpp"
#include "files/search.hpp"

namespace ego {
namespace {

using Cells = std::vector<std::string>;

/// libcsv's parser, a line at a time.
class CellReader {
 public:
  CellReader() { csv_init(&parser_, 0); }
  ~CellReader() { csv_free(&parser_); }
  CellReader(const CellReader&) = delete;
  CellReader& operator=(const CellReader&) = delete;

  Cells& operator()(std::string_view line, char separator) {
    const auto on_field = [](void* bytes, std::size_t size, void* cells) {
      static_cast<Cells*>(cells)->emplace_back(static_cast<const char*>(bytes), size);
    };
    cells_.clear();
    csv_set_delim(&parser_, static_cast<unsigned char>(separator));
    csv_parse(&parser_, line.data(), line.size(), on_field, nullptr, &cells_);
    csv_fini(&parser_, on_field, nullptr, &cells_);
    return cells_;
  }

 private:
  csv_parser parser_{};
  Cells cells_;
};

struct Header {
  char separator = ',';
  Cells titles;
  std::vector<std::size_t> positions;  // of the wanted columns that it has
  Cells missing, repeated;

  Header() = default;
  Header(Cells cells, char between, const std::vector<Cells>& names) : separator(between), titles(cells) {
    for (std::string& cell : cells) {
      cell = lower_case(cell);
      std::erase_if(cell, [](char c) { return c == ' ' || c == '_'; });
    }
    for (const Cells& spellings : names) {
      const auto find = [&](auto from) {
        return std::find_first_of(from, cells.end(), spellings.begin(), spellings.end());
      };
      const auto found = find(cells.begin());
      if (found == cells.end()) {
        missing.push_back(join(spellings, " or "));
        continue;
      }
      positions.push_back(found - cells.begin());
      if (find(found + 1) != cells.end()) repeated.push_back(*found);
    }
  }
};

std::string_view next_line(std::string_view& rest) {
  const std::size_t end =
      std::ranges::find_if(rest, [](char c) { return c == '\n' || c == '\r'; }) - rest.begin();
  const std::string_view line = rest.substr(0, end);
  rest.remove_prefix(std::min(end + (rest.substr(end, 2) == "\r\n" ? 2 : 1), rest.size()));
  return line;
}

}  // namespace

Columns read_columns(const Path& file, const std::vector<Cells>& names) {
  const Bytes bytes = map_file(file);
  std::string_view rest = bytes.view();
  if (rest.substr(0, 4096).contains('\0')) fail_in(file, "is not UTF-8 text");
  if (rest.starts_with("version https://git-lfs"))
    fail_in(file, "is only a Git LFS pointer; run git lfs pull");
  if (rest.starts_with("\xEF\xBB\xBF")) rest.remove_prefix(3);

  CellReader cells_of;
  Header header({}, ',', names);
  Index line = 0;
  for (; line < 32 && !rest.empty() && !header.missing.empty(); ++line) {
    const std::string_view words = next_line(rest).substr(0, 1 << 16);
    for (const char separator : {',', ';', '\t', '|'}) {
      const Header candidate(cells_of(words, separator), separator, names);
      if (candidate.positions.size() > header.positions.size()) header = candidate;
    }
  }
  if (!header.missing.empty()) fail_in(file, "its header lacks the columns ", join(header.missing));
  if (!header.repeated.empty())
    fail_in(file, "line ", line, ": the header has more than one ", join(header.repeated));
  while (header.titles.back().empty()) header.titles.pop_back();

  Columns columns{names.size(), {}, {}};
  for (++line; !rest.empty(); ++line) {
    Cells& cells = cells_of(next_line(rest), header.separator);
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    if (cells.empty()) continue;
    if (cells.size() > header.titles.size())
      fail_in(file, "line ", line, ": has ", cells.size(), " fields, but the header has ",
              header.titles.size());
    cells.resize(header.titles.size());
    for (const std::size_t position : header.positions) {
      std::string& cell = cells[position];
      if (header.separator != ',') std::ranges::replace(cell, ',', '.');
      double value = 0;
      const auto [end, error] =
          std::from_chars(cell.data() + (cell.starts_with('+') ? 1 : 0), cell.data() + cell.size(), value);
      if (error != std::errc() || end != cell.data() + cell.size() || !std::isfinite(value))
        fail_in(file, "line ", line, ": ", header.titles[position], " must be a number, not '",
                cell.substr(0, 40), "'");
      columns.values.push_back(value);
    }
    columns.lines.push_back(line);
  }
  return columns;
}

}  // namespace ego
