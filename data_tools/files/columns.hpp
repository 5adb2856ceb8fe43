#pragma once

#include <string>
#include <vector>

#include <ego/base/index.hpp>
#include <ego/io/files.hpp>

namespace ego {

/// Some numeric columns of a CSV file.
struct Columns {
  std::size_t count = 0;
  std::vector<double> values;  // row by row
  std::vector<Index> lines;    // where each row is in the file, from 1

  const double* row(std::size_t i) const { return &values[i * count]; }
};

/// Each entry of `names` lists one column's spellings, in lower case; the header's case, spaces and
/// underscores do not matter. The separator is whichever of , ; | and tab makes a header of one of the first
/// lines. Empty rows are skipped, and a decimal comma is read unless commas separate the fields.
Columns read_columns(const Path& file, const std::vector<std::vector<std::string>>& names);

}  // namespace ego
