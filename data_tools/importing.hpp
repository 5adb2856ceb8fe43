#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include <ego/data/set_writer.hpp>
#include <ego/train/progress.hpp>

// What the importers share.
namespace ego {

struct ImportOptions {
  Path source, out;
  bool skip_bad = false, replace = false;
  bool paper_protocol = false;  // for talking-to-me

  /// Stops the import at a file that cannot be read, or with `skip_bad` only names it.
  void refuse(const std::string& problem, Progress& progress) const {
    if (!skip_bad) throw Error(problem + "\nNothing was written. Pass --skip-bad to leave such files out.");
    progress.line("skipped " + problem);
  }
};

/// For predict: other files for some of a recording's sensors, by name.
using Inputs = std::map<std::string, Path>;

struct Imported {
  std::string split{};  // if empty, it is left out
  Recording recording{};
  std::string remark{};
};

/// Writes the set from read(0) to read(count - 1), in that order. Several are read at once.
/// learned() joins the schema's source at the end.
inline void import_each(const ImportOptions& options, const Schema& schema, Index count,
                        const std::function<Imported(Index)>& read, Progress& progress,
                        const std::function<Json()>& learned = {}) {
  SetWriter writer(options.out, schema, options.replace);
  progress.start("reading", count, "files");
  Index written = 0;
  for (Index first = 0, together = 4 * Index{thread_count()}; first < count; first += together) {
    const Index size = std::min(together, count - first);
    std::vector<Imported> results(size);
    std::vector<std::string> problems(size);
    std::atomic<Index> next = 0;
    parallel_parts(thread_count(), [&](Index) {
      for (Index i = 0; (i = next++) < size;) {
        try {
          results[i] = read(first + i);
        } catch (const Error& error) {
          problems[i] = error.what();
        }
      }
    });
    for (Index i = 0; i < size; ++i) {
      if (!problems[i].empty()) options.refuse(problems[i], progress);
      if (!results[i].remark.empty()) progress.line(results[i].remark);
      if (!results[i].split.empty()) writer.add(results[i].split, results[i].recording), ++written;
    }
    progress.advance(size);
    if (10 * (first + size) / count > 10 * first / count)
      progress.line(text(first + size, '/', count, " files, ", progress.pace()));
  }
  if (written == 0) fail_in(options.source, "none of its ", count, " files could be used");
  writer.finish(learned ? learned() : Json::object());
}

}  // namespace ego
