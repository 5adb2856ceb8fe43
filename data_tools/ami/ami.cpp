#include <algorithm>
#include <map>

#include <ego/front/front_ends.hpp>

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

/// Its four wearers hear the same words, so they share their features.
Imported read(const Path& root, const std::string& name, const ttm::Builder& builder,
              const front::FrontEnds& ends) {
  const Meeting meeting = read_meeting(root, name);
  std::map<std::string, Tensor<float>> features;
  Imported own;
  for (Index wearer = 0; wearer < kPeople; ++wearer) {
    ttm::Video video = worn_by(wearer, meeting, name);
    if (ends.sentences) {
      video.embed = [&](std::span<const ttm::Word> words) {
        const std::string sentence = front::SentenceEncoder::sentence(words);
        return features.contains(sentence) ? features[sentence]
                                           : features[sentence] = (*ends.sentences)(sentence);
      };
    }
    own = built(builder, std::move(video), own);
  }
  return own;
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
  if (!options.front_ends.empty() && options.front_ends != "minilm")
    fail_in("--front-ends", "AMI's annotations have words, but no picture or sound; only minilm applies");
  const auto ends = std::make_shared<const front::FrontEnds>(options.front_ends);
  std::vector<Sensor> all = sensors();
  Json source{{"kind", "ami"}, {"credit", "the AMI Meeting Corpus (the AMI Consortium; CC BY 4.0)"}};
  if (ends->sentences)
    all.back().shape = {front::SentenceEncoder::kWidth}, source["front_ends"] = ends->record();
  const ttm::Builder builder(
      all, source,
      {.paper = options.paper_protocol,
       .resample = false,
       .ranking = {ttm::kSelf, ttm::kToMe, ttm::kToOthers, ttm::kUnlabelled, ttm::kBackground},
       .word_delay = 0});
  Import import = conversations(builder);
  for (const auto& [name, root] : roots)
    import.jobs.push_back({name, split_of(name), [=] { return read(root, name, builder, *ends); }});
  return import;
}

}  // namespace ego::ami
