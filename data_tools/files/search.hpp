#pragma once

#include <algorithm>
#include <cctype>
#include <set>
#include <string>
#include <vector>

#include <ego/io/files.hpp>

namespace ego {

inline std::string lower_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

/// The files under a folder whose extension, in lower case, is one of `extensions`. They come in name
/// order, without hidden ones.
inline std::vector<Path> files_under(const Path& folder, const std::set<std::string>& extensions,
                                     int depth = 8) {
  namespace fs = std::filesystem;
  if (!is_directory(folder))
    fail_in(folder,
            exists(folder) ? "is a file; give the folder that holds the data" : "there is no such folder");
  std::vector<Path> files;
  const auto options =
      fs::directory_options::follow_directory_symlink | fs::directory_options::skip_permission_denied;
  for (fs::recursive_directory_iterator entry(folder, options), end; entry != end; ++entry) {
    const Path& path = entry->path();
    const bool hidden = path.filename().string().starts_with('.');
    if (hidden || entry.depth() >= depth) entry.disable_recursion_pending();
    if (!hidden && extensions.contains(lower_case(path.extension())) && !entry->is_directory())
      files.push_back(path);
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace ego
