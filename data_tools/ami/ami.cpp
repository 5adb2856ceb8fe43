#include <algorithm>
#include <map>

#include "ami/cues.hpp"
#include "conversations.hpp"
#include "files/search.hpp"
#include "importers.hpp"

namespace ego::ami {
namespace {

std::string split_of(const std::string& meeting) {
  return meeting.starts_with("IS1008") ? "test" : meeting.starts_with("IS") ? "train" : "validation";
}

/// An act without addressees hides the frames under it. What no act covers is background.
ttm::Video worn_by(Index wearer, const Meeting& meeting, const std::string& name) {
  ttm::Video video{text(name, '.', static_cast<char>('A' + wearer)), split_of(name)};
  double length = 0;
  for (Index who = 0; who < kPeople; ++who) {
    for (const ttm::Word& word : meeting[who].words)
      video.words.push_back(word), length = std::max(length, word.end);
    for (const auto& [start, end, addressees] : meeting[who].acts) {
      const Index state = who == wearer                     ? ttm::kSelf
                          : (addressees >> wearer & 1) != 0 ? ttm::kToMe
                          : addressees != 0                 ? ttm::kToOthers
                                                            : ttm::kUnlabelled;
      video.segments.push_back({start, end, state, who});
    }
  }
  if (length == 0) fail_in(name, "the meeting has no timed words");
  video.segments.push_back({0, length, ttm::kBackground});
  video.frames = ttm::frames_in(0, length, kRate, kEnd / 2).end;
  video.tensors = sensed(meeting, wearer, video.frames);
  video.embed = [wearer](std::span<const ttm::Word> words) { return word_kinds(words, wearer); };
  return video;
}

}  // namespace

Import plan(const ImportOptions& options) {
  std::map<std::string, Path> roots;  // by meeting
  for (const Path& file : files_under(options.source, {".xml"})) {
    const std::string name = file.filename();
    if (name.ends_with(".foa.xml"))
      roots.emplace(name.substr(0, name.find('.')), file.parent_path().parent_path());
  }
  if (roots.empty())
    fail_in(options.source, "holds no AMI annotations of visual focus (focus/MEETING.A.foa.xml)");
  const ttm::Builder builder(
      sensors(), {{"kind", "ami"}, {"credit", "the AMI Meeting Corpus (the AMI Consortium; CC BY 4.0)"}},
      {.paper = options.paper_protocol,
       .resample = false,
       .ranking = {ttm::kSelf, ttm::kToMe, ttm::kToOthers, ttm::kUnlabelled, ttm::kBackground},
       .word_delay = 0});
  Import import = conversations(builder);
  for (const auto& [name, root] : roots) {
    for (Index wearer = 0; wearer < kPeople; ++wearer)
      import.jobs.push_back({text(name, '.', wearer), split_of(name), [=] {
                               return built(builder, worn_by(wearer, read_meeting(root, name), name));
                             }});
  }
  return import;
}

}  // namespace ego::ami
