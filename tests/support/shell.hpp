#pragma once

#include <algorithm>
#include <iostream>

#include <sys/wait.h>

#include "support/files.hpp"

// Tools for tests that run the programs as users do.
namespace ego::testing {

struct Result {
  int status;
  std::string out, err;

  Json json() const {
    REQUIRE_MESSAGE(status == 0, err);
    return Json::parse(out);
  }
  void check_failed(int code, std::initializer_list<std::string_view> words) const {
    CHECK_MESSAGE(status == code, err);
    for (const std::string_view word : words) CHECK_MESSAGE(err.contains(word), err);
  }
};

/// A shell in a folder of its own, with our programs on its path.
class Shell : public Folder {
 public:
  Result operator()(const std::string& command) const {
    // NOLINTNEXTLINE(bugprone-command-processor): the commands are the tests' own
    const int status = std::system(
        text("cd ", path(), " && PATH=\"" EGO_PROGRAM_DIR ":$PATH\" && (", command, ") > .out 2> .err")
            .c_str());
    return {WEXITSTATUS(status), contents(*this / ".out"), contents(*this / ".err")};
  }
  /// Links a file or folder of the real data into the shell's folder. Without that data, it says so.
  bool link_data(const std::string& name) const {
    const char* data = std::getenv("EGO_TEST_DATA");
    if (data == nullptr)
      std::cout << "skipped: this test needs EGO_TEST_DATA, a folder that holds " << name << '\n';
    if (data != nullptr) create_symlink(absolute(Path(data)) / name, *this / name);
    return data != nullptr;
  }
  void must(const std::string& command) const {
    const Result result = (*this)(command);
    REQUIRE_MESSAGE(result.status == 0, command, ": ", result.err);
  }
};

inline constexpr const char* kBrief =
    " --set epochs=3 --set teacher.epochs=1 --set teacher.channels=8 --set teacher.width=32";

inline Index lines(const std::string& csv) { return std::ranges::count(csv, '\n'); }

}  // namespace ego::testing
