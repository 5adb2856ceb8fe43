#pragma once

#include <array>
#include <cmath>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "ego/base/index.hpp"
#include "ego/io/files.hpp"

namespace ego {

/// Keeps keys in the order of writing, which is the order for reading.
using Json = nlohmann::ordered_json;

/// Runs read(), and reports bad JSON, a missing key or a wrong type as an Error in `place`.
template <class Read>
auto reading_json(const std::string& place, const Read& read) {
  try {
    return read();
  } catch (const nlohmann::json::exception& error) {
    const std::string_view message = error.what();
    fail_in(place, message.substr(message.find("] ") + 2, 300));  // without the library's own code
  }
}

/// Throws before the library would spend long on it: it copies and prints values recursively, and an ordered
/// object takes time in the square of its keys.
inline void check_json_limits(std::string_view json, const std::string& place,
                              std::size_t most_keys = 20'000) {
  if (json.size() > 100'000'000) fail_in(place, "is larger than the limit of 100 MB for JSON");
  std::array<std::size_t, 33> keys{};  // at each depth
  std::size_t depth = 0;
  bool quoted = false, escaped = false;
  for (const char c : json) {
    if (!quoted && (c == '[' || c == '{')) {
      if (++depth == keys.size()) fail_in(place, "nests more than ", keys.size() - 1, " levels deep");
      keys[depth] = 0;
    }
    if (!quoted && (c == ']' || c == '}') && depth > 0) --depth;
    if (!quoted && c == ':' && ++keys[depth] > most_keys)
      fail_in(place, "has an object of more than ", most_keys, " keys");
    quoted ^= c == '"' && !escaped;
    escaped = c == '\\' && !escaped;
  }
}

inline Json parse_json(std::string_view json, const std::string& place) {
  check_json_limits(json, place);
  return reading_json(place, [&] { return Json::parse(json); });
}

/// The library would cut off a fraction, and overflow on a large value.
inline Index whole_number(const Json& json, const std::string& place) {
  const double value = json.is_number() ? json.get<double>() : 0.5;
  if (!(std::abs(value) < 1e15) || value != std::trunc(value))
    fail_in(place, json.dump(-1, ' ', false, Json::error_handler_t::replace).substr(0, 40),
            " must be a whole number");
  return static_cast<Index>(value);
}

inline Json read_json(const Path& path) { return parse_json(map_file(path).view(), path); }

/// Indented. Bytes that are not UTF-8, as file names may hold, become replacement characters.
inline std::string to_text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

/// Throws unless `json` says that it is this kind of Ego file, in a version that this build reads.
inline void check_format(const Path& path, const Json& json, const std::string& format, int newest) {
  if (!json.contains("format") || json["format"] != format)
    fail_in(path, "has no \"format\": \"", format, "\", so it is not one of ours");
  const Index version = whole_number(json.value("version", Json()), path.string() + ": version");
  if (version < 1 || version > newest)
    fail_in(path, "has format version ", version, ", but this Ego reads 1 to ", newest);
}

}  // namespace ego
