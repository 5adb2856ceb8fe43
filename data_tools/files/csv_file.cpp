#include <algorithm>
#include <charconv>
#include <cmath>
#include <ranges>

#include <ego/io/json.hpp>

#include "files/csv_file.hpp"
#include "files/search.hpp"

namespace ego {

Bytes map_data(const Path& file) {
  Bytes bytes = map_file(file);
  if (bytes.view().starts_with("version https://git-lfs"))
    fail_in(file, "is only a Git LFS pointer; run git lfs pull");
  return bytes;
}

namespace {

/// A record's cells by RFC 4180, trimmed, and without empty ones at the end. A quote counts only at a cell's
/// start.
void split_record(std::string_view record, char separator, CsvFile::Names& cells) {
  cells.assign(1, "");
  bool quoted = false;
  for (std::size_t i = 0; i < record.size(); ++i) {
    const char c = record[i];
    if (c == '"' && (quoted || cells.back().empty()) && !(quoted && record.substr(i + 1).starts_with('"'))) {
      quoted = !quoted;
    } else if (c == separator && !quoted) {
      cells.emplace_back();
    } else if (!cells.back().empty() || (c != ' ' && c != '\t')) {
      cells.back() += c, i += c == '"' && quoted ? 1 : 0;
    }
  }
  for (std::string& cell : cells) cell.erase(cell.find_last_not_of(" \t") + 1);
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
}

}  // namespace

CsvFile::CsvFile(const Path& file, const std::vector<Names>& required)
    : path_(file), bytes_(map_data(file)), rest_(bytes_.view()) {
  if (rest_.substr(0, 4096).contains('\0')) fail_in(file, "is not UTF-8 text");
  if (rest_.starts_with("\xEF\xBB\xBF")) rest_.remove_prefix(3);
  const auto lacking = [&](const Names& titles) {
    Names missing;
    for (const Names& names : required) {
      if (std::ranges::none_of(
              titles, [&](const std::string& title) { return std::ranges::contains(names, key(title)); }))
        missing.push_back(join(names, " or "));
    }
    return missing;
  };
  while (lines_read_ < 32 && !rest_.empty() && !lacking(titles_).empty()) {
    const std::string_view record = next_record().substr(0, 1 << 16);
    for (const char separator : {',', ';', '\t', '|'}) {
      split_record(record, separator, cells_);
      if (lacking(cells_).size() < lacking(titles_).size()) titles_ = cells_, separator_ = separator;
    }
  }
  if (!lacking(titles_).empty()) fail_in(file, "its header lacks the columns ", join(lacking(titles_)));
  columns(required);  // throws for one that is there twice
}

std::string CsvFile::key(std::string_view title) {
  std::string own = lower_case(std::string(title));
  std::erase_if(own, [](unsigned char c) { return c < 128 && std::isalnum(c) == 0; });
  return own;
}

Index CsvFile::column(const Names& names) const {
  Index found = kAbsent;
  for (Index i = 0; i < std::ssize(titles_); ++i) {
    if (!std::ranges::contains(names, key(titles_[i]))) continue;
    if (found != kAbsent) fail_in(place(), "the header has more than one ", join(names, " or "));
    found = i;
  }
  return found;
}

std::vector<Index> CsvFile::columns(const std::vector<Names>& all) const {
  return all | std::views::transform([&](const Names& names) { return column(names); }) |
         std::ranges::to<std::vector>();
}

/// A line, or several if a quoted cell holds line ends.
std::string_view CsvFile::next_record() {
  line_ = ++lines_read_;
  std::size_t end = 0;
  bool quoted = false;
  for (; end < rest_.size() && (quoted || (rest_[end] != '\n' && rest_[end] != '\r')); ++end) {
    if (rest_[end] == '"')
      quoted =
          !quoted && (end == 0 || rest_[end - 1] == separator_ || rest_[end - 1] == '"') && !titles_.empty();
    lines_read_ += rest_[end] == '\n' ? 1 : 0;
  }
  if (quoted) fail_in(place(), "a quote is never closed");
  if (end > 1 << 20) fail_in(place(), "is longer than the limit of 1 MiB for a row");
  const std::string_view record = rest_.substr(0, end);
  rest_.remove_prefix(std::min(end + (rest_.substr(end, 2) == "\r\n" ? 2 : 1), rest_.size()));
  return record;
}

bool CsvFile::next() {
  for (cells_.clear(); cells_.empty() && !rest_.empty();) split_record(next_record(), separator_, cells_);
  if (cells_.empty()) return false;
  if (cells_.size() > titles_.size())
    fail_in(place(), "has ", cells_.size(), " fields, but the header has ", titles_.size());
  cells_.resize(titles_.size());
  return true;
}

std::string CsvFile::place() const { return ego::text(path_.string(), ": line ", line_); }

void CsvFile::refuse_cell(Index column, std::string_view rule) const {
  fail_in(place(), titles_[column], " must be ", rule, ", not '", cells_[column].substr(0, 40), "'");
}

std::string CsvFile::text(Index column) const {
  if (column == kAbsent) return "";
  try {
    Json(cells_[column]).dump();
  } catch (const Json::type_error&) {
    fail_in(place(), titles_[column], " is not UTF-8 text; save the file as CSV UTF-8");
  }
  return cells_[column];
}

double CsvFile::parsed(Index column, std::string digits) {
  if (const std::size_t mark = digits.find_first_of(".,"); mark != digits.npos) {
    const bool may_be_thousands =
        separator_ == ',' && digits[mark] == ',' && digits.size() - mark == 4 && decimal_mark_ != ',';
    if (may_be_thousands || (decimal_mark_ != 0 && decimal_mark_ != digits[mark]))
      refuse_cell(column, "a number with the file's one decimal mark, and no thousands separator");
    decimal_mark_ = std::exchange(digits[mark], '.');
  }
  double value = 0;
  const auto [end, error] = std::from_chars(digits.data() + (digits.starts_with('+') ? 1 : 0),
                                            digits.data() + digits.size(), value);
  if (error != std::errc() || end != digits.data() + digits.size() || !std::isfinite(value))
    refuse_cell(column, "a number");
  return value;
}

double CsvFile::number(Index column) { return parsed(column, cells_[column]); }

std::int64_t CsvFile::whole_number(Index column) const {
  const std::string& cell = cells_[column];
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
  const std::string_view rest(end, cell.data() + cell.size());
  const bool whole = rest.empty() || ((rest[0] == '.' || rest[0] == ',') && rest.size() != 4 &&
                                      rest.find_first_not_of('0', 1) == rest.npos);
  if (error != std::errc() || !whole) refuse_cell(column, "a whole number");
  return value;
}

double CsvFile::seconds(Index column) {
  const std::string& cell = cells_[column];
  if (!cell.contains(':')) return number(column);
  if (std::ranges::count(cell, ':') > 2 || cell.contains('-'))
    refuse_cell(column, "seconds, or [HOURS:]MINUTES:SECONDS");
  double total = 0;
  for (const auto part : std::views::split(cell, ':'))
    total = 60 * total + parsed(column, {part.begin(), part.end()});
  return total;
}

Path CsvFile::file(Index column) const {
  std::string name = text(column);
  std::ranges::replace(name, '\\', '/');
  return name.empty() ? Path() : (path_.parent_path() / name).lexically_normal();
}

}  // namespace ego
