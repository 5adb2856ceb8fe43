#include <algorithm>
#include <cmath>
#include <set>

#include <ego/train/progress.hpp>

#include "files/spool.hpp"
#include "own/series.hpp"

namespace ego::own {
namespace {

constexpr std::array<std::pair<const char*, double>, 7> kUnits{
    {{"", 1}, {"s", 1}, {"sec", 1}, {"seconds", 1}, {"ms", 1e-3}, {"us", 1e-6}, {"ns", 1e-9}}};
constexpr const char* kWhichTimes =
    "times count in seconds from the recording's start, unless the column is time_ms, time_us or time_ns";

std::map<std::string, double> time_columns() {
  std::map<std::string, double> all{{"t", 1}, {"seconds", 1}};
  for (const std::string name : {"time", "timestamp"}) {
    for (const auto& [unit, seconds] : kUnits) all[name + unit] = seconds;
  }
  return all;
}

CsvFile::Names time_names() { return std::views::keys(time_columns()) | std::ranges::to<CsvFile::Names>(); }

}  // namespace

SeriesFile::SeriesFile(const Path& file)
    : table_(file, {time_names()}),
      time_(table_.column(time_names())),
      unit_(time_columns().at(CsvFile::key(table_.titles()[time_]))) {}

std::optional<double> SeriesFile::next() {
  if (!table_.next()) return {};
  const double time = table_.seconds(time_) * unit_;
  if (time < last_) fail_in(table_.place(), "the time goes back from ", last_, " s to ", time, " s");
  if (std::abs(time) > 24 * 3600) fail_in(table_.place(), "its time is more than a day; ", kWhichTimes);
  return last_ = time;
}

SeriesFile::Survey SeriesFile::survey() {
  std::vector<double> steps;
  std::set<Index> numeric;
  for (std::optional<double> before, time; (time = next()); before = time) {
    if (before && *time > *before && steps.size() < 4096) steps.push_back(*time - *before);
    for (Index i = 0; i < std::ssize(table_.titles()); ++i) {
      if (!numeric.contains(i) && table_.text(i).find_first_of("0123456789") < 4) numeric.insert(i);
    }
  }
  std::vector<std::string> channels;
  for (const Index i : numeric) {  // an untitled column numbers the rows
    if (i != time_ && !table_.titles()[i].empty()) channels.push_back(CsvFile::key(table_.titles()[i]));
  }
  std::ranges::sort(channels);
  if (!steps.empty() && channels.empty())
    fail_in(table_.path(), "has no column of numbers besides its times");
  if (steps.empty()) fail_in(table_.path(), "needs rows at two times or more");
  std::ranges::sort(steps);
  const double step = steps[steps.size() / 2];
  if (step > 2) fail_in(table_.path(), "its rows are ", step, " s apart; ", kWhichTimes);
  return {std::clamp(std::round(1 / step), 1.0, 1000.0), last_, channels};
}

AnyTensor SeriesFile::samples(const std::vector<std::string>& channels, double rate, double seconds,
                              const Path& scratch) {
  std::vector<Index> at;
  for (const std::string& name : channels) {
    at.push_back(table_.column({name}));
    if (at.back() < 0)
      fail_in(table_.path(), "lacks the column '", name, "', which the sensor's other files have");
  }
  Spool all(scratch);
  std::vector<float> row;
  Index count = 0;
  const auto hold_until = [&](double time) {
    for (; (static_cast<double>(count) + 0.5) / rate < time && !row.empty(); ++count)
      all.append(std::span(row));
  };
  double first = 0;
  while (const std::optional<double> time = next()) {
    if (row.empty()) first = *time;
    if (seconds > 0 && (first > seconds / 2 + 1 || *time > 20 * seconds + 60))
      fail_in(table_.place(), "its time of ", *time, " s does not fit a recording of ", decimals(seconds, 2),
              " s; ", kWhichTimes);
    hold_until(seconds > 0 ? std::min(*time, seconds) : *time);
    row.clear();
    for (const Index column : at) {
      row.push_back(static_cast<float>(table_.number(column)));
      if (!std::isfinite(row.back())) fail_in(table_.place(), table_.titles()[column], " is too large");
    }
  }
  if (row.empty()) fail_in(table_.path(), "has no rows below its header");
  if (last_ < seconds - 2)
    fail_in(table_.path(), "ends at ", last_, " s, but its recording is needed until ", decimals(seconds, 2),
            " s");
  hold_until(std::max({seconds > 0 ? seconds : last_ + 1 / rate, 1 / rate}));
  return all.rows(DType::f32, {std::ssize(channels)});
}

}  // namespace ego::own
