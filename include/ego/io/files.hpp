#pragma once

#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ego/base/error.hpp"

namespace ego {

using Path = std::filesystem::path;

namespace detail {

[[noreturn]] inline void fail_with_errno(const Path& path, std::string_view action) {
  fail_in(path, "cannot ", action, ": ", std::generic_category().message(errno));
}

/// An open file or folder.
class Descriptor {
 public:
  explicit Descriptor(const Path& path) : number_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (number_ < 0) fail_with_errno(path, "open");
  }
  ~Descriptor() { ::close(number_); }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int number() const { return number_; }

 private:
  int number_;
};

}  // namespace detail

/// A file's contents in memory, which live as long as any copy of `data`.
struct Bytes {
  std::shared_ptr<char> data;
  std::size_t size = 0;

  std::string_view view() const { return {data.get(), size}; }
};

/// Pages are read when touched, so the file may exceed RAM. Writes to the bytes never reach it.
inline Bytes map_file(const Path& path) {
  const detail::Descriptor file(path);
  struct stat status{};
  if (::fstat(file.number(), &status) != 0) detail::fail_with_errno(path, "read");
  if (!S_ISREG(status.st_mode))
    fail_in(path, S_ISDIR(status.st_mode) ? "is a folder, not a file" : "is not a regular file");
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size == 0) return {};
  void* start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file.number(), 0);
  if (start == MAP_FAILED) detail::fail_with_errno(path, "read");
  return {{static_cast<char*>(start), [size](char* mapped) { ::munmap(mapped, size); }}, size};
}

/// A file that is written under another name, and appears whole on commit() or not at all.
class PendingFile {
 public:
  /// Calls write(stream), and waits until the disk has the result.
  template <class Write>
  PendingFile(const Path& path, const Write& write) : PendingFile(path) {
    std::ofstream out(temporary_, std::ios::binary);
    out.imbue(std::locale::classic());
    if (out) write(out);
    out.close();
    if (!out || ::fsync(detail::Descriptor(temporary_).number()) != 0) detail::fail_with_errno(path, "write");
  }
  ~PendingFile() { ::unlink(temporary_.c_str()); }
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;

  /// What a killed process has left of this file. Call it only under the folder's lock.
  static void remove_leftovers(const Path& path) {
    for (const auto& entry : std::filesystem::directory_iterator(path.parent_path())) {
      if (entry.path().filename().string().starts_with(path.filename().string() + ".partial-")) remove(entry);
    }
  }

  const Path& temporary() const { return temporary_; }
  void commit() const {
    if (::rename(temporary_.c_str(), path_.c_str()) != 0) detail::fail_with_errno(path_, "write");
  }

 private:
  explicit PendingFile(const Path& path)
      : path_(path), temporary_(text(path.string(), ".partial-", ::getpid())) {}

  Path path_, temporary_;
};

/// Replaces the file by what write(stream) gives. After a failure or a crash the old one is still there.
template <class Write>
void write_file(const Path& path, const Write& write) {
  PendingFile(path, write).commit();
}

/// Makes the folder, and keeps other Ego processes from writing to it while this lives.
class FolderLock {
 public:
  explicit FolderLock(const Path& folder) : folder_(made(folder)) {
    if (::flock(folder_.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      fail_in(folder, "another process is writing to this folder");
    }
  }

 private:
  static Path made(const Path& folder) {
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    if (error) fail_in(folder, "cannot make this folder: ", error.message());
    return folder;
  }

  detail::Descriptor folder_;
};

}  // namespace ego
