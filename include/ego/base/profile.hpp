#pragma once

#include <algorithm>
#include <chrono>
#include <iomanip>
#include <ostream>
#include <string_view>
#include <utility>

#include "ego/base/index.hpp"
#include "ego/base/pool.hpp"

namespace ego {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// What an op asks of the machine: the direct algorithm's multiply-adds, and its operands' and result's
/// bytes.
struct Cost {
  Index macs = 0, bytes = 0;
  bool integer = false;  // whether the multiply-adds are on bytes
};

/// Counts the ops that this thread runs while it lives. Profiles nest.
class Profile {
 public:
  struct Row {
    std::string_view op;
    bool backward = false;
    Index calls = 0;
    Cost cost{};
    double seconds = 0;  // without the ops that it called
  };

  Profile() : outer_(std::exchange(current(), this)) {}
  ~Profile() { current() = outer_; }
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;

  const pool::Vector<Row>& rows() const { return rows_; }
  Index macs() const { return total_.cost.macs; }
  Index integer_macs() const { return integer_macs_; }
  Index bytes() const { return total_.cost.bytes; }
  double seconds() const { return total_.seconds; }

  /// A table with the slowest op first.
  friend std::ostream& operator<<(std::ostream& stream, const Profile& profile) {
    pool::Vector<Row> rows = profile.rows_;
    std::sort(rows.begin(), rows.end(), [](const Row& a, const Row& b) { return a.seconds > b.seconds; });
    rows.push_back(profile.total_);
    std::ostringstream out;
    out << "op                             calls         ms   share       MMACs          MB\n" << std::fixed;
    for (const Row& row : rows) {
      out << std::left << std::setw(28) << text(row.op, row.backward ? " backward" : "") << std::right
          << std::setw(8) << row.calls << std::setprecision(3) << std::setw(11) << 1e3 * row.seconds
          << std::setprecision(1) << std::setw(7) << 100 * row.seconds / std::max(profile.seconds(), 1e-12)
          << '%' << std::setprecision(2) << std::setw(12) << 1e-6 * static_cast<double>(row.cost.macs)
          << std::setw(12) << 1e-6 * static_cast<double>(row.cost.bytes) << '\n';
    }
    return stream << out.str();
  }

 private:
  friend class OpScope;

  static Profile*& current() {
    thread_local Profile* profile = nullptr;
    return profile;
  }

  void add(const Row& call) {
    auto own = std::find_if(rows_.begin(), rows_.end(), [&](const Row& row) {
      return row.op == call.op && row.backward == call.backward;
    });
    if (own == rows_.end()) own = rows_.insert(own, {call.op, call.backward});
    for (Row* row : {&*own, &total_}) {
      ++row->calls;
      row->cost.macs += call.cost.macs;
      row->cost.bytes += call.cost.bytes;
      row->seconds += call.seconds;
    }
    integer_macs_ += call.cost.integer ? call.cost.macs : 0;
    if (outer_ != nullptr) outer_->add(call);
  }

  Profile* outer_;
  pool::Vector<Row> rows_;
  Row total_{"total"};
  Index integer_macs_ = 0;
};

/// Every op opens one around its work. Without a Profile it costs one branch.
class OpScope {
 public:
  explicit OpScope(const char* op, Cost cost = {}, bool backward = false) : profile_(Profile::current()) {
    if (profile_ == nullptr) return;
    call_ = {op, backward, 1, cost, own_clock()};
    if (backward) Profile::current() = nullptr;  // the ops that a backward calls are part of it
  }
  ~OpScope() {
    if (profile_ == nullptr) return;
    Profile::current() = profile_;
    call_.seconds = own_clock() - call_.seconds;
    profile_->add(call_);
  }
  OpScope(const OpScope&) = delete;
  OpScope& operator=(const OpScope&) = delete;

 private:
  /// A clock that leaves out the time which inner scopes have already booked.
  double own_clock() const {
    static const Stopwatch clock;
    return clock.seconds() - profile_->seconds();
  }

  Profile* profile_;
  Profile::Row call_;
};

}  // namespace ego
