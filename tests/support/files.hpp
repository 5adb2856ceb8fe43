#pragma once

#include <cstdlib>
#include <string>

#include "ego/io/safetensors.hpp"

#include "support/checks.hpp"

// Tools for tests that read and write files.
namespace ego::testing {

/// A new folder, which is removed with all in it.
class Folder {
 public:
  Folder() {
    std::string pattern = std::filesystem::temp_directory_path() / "ego-test-XXXXXX";
    REQUIRE(::mkdtemp(pattern.data()) != nullptr);
    path_ = pattern;
  }
  ~Folder() { remove_all(path_); }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;

  const Path& path() const { return path_; }
  Path operator/(const Path& name) const { return path_ / name; }

 private:
  Path path_;
};

inline std::string contents(const Path& path) { return std::string(map_file(path).view()); }

inline Path put(const Path& path, const std::string& bytes) {
  create_directories(path.parent_path());
  write_file(path, [&](std::ostream& out) { out << bytes; });
  return path;
}

/// Every file in a folder, by name.
inline std::map<std::string, std::string> snapshot(const Path& folder) {
  std::map<std::string, std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder))
    files[entry.path().filename()] = contents(entry);
  return files;
}

/// One group of the values that write_module_references.py stored.
inline TensorMap stored(const std::string& group) {
  return under(group + '/', load_safetensors(EGO_SOURCE_DIR "/tests/reference/modules.safetensors").tensors);
}

}  // namespace ego::testing
