#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <ego/io/files.hpp>

// The GRID corpus's word times.
namespace ego::grid {

struct Word {
  double start, end;  // seconds
  std::string text;   // lower case
};

/// An .align file's words, without its pauses. Each line holds a start and an end in 1/25,000 s, and a word.
std::vector<Word> read_align(const Path& path);

/// Finds a clip's .align file by its name: beside it, in the folders given to search(), or in a folder
/// with "align" in its name up to two levels above it.
class AlignFinder {
 public:
  void search(const Path& folder, int depth = 8);

  /// Of several, the one that shares most folder names with the clip, such as the speaker's.
  std::optional<Path> find(const Path& clip);

 private:
  std::set<std::pair<Path, int>> searched_;
  std::set<Path> explored_;
  std::map<std::string, std::set<Path>> by_stem_;
};

}  // namespace ego::grid
