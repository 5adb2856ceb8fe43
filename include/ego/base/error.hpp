#pragma once

#include <initializer_list>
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

namespace detail {

/// Refers to anything that can be streamed, so that the code which builds a message is compiled only once.
struct Printable {
  using Manipulator = std::ios_base&(std::ios_base&);

  template <class T>
  Printable(const T& x)
      : value(static_cast<const void*>(&x)),
        print([](std::ostream& out, const void* own) { out << *static_cast<const T*>(own); }) {}
  Printable(const char* x)
      : value(x), print([](std::ostream& out, const void* own) { out << static_cast<const char*>(own); }) {}
  Printable(Manipulator& x) : manipulator(x) {}

  const void* value = nullptr;
  void (*print)(std::ostream&, const void*) = nullptr;
  Manipulator* manipulator = nullptr;
};

[[gnu::noinline]] inline std::string printed(std::initializer_list<Printable> parts) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  for (const Printable& part : parts)
    part.print != nullptr ? part.print(out, part.value) : void(out << part.manipulator);
  return out.str();
}

template <class E>
[[noreturn, gnu::cold, gnu::noinline]] void raise(std::initializer_list<Printable> parts) {
  throw E(printed(parts));
}

}  // namespace detail

/// Joins whatever can be streamed. Numbers ignore the program's locale.
template <class... Parts>
std::string text(const Parts&... parts) {
  return detail::printed({parts...});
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
  detail::raise<E>({"ego::", op, ": ", parts...});
}

/// Throws "PLACE: PARTS", for bad input from a file or an option.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail_in(const std::string& place, const Parts&... parts) {
  detail::raise<Error>({place, ": ", parts...});
}

}  // namespace ego
