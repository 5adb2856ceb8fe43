#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <ego/base/index.hpp>
#include <ego/io/files.hpp>

namespace ego {

/// map_file(), which also refuses a Git LFS pointer.
Bytes map_data(const Path& file);

/// A CSV file as people save it, read a row at a time. A header's case, spaces and punctuation do not matter.
/// The separator is whichever of , ; | and tab makes a header of one of the first lines. Empty rows are
/// skipped.
class CsvFile {
 public:
  /// Spellings of one column's name, as key() gives them.
  using Names = std::vector<std::string>;
  static constexpr Index kAbsent = -1;

  /// Throws unless the header has each of `required`.
  CsvFile(const Path& file, const std::vector<Names>& required);

  /// Only its letters and digits, in lower case.
  static std::string key(std::string_view title);

  const Path& path() const { return path_; }
  const std::vector<std::string>& titles() const { return titles_; }
  /// Its position, or kAbsent.
  Index column(const Names& names) const;
  std::vector<Index> columns(const std::vector<Names>& all) const;

  /// Moves to the next row; false after the last.
  bool next();
  Index line() const { return line_; }
  /// The file and the row's line.
  std::string place() const;

  // The row's cells. Each throws an Error that names the line and the column.

  /// Empty for kAbsent.
  std::string text(Index column) const;
  /// With a decimal point or a decimal comma, but the same throughout the file.
  double number(Index column);
  std::int64_t whole_number(Index column) const;
  /// Seconds, or [HOURS:]MINUTES:SECONDS.
  double seconds(Index column);
  /// Relative to this file's folder.
  Path file(Index column) const;

 private:
  std::string_view next_record();
  double parsed(Index column, std::string digits);
  [[noreturn]] void refuse_cell(Index column, std::string_view rule) const;

  Path path_;
  Bytes bytes_;
  std::string_view rest_;
  std::vector<std::string> titles_, cells_;
  char separator_ = ',', decimal_mark_ = 0;
  Index line_ = 0, lines_read_ = 0;
};

}  // namespace ego
