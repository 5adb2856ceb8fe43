#pragma once

#include <locale>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

namespace ego {

/// All that Ego throws. The message names the op or the file, then the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Shapes or axes that do not fit an op.
class ShapeError : public Error {
 public:
  using Error::Error;
};

/// Joins whatever can be streamed. Numbers ignore the program's locale.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  (out << ... << parts);
  return out.str();
}

/// The items with `separator` between them.
template <class Items>
std::string join(const Items& items, std::string_view separator = ", ") {
  std::string joined;
  std::string_view before;
  for (const auto& item : items) {
    joined += text(before, item);
    before = separator;
  }
  return joined;
}

/// Throws "ego::OP: PARTS". The text is built only here, so a check that passes costs one branch.
template <class E = Error, class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(std::string_view op, const Parts&... parts) {
  throw E(text("ego::", op, ": ", parts...));
}

/// Throws "PLACE: PARTS", for bad input from a file or an option.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail_in(const std::string& place, const Parts&... parts) {
  throw Error(text(place, ": ", parts...));
}

}  // namespace ego
