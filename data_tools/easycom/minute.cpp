#include <algorithm>
#include <optional>

#include <Eigen/Geometry>

#include "easycom/minute.hpp"
#include "files/csv_file.hpp"

namespace ego::easycom {

Minute::Minute(const Path& video, const media::Probe& probe, std::vector<std::string>& notes)
    : video_(video),
      probe_(probe),
      banner_(probe_.width - probe_.height * 16 / 9),
      frames_(std::llround(probe_.seconds * kRate)),
      notes_(notes) {
  if (probe_.width == 0 || banner_ < 0 || frames_ < 1)
    fail_in(video, "its picture is not EasyCom's, of 16 : 9 with a banner at its left");
}

Path Minute::file(const char* kind, const char* extension) const {
  const Path session = video_.parent_path();
  return (session.parent_path().parent_path() / kind / session.filename() / video_.filename())
      .replace_extension(extension);
}

/// As Latin-1, since some transcripts are not UTF-8.
Json Minute::read(const char* kind) const {
  const Path path = file(kind, ".json");
  const Bytes bytes = map_data(path);
  std::string utf8;
  for (const unsigned char c : bytes.view()) {
    if (c >= 128) utf8 += static_cast<char>(0xC0 | c >> 6);
    utf8 += static_cast<char>(c >= 128 ? 0x80 | (c & 63) : c);
  }
  const Json json = parse_json(utf8, path);
  if (!json.is_array()) fail_in(path, "must hold a JSON array");
  return json;
}

/// The number of the video's first frame, which is `expected` unless the file shows otherwise.
Index Minute::first_number(const Json& frames, Index expected, const char* what) const {
  Index first = expected;
  for (const Json& frame : frames) {
    const Index number = number_in(frame, "Frame_Number");
    if (number == 0)
      return expected == 0 ? 0 : (notes_.push_back(text(what, " count frames from 0, not 1")), 0);
    if (number == frames_) first = 1;
  }
  if (first != expected) notes_.push_back(text(what, " count frames from 1, not 0"));
  return first;
}

std::vector<std::vector<ttm::Face>> Minute::boxes(bool heads) const {
  const char* kind = heads ? "Head_Bounding_Boxes" : "Face_Bounding_Boxes";
  const Json json = read(kind);
  std::vector<std::vector<ttm::Face>> all(frames_);
  const auto width = static_cast<float>(probe_.width - banner_), height = static_cast<float>(probe_.height),
             banner = static_cast<float>(banner_);
  bool past_picture = false, in_banner = false, on_wearer = false;
  reading_json(file(kind, ".json"), [&] {
    const Index first = first_number(json, heads ? 0 : 1, kind);
    for (const Json& frame : json) {
      const Index index = number_in(frame, "Frame_Number") - first;
      for (const Json& box : frame.at("Participants")) {
        const ttm::Face face{box.at("x1"), box.at("y1"), box.at("x2"), box.at("y2"),
                             number_in(box, "Participant_ID")};
        past_picture = past_picture || face.right > width + 2, in_banner = in_banner || face.right < banner;
        on_wearer = on_wearer || face.track == kWearer;
        if (index >= 0 && index < frames_ && face.area() > 0 && face.track >= 1 && face.track <= kMostPeople)
          all[index].push_back(face);
      }
    }
  });
  if (on_wearer) notes_.push_back(text("participant 2, who is taken for the wearer, has ", kind));
  const bool includes_banner = past_picture || !in_banner;
  notes_.push_back(text("x in ", kind,
                        past_picture ? " was seen to include the banner"
                        : in_banner  ? " was seen to leave out the banner"
                                     : " is taken to include the banner"));
  const auto share = [](float pixels, float size) { return std::clamp(pixels / size, 0.F, 1.F); };
  for (ttm::Face& f : std::views::join(all)) {
    const float left = includes_banner ? banner : 0;
    f = {share(f.left - left, width), share(f.top, height), share(f.right - left, width),
         share(f.bottom, height), f.track};
  }
  return all;
}

/// Frames count from 1, and the last belongs to the speech.
std::vector<Speech> Minute::speech() const {
  const Json json = read("Speech_Transcriptions");
  std::vector<Speech> all;
  reading_json(file("Speech_Transcriptions", ".json"), [&] {
    for (const Json& own : json) {
      const double first = own.at("Start_Frame"), last = own.at("End_Frame");
      if (first == 0)
        notes_.emplace_back("speech starts at frame 0, though its frames are taken to count from 1");
      if (last == static_cast<double>(frames_ + 1))
        notes_.emplace_back("speech ends one past the last frame, though End_Frame is taken to belong to it");
      all.push_back({number_in(own, "Participant_ID"), std::max(first - 1, 0.0) / kRate, last / kRate,
                     own.value("Target_of_Speech", Json::array())});
    }
  });
  return all;
}

Tensor<float> Minute::turning() const {
  const Json json = read("Tracked_Poses");
  std::vector<std::optional<Eigen::Quaterniond>> heads(frames_);
  reading_json(file("Tracked_Poses", ".json"), [&] {
    const Index first = first_number(json, 1, "Tracked_Poses");
    for (const Json& frame : json) {
      const Index index = number_in(frame, "Frame_Number") - first;
      for (const Json& p : frame.at("Participants")) {
        const Json flipped = p.value("isUpSideDown", Json(false));
        if (p.at("Participant_ID") != kWearer || flipped == true || flipped == 1 || index < 0 ||
            index >= frames_)
          continue;
        heads[index] =
            Eigen::Quaterniond(p.at("Quaternion_W").get<double>(), p.at("Quaternion_X").get<double>(),
                               p.at("Quaternion_Y").get<double>(), p.at("Quaternion_Z").get<double>())
                .normalized();
      }
    }
  });
  const Tensor<float> rates = zeros({frames_, 3});
  for (Index i = 1; i < frames_; ++i) {
    if (!heads[i] || !heads[i - 1]) continue;
    const Eigen::AngleAxisd turn(heads[i - 1]->conjugate() * *heads[i]);
    for (Index axis = 0; axis < 3; ++axis)
      rates.set({i, axis}, static_cast<float>(turn.axis()[axis] * turn.angle() * kRate));
  }
  return rates;
}

}  // namespace ego::easycom
