#pragma once

#include <string_view>
#include <vector>

#include <ego/io/json.hpp>

namespace ego::ego4d {

/// The objects in videos[].clips[], as text. A whole file as JSON values would take many gigabytes.
inline std::vector<std::string_view> clips_in(std::string_view json, const Path& file) {
  constexpr int kDepth = 5;  // { videos [ { clips [ {
  std::vector<std::string_view> found;
  int depth = 0;
  for (std::size_t i = 0, start = 0; i < json.size(); ++i) {
    if (json[i] == '"') {
      for (++i; i < json.size() && json[i] != '"';) i += json[i] == '\\' ? 2 : 1;
    } else if (json[i] == '{' || json[i] == '[') {
      if (++depth == kDepth) start = i;
    } else if ((json[i] == '}' || json[i] == ']') && depth-- == kDepth && json[i] == '}') {
      found.push_back(json.substr(start, i + 1 - start));
    }
  }
  if (depth != 0 || found.empty())
    fail_in(file, depth != 0 ? "is cut off, or is not JSON" : "has no videos with clips");
  return found;
}

/// Only its plain values, such as its id.
inline Json heading_of(std::string_view clip, const Path& file) {
  check_json_limits(clip, file);
  return reading_json(file, [&] {
    return Json::parse(clip, [](int depth, Json::parse_event_t, Json&) { return depth <= 1; });
  });
}

}  // namespace ego::ego4d
