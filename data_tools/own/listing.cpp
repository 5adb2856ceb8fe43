#include <algorithm>
#include <set>

#include "files/csv_file.hpp"
#include "files/search.hpp"
#include "own/listing.hpp"

namespace ego::own {
namespace {

/// Ego's name for a split, or nothing.
std::string known_split(const std::string& word) {
  static const std::map<std::string, std::string> names{
      {"train", "train"},           {"training", "train"}, {"val", "validation"}, {"valid", "validation"},
      {"validation", "validation"}, {"dev", "validation"}, {"test", "test"},      {"testing", "test"}};
  const auto entry = names.find(lower_case(word));
  return entry != names.end() ? entry->second : "";
}

Stretch stretch_in(CsvFile& table, Index start, Index end) {
  Stretch own{table.place(), table.text(start).empty() ? 0 : table.seconds(start)};
  if (!table.text(end).empty()) own.end = table.seconds(end);
  if (own.start < 0 || own.end.value_or(own.start + 1) <= own.start)
    fail_in(table.place(), "the segment must start at 0 s or later, and end after that; it runs from ",
            own.start, " s to ", own.end.value_or(0), " s");
  return own;
}

}  // namespace

bool is_table(const Path& file) {
  return std::ranges::contains(std::array{".csv", ".tsv", ".txt"}, lower_case(file.extension()));
}

std::string Listing::name_of(const Path& file) const {
  return absolute(file)
      .lexically_normal()
      .lexically_proximate(absolute(folder).lexically_normal() / "")
      .generic_string();
}

Listing read_listing(const Path& csv, const std::vector<std::string>& label) {
  const CsvFile::Names path_names{"path", "file", "filename", "filepath"};
  CsvFile table(csv, {path_names, label});
  const std::array known{table.column(path_names),
                         table.column(label),
                         table.column({"start", "starts", "starttime", "startseconds", "from"}),
                         table.column({"end", "ends", "endtime", "endseconds", "stop", "to"}),
                         table.column({"split"}),
                         table.column({"group"})};
  const auto [path, labels, start, end, split, group] = known;
  for (const std::string& title : table.titles()) {
    const std::string key = CsvFile::key(title);
    if ((start < 0 && key.starts_with("start")) || (end < 0 && key.starts_with("end")) ||
        (end < 0 && key.starts_with("duration")))
      fail_in(csv, "its column '", title, "' would be ignored; segments need start and end, in seconds");
  }

  Listing listing{csv.parent_path().empty() ? "." : csv.parent_path()};
  std::set<std::string> ignored;
  while (table.next()) {
    Row row{stretch_in(table, start, end), table.file(path), table.text(labels),
            known_split(table.text(split)), lower_case(table.text(group))};
    if (row.file.empty()) fail_in(table.place(), "has no path");
    if (row.split.empty() && !table.text(split).empty())
      fail_in(table.place(), "its split must be train, validation or test, not '", table.text(split), "'");
    for (Index i = 0; i < std::ssize(table.titles()); ++i) {
      if (std::ranges::contains(known, i) || table.text(i).empty()) continue;
      is_table(table.file(i)) ? void(row.tables[lower_case(table.titles()[i])] = table.file(i))
                              : void(ignored.insert(table.titles()[i]));
    }
    listing.rows.push_back(row);
  }
  if (listing.rows.empty()) fail_in(csv, "has no rows below its header");
  for (const std::string& title : ignored)
    listing.notes.push_back("the column '" + title + "' is ignored where it names no CSV file");
  return listing;
}

Listing list_folder(const Path& folder) {
  std::vector<Path> files = files_under(
      folder, {".mp4",  ".m4v", ".mov", ".mkv",  ".webm", ".avi",  ".mpg", ".mpeg", ".ts",   ".mts",
               ".m2ts", ".wmv", ".flv", ".3gp",  ".ogv",  ".gif",  ".mxf", ".wav",  ".flac", ".mp3",
               ".m4a",  ".aac", ".ogg", ".opus", ".aif",  ".aiff", ".wma", ".caf",  ".amr"});
  if (files.empty()) files = files_under(folder, {".csv", ".tsv"});
  Listing listing{folder};
  for (const Path& file : files) {
    const Path relative = file.lexically_relative(folder).parent_path();
    std::vector<std::string> levels(relative.begin(), relative.end());
    const std::string split = levels.size() > 1 ? known_split(levels[0]) : "";
    if (levels.empty()) {
      listing.notes.emplace_back("a file outside the classes' folders is ignored");
    } else {
      listing.rows.push_back({{file}, file, levels[split.empty() ? 0 : 1], split, ""});
    }
  }
  if (listing.rows.empty())
    fail_in(folder,
            "holds no recordings in a folder for each class; a list of them would be given as its CSV file");
  return listing;
}

void assign_splits(Listing& listing) {
  // Files and groups that a row ties together lead to one name, which is a group's if they have one.
  std::map<std::string, std::string> leads_to;
  const auto leader = [&](std::string name) {
    while (leads_to.contains(name)) name = leads_to[name];
    return name;
  };
  const auto file_of = [&](const Row& row) { return "recording " + listing.name_of(row.file); };
  for (const Row& row : listing.rows) {
    if (row.group.empty()) continue;
    const std::string a = leader(file_of(row)), b = leader("group " + row.group);
    if (a != b) leads_to[std::max(a, b)] = std::min(a, b);
  }
  std::map<std::string, std::set<std::string>> given;
  for (const Row& row : listing.rows) {
    if (!row.split.empty()) given[leader(file_of(row))].insert(row.split);
  }
  for (const auto& [name, splits] : given) {
    if (splits.size() > 1)
      listing.notes.push_back(
          text("the list puts the ", name, " in ", join(splits, " and "), ", which flatters the scores"));
  }
  for (Row& row : listing.rows) {
    const std::string name = leader(file_of(row));
    if (row.split.empty()) row.split = given.contains(name) ? *given[name].begin() : stable_split(name);
  }
  for (const char* split : {"train", "validation", "test"}) {
    if (!std::ranges::contains(listing.rows, split, &Row::split))
      listing.notes.push_back(
          text("nothing falls in the ", split, " split; a list's column split can choose"));
  }
}

std::map<Path, std::vector<Row>> by_file(const Listing& listing) {
  std::map<Path, std::vector<Row>> files;
  for (const Row& row : listing.rows) files[row.file].push_back(row);
  return files;
}

}  // namespace ego::own
