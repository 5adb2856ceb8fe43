#include <algorithm>
#include <set>

#include "files/search.hpp"
#include "importers.hpp"
#include "own/clips.hpp"
#include "own/listing.hpp"
#include "own/series.hpp"

namespace ego::clips {
namespace {

constexpr const char* kOwnTable = "series";

/// One file with its rows, and what it holds.
struct Source {
  Path file;
  std::vector<own::Row> rows;
  std::map<std::string, Path> tables{};
  media::Probe probe{};
  std::string problem{};

  void look() {
    for (const own::Row& row : rows) {
      for (const auto& [name, table] : row.tables) {
        if (tables.try_emplace(name, table).first->second != table)
          fail_in(row.stretch.place, "gives its recording a second file for '", name, "'");
      }
    }
    if (own::is_table(file)) tables[kOwnTable] = file;
    probe = own::is_table(file) ? media::Probe{own::SeriesFile(file).survey().seconds} : media::probe(file);
  }

  /// Until when its picture and sound are needed, given half a window.
  double end(double margin) const {
    double last = 0;
    for (const own::Row& row : rows) last = std::max(last, row.stretch.end.value_or(1e9) + margin);
    return last;
  }
};

/// Classes that differ only in case are one, under the first spelling.
std::vector<std::string> number_classes(own::Listing& listing) {
  std::map<std::string, std::string> spellings;
  std::set<std::string> learned;
  for (const own::Row& row : listing.rows) {
    if (!row.label.empty()) spellings.try_emplace(lower_case(row.label), row.label);
    if (row.split == "train") learned.insert(lower_case(row.label));
  }
  if (spellings.empty()) fail_in(listing.folder, "no row of the list has a label");
  std::map<std::string, Index> numbers;
  for (const auto& [key, name] : spellings) {
    numbers.emplace(key, std::ssize(numbers));
    if (!learned.contains(key)) listing.notes.push_back("the class '" + name + "' has no training example");
  }
  for (own::Row& row : listing.rows) {
    if (row.label.empty()) row.split = "unlabelled";
    if (!row.label.empty()) row.stretch.label = numbers[lower_case(row.label)];
  }
  return std::views::values(spellings) | std::ranges::to<std::vector>();
}

/// A sensor for whatever any file has. By default a window is as long as the usual clip, up to 4 s.
void add_sensors(Schema& schema, const std::vector<Source>& sources, const ImportOptions& options) {
  std::vector<double> lengths;
  for (const Source& source : sources) {
    for (const own::Row& row : source.rows)
      lengths.push_back(row.stretch.end.value_or(source.probe.seconds) - row.stretch.start);
  }
  std::ranges::sort(lengths);
  double seconds =
      options.seconds.value_or(std::clamp(std::round(2 * lengths[lengths.size() / 2]) / 2, 0.5, 4.0));
  if (std::ranges::any_of(sources, [](const Source& s) { return s.probe.width > 0; })) {
    schema.sensors.push_back(options.camera("video", {64, 64}, 8, seconds, false));
    seconds = schema.sensors[0].seconds();
  }
  if (std::ranges::any_of(sources, [](const Source& s) { return s.probe.channels > 0; }))
    schema.sensors.push_back(options.microphones(seconds));

  std::map<std::string, std::string> problems;
  for (const Source& source : sources) {
    for (const auto& [name, file] : source.tables) {
      if (schema.source["columns"].contains(name)) continue;
      try {
        const auto [rate, length, channels] = own::SeriesFile(file).survey();
        schema.sensors.push_back({name,
                                  SensorKind::series,
                                  rate,
                                  {std::ssize(channels)},
                                  std::max<Index>(std::llround(seconds * rate), 1)});
        schema.source["columns"][name] = channels;
      } catch (const Error& error) {
        problems.try_emplace(name, error.what());  // another file may serve
      }
    }
  }
  for (const auto& [name, problem] : problems) {
    if (!schema.source["columns"].contains(name)) throw Error(problem);
  }
}

Imported read(const Source& source, const std::string& name, const Schema& schema, const Path& scratch) {
  const auto [tensors, seconds] =
      record(source.file, source.tables, schema, scratch, source.end(schema.sensors[0].seconds() / 2));
  Imported own;
  if (schema.first(SensorKind::video) >= 0 && source.probe.width == 0)
    own.notes.emplace_back("a file has no picture, and gets a black one");
  if (schema.first(SensorKind::audio) >= 0 && source.probe.channels == 0)
    own.notes.emplace_back("a file has no sound, and gets silence");
  std::map<std::string, std::vector<Stretch>> splits;
  for (const own::Row& row : source.rows) splits[row.split].push_back(row.stretch);
  for (const auto& [split, stretches] : splits) {
    Recording recording{splits.size() > 1 ? text(name, '#', split) : name, tensors,
                        absolute(source.file).lexically_normal()};
    if (!add_examples(recording, stretches, schema.sensors[0], seconds, own.skipped).empty())
      own.recordings.emplace_back(split, recording);
  }
  return own;
}

}  // namespace

media::Recorded record(const Path& file, std::map<std::string, Path> tables, const Schema& schema,
                       const Path& scratch, double end) {
  const bool plays = !own::is_table(file);
  media::Recorded all =
      plays ? media::record_what_is_there(file, schema.sensors, scratch, end) : media::Recorded();
  const auto add_series = [&](const Sensor& sensor, const Path& table) {
    const auto channels = reading_json("the run's source", [&] {
      return schema.source.at("columns").at(sensor.name).get<std::vector<std::string>>();
    });
    const AnyTensor& samples = all.tensors[sensor.name] =
        own::SeriesFile(table).samples(channels, sensor.rate, all.seconds, scratch);
    if (all.seconds == 0) all.seconds = static_cast<double>(samples.dim(0)) / sensor.rate;
  };
  const auto own = std::ranges::find(schema.sensors, kOwnTable, &Sensor::name);
  if (!plays && own == schema.sensors.end()) fail_in(file, "is a table, but a video or sound file is wanted");
  if (!plays) add_series(*own, file);
  for (const Sensor& sensor : schema.sensors) {
    if (all.tensors.contains(sensor.name)) continue;
    if (sensor.kind != SensorKind::series) {
      media::add_blank(all.tensors, sensor, all.seconds, scratch);
    } else if (tables.contains(sensor.name)) {
      add_series(sensor, tables[sensor.name]);
    } else {
      fail_in(file, "has no CSV file for the sensor '", sensor.name, "'");
    }
  }
  return all;
}

Import plan(const ImportOptions& options) {
  own::Listing listing = is_directory(options.source) ? own::list_folder(options.source)
                                                      : own::read_listing(options.source, {"label", "class"});
  own::assign_splits(listing);
  Import import{{.targets = {"label", "span", "reach"},
                 .classes = number_classes(listing),
                 .source = {{"kind", "clips"}, {"columns", Json::object()}}}};
  import.notes = listing.notes;

  std::vector<Source> sources;
  for (const auto& [file, rows] : own::by_file(listing)) sources.push_back({file, rows});
  parallel_for(std::ssize(sources), 1 << 16, [&](Range some) {
    for (Source& source : std::span(sources).subspan(some.begin, some.size())) {
      try {
        source.look();
      } catch (const Error& error) {
        source.problem = error.what();
      }
    }
  });
  std::erase_if(sources, [&](const Source& s) {
    return !s.problem.empty() && (import.skipped.push_back(s.problem), true);
  });
  if (sources.empty()) return import;
  add_sensors(import.schema, sources, options);

  const auto schema = std::make_shared<const Schema>(import.schema);
  for (const Source& source : sources) {
    const std::string name = listing.name_of(source.file);
    std::string identity = name;  // an edited list is another import
    for (const own::Row& row : source.rows)
      identity +=
          text(' ', row.split, row.stretch.label, ' ', row.stretch.start, ' ', row.stretch.end.value_or(0));
    import.jobs.push_back({identity, source.rows[0].split,
                           [=, scratch = options.out] { return read(source, name, *schema, scratch); },
                           [seconds = std::min(source.probe.seconds, source.end(schema->sensors[0].seconds() /
                                                                                2))] { return seconds; }});
  }
  return import;
}

}  // namespace ego::clips
