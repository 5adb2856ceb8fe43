#pragma once

#include <deque>
#include <format>
#include <ostream>

#include <ego/front/transcriber.hpp>
#include <ego/io/csv.hpp>
#include <ego/ttm/states.hpp>

namespace ego::live {

/// Writes runs of one state as CSV, each with the words whose middle falls in it. A state must last a fifth
/// of a second to start a run. A run is written once its words can no longer come.
class SegmentLog {
 public:
  explicit SegmentLog(std::ostream& out) : out_(out) {
    write_csv_row(out, {"start", "end", "state", "transcript"});
  }

  void add_frame(double start, double end, Index state) {
    if (runs_.empty()) runs_.push_back({start, end, state});
    if (state != rising_.state) rising_ = {start, end, state};
    runs_.back().end = end;
    if (state != runs_.back().state && end - rising_.start > 0.2 - 1e-6)
      runs_.back().end = rising_.start, runs_.push_back({rising_.start, end, state});
    while (runs_.front().end < end - 10) write_first();
  }

  void add_words(std::span<const front::Spoken> words) {
    for (const front::Spoken& word : runs_.empty() ? words.first(0) : words) {
      const auto run = std::ranges::upper_bound(runs_, (word.start + word.end) / 2, {}, &Run::end);
      std::min(run, runs_.end() - 1)->words += word.text;
    }
  }

  void finish() {
    while (!runs_.empty()) write_first();
  }

 private:
  struct Run {
    double start = 0, end = 0;
    Index state = -1;
    std::string words{};
  };

  void write_first() {
    const Run& run = runs_.front();
    write_csv_row(out_,
                  {std::format("{:.3f}", run.start), std::format("{:.3f}", run.end),
                   ttm::state_names()[run.state], run.words.substr(run.words.starts_with(' ') ? 1 : 0)});
    out_.flush(), runs_.pop_front();
  }

  std::ostream& out_;
  std::deque<Run> runs_;
  Run rising_;
};

}  // namespace ego::live
