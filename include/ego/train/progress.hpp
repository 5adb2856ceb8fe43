#pragma once

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <ostream>
#include <string>

#include "ego/base/profile.hpp"

namespace ego {

/// A number with a fixed count of decimals.
inline std::string decimals(double value, int count) {
  return text(std::fixed, std::setprecision(count), value);
}

/// The same as a number, for JSON that people read.
inline double rounded(double value, int count) {
  return std::round(value * std::pow(10, count)) / std::pow(10, count);
}

/// As minutes:seconds.
inline std::string clock_time(double seconds) {
  const Index whole = std::llround(seconds);
  return text(whole / 60, ':', std::setfill('0'), std::setw(2), whole % 60);
}

/// Tells of long work: lines that stay and, on a terminal, a bar below them. By default it is silent.
class Progress {
 public:
  Progress() = default;
  Progress(std::ostream& out, bool terminal) : out_(&out), terminal_(terminal) {}
  ~Progress() { erase_bar(); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  /// Begins work of `total` units, of which `done` are behind us.
  void start(std::string title, Index total, const char* unit, Index done = 0) {
    title_ = std::move(title), unit_ = unit;
    total_ = total, done_ = first_ = done;
    clock_ = {}, drawn_at_ = -1;
  }

  void advance(Index units, const std::string& status = "") {
    done_ += units;
    if (!terminal_ || clock_.seconds() - drawn_at_ < 0.1) return;
    drawn_at_ = clock_.seconds();
    constexpr Index kWidth = 16;
    const Index filled = std::min(kWidth * done_ / std::max<Index>(total_, 1), kWidth);
    erase_bar();
    *out_ << title_ << " [" << std::string(filled, '#') << std::string(kWidth - filled, '.') << "] " << status
          << (status.empty() ? "" : ", ") << pace() << std::flush;
    bar_shown_ = true;
  }

  /// The speed so far, and the time left.
  std::string pace() const {
    const double speed = static_cast<double>(done_ - first_) / std::max(clock_.seconds(), 1e-9);
    return text(std::llround(speed), ' ', unit_, "/s, ",
                clock_time(static_cast<double>(total_ - done_) / std::max(speed, 1e-3)), " left");
  }

  void line(const std::string& message) {
    erase_bar();
    if (out_ != nullptr) *out_ << message + '\n' << std::flush;
  }

 private:
  void erase_bar() {
    if (std::exchange(bar_shown_, false)) *out_ << "\r\033[K";
  }

  std::ostream* out_ = nullptr;
  bool terminal_ = false, bar_shown_ = false;
  std::string title_;
  const char* unit_ = "";
  Index total_ = 0, done_ = 0, first_ = 0;
  Stopwatch clock_;
  double drawn_at_ = -1;
};

}  // namespace ego
