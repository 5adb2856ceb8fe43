#include <algorithm>

#include "conversations.hpp"
#include "importers.hpp"
#include "own/listing.hpp"
#include "own/series.hpp"

namespace ego::states {
namespace {

Index state_of(const own::Row& row) {
  static const std::map<std::string, Index> names{{"bg", ttm::kBackground},
                                                  {"background", ttm::kBackground},
                                                  {"self", ttm::kSelf},
                                                  {"tto", ttm::kToOthers},
                                                  {"talkingtoothers", ttm::kToOthers},
                                                  {"ttm", ttm::kToMe},
                                                  {"talkingtome", ttm::kToMe},
                                                  {"", ttm::kUnlabelled}};
  const auto entry = names.find(CsvFile::key(row.label));
  if (entry == names.end())
    fail_in(row.stretch.place, "its state must be BG, SELF, TTO or TTM, not '", row.label, "'");
  return entry->second;
}

/// A row for each face that was found. It counts in the first frame whose middle is at or after its time.
void add_faces(ttm::Video& video, const Path& file, const Schema& schema) {
  own::SeriesFile faces(file);
  CsvFile& table = faces.table();
  const std::array at{table.column({"left", "x1"}), table.column({"top", "y1"}),
                      table.column({"right", "x2"}), table.column({"bottom", "y2"})};
  if (std::ranges::contains(at, CsvFile::kAbsent))
    fail_in(file, "needs the columns left, top, right and bottom");
  const Index track = table.column({"track", "person"});
  std::map<std::string, Index> tracks;
  while (const std::optional<double> time = faces.next()) {
    const auto edge = [&](std::size_t i) {
      const double share = table.number(at[i]);
      if (share < -1 || share > 2)
        fail_in(table.place(), "boxes must be in shares of the picture, from 0 to 1, not in pixels");
      return static_cast<float>(std::clamp(share, 0.0, 1.0));
    };
    const Index person = tracks.try_emplace(table.text(track), std::ssize(tracks)).first->second;
    add_face(video, {edge(0), edge(1), edge(2), edge(3), person}, *time, 1 / schema.sensors[0].rate, schema);
  }
  // Boxes may come more rarely than frames. Without this, cleaning would take the frames between for
  // faceless.
  for (Index i = 0, seen = 0; i < video.frames; ++i) {
    if (!video.faces[i].empty()) {
      seen = i;
    } else if (static_cast<double>(i - seen) <= 0.25 * schema.sensors[0].rate) {
      video.faces[i] = video.faces[seen];
    }
  }
}

Imported read(const Path& file, const std::vector<own::Row>& rows, const std::string& name,
              const Filming& filming) {
  const media::Probe probe = media::probe(file);
  const Schema& schema = filming.builder.schema();
  Imported own;
  ttm::Video video{name, rows[0].split};
  filming.attach(video, {probe.width > 0 ? file : Path(), probe.channels > 0 ? file : Path(), probe});
  if (probe.width == 0 || probe.channels == 0)
    own.notes.emplace_back("a file has no picture or no sound, and gets black or silence");
  Path faces;
  for (const own::Row& row : rows) {
    if (row.split != video.split) fail_in(row.stretch.place, "puts its video in a second split");
    add_segment(video, {row.stretch.start, row.stretch.end.value_or(probe.seconds), state_of(row)},
                row.stretch.place, schema, own.skipped);
    if (row.tables.contains("faces")) faces = row.tables.at("faces");
  }
  const bool needs_faces = probe.width > 0 && !filming.detects();
  if (needs_faces && !faces.empty()) add_faces(video, faces, schema);
  if (needs_faces && faces.empty()) {
    std::ranges::fill(video.faces, std::vector{ttm::Face{0, 0, 1, 1}});
    own.notes.emplace_back(
        "a video has no file of faces, so its whole picture stands for the face; --front-ends yunet finds "
        "them");
  }
  return built(filming.builder, std::move(video), own);
}

}  // namespace

Import plan(const ImportOptions& options) {
  own::Listing listing = own::read_listing(options.source, {"state", "label"});
  own::assign_splits(listing);
  for (const own::Row& row : listing.rows) state_of(row);
  const auto filming = std::make_shared<const Filming>(options, 30, Json{{"kind", "states"}});
  Import import = conversations(filming->builder);
  if (!filming->detects() &&
      std::ranges::none_of(listing.rows, [](const own::Row& row) { return row.tables.contains("faces"); }))
    import.schema.source["faces"] = "whole picture";
  import.notes = listing.notes;
  for (const auto& [file, rows] : own::by_file(listing)) {
    const std::string name = listing.name_of(file);
    std::string identity = name;  // an edited list is another import
    for (const own::Row& row : rows)
      identity += text(' ', row.split, row.label, row.stretch.start, ' ', row.stretch.end.value_or(0));
    import.jobs.push_back({identity, rows[0].split, [=] { return read(file, rows, name, *filming); },
                           [=] { return media::probe(file).seconds; }});
  }
  return import;
}

}  // namespace ego::states
