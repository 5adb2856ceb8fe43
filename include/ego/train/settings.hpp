#pragma once

#include <algorithm>
#include <cctype>
#include <cmath>
#include <iomanip>
#include <iterator>
#include <string>
#include <variant>
#include <vector>

#include "ego/base/index.hpp"
#include "ego/io/json.hpp"

namespace ego {

/// Names for a program's options, bound to the variables that hold them. One declaration serves config
/// files, --set, --help and a run's config.json. Dots in a key are levels in JSON.
class Settings {
 public:
  /// `value` holds the default, and must outlive this.
  template <class Number>
  void add(std::string key, Number& value, double low, double high, std::string help) {
    entries_.push_back({std::move(key), &value, low, high, std::move(help)});
  }
  void add(std::string key, bool& value, std::string help) {
    add(std::move(key), value, 0, 1, std::move(help));
  }

  void add(std::string key, std::string& value, std::string help) {
    add(std::move(key), value, 0, 0, std::move(help));
  }

  /// Adds those of another's keys that start with one of `prefixes`.
  void adopt(const Settings& other, std::initializer_list<std::string_view> prefixes) {
    for (const Entry& entry : other.entries_) {
      if (std::ranges::any_of(prefixes,
                              [&](std::string_view prefix) { return entry.key.starts_with(prefix); }))
        entries_.push_back(entry);
    }
  }

  /// Takes an object with nested or dotted keys. Throws an Error in `place` for an unknown key or a bad
  /// value.
  void read(const Json& json, const std::string& place, const std::string& prefix = "") const {
    if (!json.is_object()) fail_in(place, "settings must be a JSON object, such as {\"epochs\": 10}");
    for (auto item = json.begin(); item != json.end(); ++item) {
      const std::string key = prefix + item.key();
      item->is_object() && !item->empty() ? read(*item, place, key + '.')
                                          : find(key, place).assign(*item, place);
    }
  }

  /// Takes KEY=VALUE.
  void set(const std::string& assignment, const std::string& place) const {
    const std::size_t equals = assignment.find('=');
    if (equals == assignment.npos) fail_in(place, "'", assignment, "' must be KEY=VALUE");
    const Entry& entry = find(assignment.substr(0, equals), place);
    const std::string value = assignment.substr(equals + 1);
    if (entry.json().is_string()) return entry.assign(value, place);
    std::istringstream in(value);
    in.imbue(std::locale::classic());
    double number = 0;
    const Json parsed = in >> number && (in >> std::ws).eof() ? Json(number)
                        : value == "true" || value == "false" ? Json(value == "true")
                                                              : Json(value);
    entry.assign(parsed, place);
  }

  /// All values, under dotted keys.
  Json to_json() const {
    Json json = Json::object();
    for (const Entry& entry : entries_) json[entry.key] = entry.json();
    return json;
  }

  /// A line for each key, with its value and meaning.
  std::string help() const {
    std::string lines;
    for (const Entry& entry : entries_)
      lines +=
          text("  ", std::left, std::setw(30), text(entry.key, '=', entry.json(), ' '), entry.help, '\n');
    return lines;
  }

 private:
  struct Entry {
    std::string key;
    std::variant<Index*, double*, bool*, std::string*> value;
    double low, high;
    std::string help;

    Json json() const {
      return std::visit([](auto* own) { return Json(*own); }, value);
    }

    void assign(const Json& given, const std::string& place) const {
      const std::string shown = given.dump(-1, ' ', false, Json::error_handler_t::replace).substr(0, 80);
      if (bool* const* flag = std::get_if<bool*>(&value)) {
        if (!given.is_boolean()) fail_in(place, key, " must be true or false, not ", shown);
        **flag = given.get<bool>();
        return;
      }
      if (std::string* const* words = std::get_if<std::string*>(&value)) {
        if (!given.is_string()) fail_in(place, key, " must be text, not ", shown);
        **words = given.get<std::string>();
        return;
      }
      const bool whole = std::holds_alternative<Index*>(value);
      const double number = given.is_number() ? given.get<double>() : 0;
      if (!given.is_number() || number < low || number > high || (whole && number != std::floor(number))) {
        fail_in(place, key, " must be a ", whole ? "whole " : "", "number from ", std::setprecision(12), low,
                " to ", high, ", not ", shown);
      }
      if (whole) *std::get<Index*>(value) = static_cast<Index>(number);
      if (!whole) *std::get<double*>(value) = number;
    }
  };

  const Entry& find(const std::string& key, const std::string& place) const {
    std::vector<std::string_view> keys;
    for (const Entry& entry : entries_) {
      if (std::ranges::equal(entry.key, key, [](unsigned char a, unsigned char b) {
            return std::tolower(a) == std::tolower(b);
          }))
        return entry;
      keys.push_back(entry.key);
    }
    fail_in(place, "unknown setting '", key, "'; the settings are ", join(keys));
  }

  std::vector<Entry> entries_;
};

/// The items of a setting such as "video, audio".
inline std::vector<std::string> list_items(std::string list) {
  std::ranges::replace(list, ',', ' ');
  std::istringstream in(list);
  return {std::istream_iterator<std::string>(in), {}};
}

}  // namespace ego
