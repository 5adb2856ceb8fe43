#pragma once

#include <string>
#include <vector>

#include <ego/data/schema.hpp>

#include "files/csv_file.hpp"

namespace ego::own {

/// A sensor's CSV file: a column of times from its recording's start, and a column for each channel.
class SeriesFile {
 public:
  explicit SeriesFile(const Path& file);

  struct Survey {
    double rate, seconds;  // the usual count of rows a second; the last time
    /// The other columns that hold numbers, as CsvFile::key() spells them. They are sorted, so that a file's
    /// order means nothing.
    std::vector<std::string> channels;
  };
  /// Each of these two reads the file to its end, so only one may be called.
  Survey survey();
  /// [samples, channels], each the latest row at its middle. `seconds` is the length of the recording that it
  /// goes with, or 0 if there is none.
  AnyTensor samples(const std::vector<std::string>& channels, double rate, double seconds,
                    const Path& scratch);

  /// Moves to the next row, and gives its time in seconds.
  std::optional<double> next();
  CsvFile& table() { return table_; }

 private:
  CsvFile table_;
  Index time_;
  double unit_, last_ = -1e300;
};

}  // namespace ego::own
