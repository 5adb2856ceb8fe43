#pragma once

#include <map>
#include <string>
#include <vector>

#include "segments.hpp"

// A user's own list of labelled files, or of stretches of them.
namespace ego::own {

struct Row {
  Stretch stretch;  // without its label
  Path file;
  std::string label, split, group;
  std::map<std::string, Path> tables{};  // CSV files that go with it, by their column's title
};

struct Listing {
  Path folder;  // that its paths start from
  std::vector<Row> rows{};
  std::vector<std::string> notes{};

  /// A file's name in the set.
  std::string name_of(const Path& file) const;
};

/// `label`: the spellings of the label's column. A row may leave its label empty.
Listing read_listing(const Path& csv, const std::vector<std::string>& label);
/// A folder for each class, perhaps inside folders for the splits.
Listing list_folder(const Path& folder);

/// Gives each row without a split a stable one. Rows that share a file or a group get the same.
void assign_splits(Listing& listing);

/// The rows of each file.
std::map<Path, std::vector<Row>> by_file(const Listing& listing);

/// Whether it is a table rather than a recording, by its extension.
bool is_table(const Path& file);

}  // namespace ego::own
