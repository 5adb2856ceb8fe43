#include <algorithm>
#include <deque>
#include <future>
#include <numeric>
#include <semaphore>

#include <ego/data/set_writer.hpp>
#include <ego/train/trainer.hpp>

#include "files/search.hpp"
#include "importing.hpp"
#include "media/record.hpp"

namespace ego {
namespace {

/// What has been imported and skipped so far. It is kept with an unfinished set.
struct Tally {
  Index jobs_done = 0;
  Counts counts, notes, recordings, examples;
  std::map<std::string, std::pair<Index, std::string>> skipped;  // by cause: how many, and the first

  void skip(const std::string& problem) {
    // A cause is the message without its place, its numbers and what it quotes.
    std::string cause = problem.substr(std::min(problem.find(": "), problem.size()));
    std::erase_if(cause, [](unsigned char c) { return std::isalpha(c) == 0 && c != '\''; });
    auto& [count, first] = skipped[cause.substr(0, std::min<std::size_t>(cause.find('\''), 40))];
    if (count++ == 0) first = problem;
  }

  void print(const Path& folder, Progress& progress) const {
    std::vector<std::string> parts;
    for (const auto& [split, count] : examples)
      parts.push_back(text(count, ' ', split, " (from ", recordings.at(split), ")"));
    for (const auto& [note, count] : notes)
      progress.line(text("Note", count > 1 ? text(", ", count, " times") : "", ": ", note));
    for (const auto& [count, first] : std::views::values(skipped))
      progress.line(text("Skipped ", count, count > 1 ? " like this: " : ": ", first));
    if (!parts.empty())
      progress.line(text("Wrote ", folder.string(),
                         ", with these examples (from so many recordings): ", join(parts), '.'));
  }

  NLOHMANN_DEFINE_TYPE_INTRUSIVE(Tally, jobs_done, counts, notes, recordings, examples, skipped)
};

/// The first few of each split in turn, so that a trial set has them all.
void keep_some(std::vector<Job>& jobs, Index limit) {
  Counts seen;
  std::vector<std::pair<Index, std::size_t>> turns;
  for (std::size_t i = 0; i < jobs.size(); ++i)
    turns.emplace_back(seen[jobs[i].split]++ / (jobs[i].split == "train" ? 4 : 1), i);
  std::ranges::sort(turns);
  std::vector<Job> kept;
  for (const auto& turn : turns | std::views::take(limit)) kept.push_back(jobs[turn.second]);
  jobs = kept;
}

std::string in_gigabytes(double bytes) {
  return bytes < 1e9 ? text(std::ceil(bytes / 1e6), " MB") : decimals(bytes / 1e9, 1) + " GB";
}

void check_space(const Import& import, Index first, const ImportOptions& options, Progress& progress) {
  std::vector<double> seconds(import.jobs.size());
  parallel_for(std::ssize(seconds) - first, 1 << 16, [&](Range some) {
    for (Index i = first + some.begin; i < first + some.end; ++i) {
      try {
        seconds[i] = import.jobs[i].seconds ? import.jobs[i].seconds() : 0;
      } catch (const Error&) {
        seconds[i] = 0;  // reading it will name the cause
      }
    }
  });
  const double total = std::reduce(seconds.begin(), seconds.end()),
               needed = total * media::bytes_per_second(import.schema.sensors);
  Path folder = absolute(options.out);
  while (!exists(folder)) folder = folder.parent_path();
  const auto free = static_cast<double>(std::filesystem::space(folder).available);
  if (total == 0) return;
  progress.line(text("Expect up to ", in_gigabytes(needed), " on disk for ", std::ssize(seconds) - first,
                     " recordings of ", clock_time(total), " (minutes:seconds) in all; ", in_gigabytes(free),
                     " are free."));
  if (free < needed / 3 && !options.dry_run)
    fail_in(options.out, "the disk is too full; free some space, or lower --size, --fps or --limit");
}

/// Runs jobs a few ahead of the one that is wanted next, one on each core.
class Readers {
 public:
  Readers(const std::vector<Job>& jobs, Index first) : jobs_(jobs), started_(first), cores_(thread_count()) {
    const Index together = std::clamp<Index>(std::ssize(jobs) - first, 1, thread_count());
    media::decoder_threads =
        together > 1 ? static_cast<int>(std::min<Index>(thread_count() / together, 16)) : 0;
  }
  ~Readers() { stopped_ = true; }

  Imported next() {
    while (started_ < std::ssize(jobs_) && std::ssize(running_) < 4 * Index{thread_count()}) {
      running_.push_back(std::async(std::launch::async, [this, &job = jobs_[started_++]] {
        cores_.acquire();
        const std::unique_ptr<decltype(cores_), void (*)(decltype(cores_)*)> release(
            &cores_, [](auto* own) { own->release(); });
        const OneThread alone;
        try {
          return stopped_ ? Imported() : job.read();
        } catch (const Error& error) {
          return Imported{.skipped = {error.what()}};
        }
      }));
    }
    std::future<Imported> first = std::move(running_.front());
    running_.pop_front();
    return first.get();
  }

 private:
  const std::vector<Job>& jobs_;
  Index started_;
  std::counting_semaphore<> cores_;
  std::atomic<bool> stopped_ = false;
  std::deque<std::future<Imported>> running_;  // last, so that it waits for its jobs first
};

}  // namespace

Sensor ImportOptions::camera(const std::string& name, std::array<Index, 2> pixels, double rate,
                             double window_seconds, bool as_jpeg) const {
  pixels = size.value_or(pixels), rate = frame_rate.value_or(rate);
  return {.name = name,
          .kind = SensorKind::video,
          .rate = rate,
          .shape = {3, pixels[1], pixels[0]},
          .window = std::max<Index>(std::llround(window_seconds * rate), 1),
          .jpeg = jpeg.value_or(as_jpeg)};
}

Sensor ImportOptions::microphones(double window_seconds, Index channels) const {
  const double rate = sample_rate.value_or(16000);
  return {"audio", SensorKind::audio, rate, {channels}, std::llround(window_seconds * rate)};
}

std::map<std::string, Path> files_by_name(const ImportOptions& options,
                                          const std::set<std::string>& extensions) {
  std::map<std::string, Path> files;
  for (const Path& folder : {options.annotations, options.source}) {
    for (const Path& file : folder.empty() ? std::vector<Path>() : files_under(folder, extensions))
      files.emplace(lower_case(file.filename()), file);
  }
  return files;
}

void run_import(Import import, const ImportOptions& options, Progress& progress) {
  constexpr Index kShardBytes = Index{32} << 20;
  if (options.limit > 0) keep_some(import.jobs, options.limit);
  const Index count = std::ssize(import.jobs);
  Tally tally;
  const auto take_note = [&](const std::vector<std::string>& skipped, const std::vector<std::string>& notes,
                             bool aloud) {
    for (const std::string& problem : skipped) {
      if (options.strict) throw Error(problem + " (without --strict, that is left out)");
      if (aloud) progress.line("skipped " + problem);
      tally.skip(problem);
    }
    for (const std::string& note : notes) ++tally.notes[note];
  };
  take_note(import.skipped, import.notes, import.skipped.size() <= 20);
  const auto give_up = [&] {
    tally.print(options.out, progress);
    fail_in(options.source, "none of its recordings could be used");
  };
  if (count == 0) give_up();
  if (options.dry_run) return check_space(import, 0, options, progress), tally.print(options.out, progress);

  Json identity{absolute(options.source).lexically_normal().string(), import.schema.to_json()};
  for (const Job& job : import.jobs) identity.push_back(job.name);
  SetWriter writer(options.out, import.schema, options.replace, kEnd);
  if (const Json earlier = writer.resume(fingerprint(identity), options.replace); !earlier.is_null()) {
    tally = reading_json(options.out, [&] { return nlohmann::json(earlier).get<Tally>(); });
    progress.line(text("Going on after ", tally.jobs_done, " of ", count, " recordings."));
  }
  check_space(import, tally.jobs_done, options, progress);

  progress.start("reading", count, "recordings", tally.jobs_done);
  Stopwatch unsaved;
  for (Readers readers(import.jobs, tally.jobs_done); tally.jobs_done < count;) {
    Imported own = readers.next();
    for (const auto& [split, recording] : own.recordings) {
      writer.add(split, recording);
      ++tally.recordings[split], tally.examples[split] += recording.examples();
    }
    take_note(own.skipped, own.notes, true);
    for (const auto& [key, value] : own.counts) tally.counts[key] += value;
    const Index done = ++tally.jobs_done;
    if (done < count && (writer.pending_bytes() >= kShardBytes || unsaved.seconds() > 30))
      writer.mark(nlohmann::json(tally)), unsaved = {};
    progress.advance(1);
    if (10 * done / count > 10 * (done - 1) / count)
      progress.line(text(done, '/', count, " recordings, ", progress.pace()));
  }
  if (tally.recordings.empty()) give_up();
  writer.finish(import.learned ? import.learned(tally.counts) : Json::object());
  tally.print(options.out, progress);
}

}  // namespace ego
