#include <algorithm>
#include <cmath>
#include <iterator>
#include <sstream>

#include "files/search.hpp"
#include "grid/align.hpp"

namespace ego::grid {
namespace {

namespace fs = std::filesystem;

constexpr double kTicksPerSecond = 25000;
constexpr std::size_t kLargestFile = 1 << 20;

/// Separators and quotes, as a spreadsheet adds them, count as spaces.
std::vector<std::string> fields_of(std::string line) {
  std::replace_if(
      line.begin(), line.end(), [](char c) { return c == ',' || c == ';' || c == '"' || c == '|'; }, ' ');
  std::istringstream in(line);
  return {std::istream_iterator<std::string>(in), {}};
}

std::optional<double> number_in(const std::string& field) {
  std::istringstream in(field);
  in.imbue(std::locale::classic());
  double value = 0;
  return in >> value && in.eof() ? std::optional(value) : std::nullopt;
}

Word word_in(const std::vector<std::string>& fields, const std::string& place) {
  if (fields.size() != 3)
    fail_in(place, "needs a start, an end and a word, but has ", fields.size(), " fields");
  const auto seconds = [&](const std::string& field) {
    const std::optional<double> ticks = number_in(field);
    if (!ticks || *ticks < 0 || *ticks != std::floor(*ticks))
      fail_in(place, "the time '", field.substr(0, 40), "' must be a whole number of 1/25,000 s");
    return *ticks / kTicksPerSecond;
  };
  Word word{seconds(fields[0]), seconds(fields[1]), lower_case(fields[2])};
  if (word.end < word.start) fail_in(place, "'", word.text, "' ends before it starts");
  return word;
}

}  // namespace

std::vector<Word> read_align(const Path& path) {
  const Bytes bytes = map_file(path);
  if (bytes.size > kLargestFile) fail_in(path, "is larger than the limit of 1 MiB for an .align file");
  std::string_view rest = bytes.view();
  if (rest.contains('\0')) fail_in(path, "is not UTF-8 text");
  if (rest.starts_with("\xEF\xBB\xBF")) rest.remove_prefix(3);

  std::vector<Word> words;
  double previous = -1;  // the end of the last line
  for (int line = 1; !rest.empty(); ++line) {
    const std::size_t end = std::min(rest.find_first_of("\r\n"), rest.size());
    const std::vector<std::string> fields = fields_of(std::string(rest.substr(0, end)));
    rest.remove_prefix(std::min(end + (rest.substr(end, 2) == "\r\n" ? 2 : 1), rest.size()));
    const bool title = previous < 0 && !fields.empty() && !number_in(fields[0]) &&
                       (fields.size() != 3 || !number_in(fields[1]));
    if (fields.empty() || title) continue;
    const std::string place = text(path.string(), ": line ", line);
    const Word word = word_in(fields, place);
    if (word.start < previous) fail_in(place, "'", word.text, "' starts before the line above ends");
    previous = word.end;
    if (word.text != "sil" && word.text != "sp") words.push_back(word);
  }
  if (words.empty()) fail_in(path, "has no words; each line needs a start, an end and a word");
  if (previous < 0.2) fail_in(path, "ends after only ", previous, " s; its times must be in 1/25,000 s");
  return words;
}

void AlignFinder::search(const Path& folder, int depth) {
  const Path full = absolute(folder).lexically_normal();
  if (!is_directory(full) || !searched_.emplace(full, depth).second) return;
  for (const Path& file : files_under(full, {".align"}, depth))
    by_stem_[lower_case(file.stem())].insert(file);
}

std::optional<Path> AlignFinder::find(const Path& clip) {
  const Path home = absolute(clip).lexically_normal().parent_path();
  const std::set<Path>& found = by_stem_[lower_case(clip.stem())];
  search(home, 0);
  Path above = home;
  for (int level = 0; level < 3 && found.empty(); ++level, above = above.parent_path()) {
    if (!explored_.insert(above).second) continue;
    std::error_code unreadable;
    for (const fs::directory_entry& entry : fs::directory_iterator(above, unreadable)) {
      if (lower_case(entry.path().filename()).contains("align") && entry.is_directory(unreadable))
        search(entry.path(), 2);
    }
  }

  const auto closeness = [&](const Path& file) {
    const Path folder = file.parent_path();
    const auto shared = [&](const Path& name) { return std::ranges::contains(folder, name); };
    return std::pair(folder == home, std::ranges::count_if(home, shared));
  };
  std::vector<Path> ranked(found.begin(), found.end());
  std::ranges::stable_sort(ranked, [&](const Path& a, const Path& b) { return closeness(a) > closeness(b); });
  if (ranked.size() > 1 && closeness(ranked[0]) == closeness(ranked[1]) &&
      map_file(ranked[0]).view() != map_file(ranked[1]).view()) {
    fail_in(clip, "could go with ", ranked[0].string(), " or ", ranked[1].string(),
            "; put the right one beside it");
  }
  return ranked.empty() ? std::nullopt : std::optional(ranked[0]);
}

}  // namespace ego::grid
