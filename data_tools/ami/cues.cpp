#include <algorithm>
#include <cmath>
#include <map>

#include "ami/cues.hpp"
#include "files/search.hpp"

namespace ego::ami {
namespace {

constexpr std::array kWordKinds = {"you your you're you've you'll you'd",
                                   "we our us we're we've we'll let's",
                                   "i my me i'm i've i'll",
                                   "what how why where which who when",
                                   "do does did can could would should is are",
                                   "yeah yes yep okay 'kay right alright mm-hmm mm uh-huh sure oh",
                                   "no not but don't well",
                                   "uh um",
                                   "everybody everyone guys anybody anyone all",
                                   "thank thanks sorry please",
                                   "so and then because",
                                   "mean think know maybe"};
constexpr Index kKinds = std::ssize(kWordKinds), kText = 2 * kKinds + 3;
constexpr Index kVoice = 7, kTargets = kElsewhere + 1, kGaze = 3 * (kTargets - 1),
                kGesture = 4;  // values for each person

/// A value's recent mean, which forgets over `seconds`.
void follow(float& mean, bool now, double seconds) {
  mean += ((now ? 1.F : 0.F) - mean) / static_cast<float>(seconds * kRate);
}

/// One participant, frame by frame.
class Observed {
 public:
  Observed(const Participant& person, Index frames)
      : sounds_(frames), looks_(frames, kElsewhere), gestures_(frames, -1) {
    const auto paint = [&](std::vector<Index>& values, const Span& span) {
      const Range own = ttm::frames_in(span.start, span.end, kRate, frames);
      std::fill_n(values.begin() + own.begin, own.size(), span.value);
    };
    for (const ttm::Word& word : person.words) paint(sounds_, {word.start, word.end, 1});
    for (const Span& span : person.looks) paint(looks_, span);
    for (const Span& span : person.gestures) paint(gestures_, span);
  }

  void advance() {
    const bool sounding = sounds_[++frame_] != 0;
    turn_ = sounding ? (pause_ > 1 ? 0 : turn_) + 0.1F : turn_;
    pause_ = sounding ? 0 : pause_ + 0.1F;
    follow(talk_[0], sounding, 2), follow(talk_[1], sounding, 10), follow(talk_[2], sounding, 60);
    for (Index target = 0; target < kTargets; ++target)
      follow(seen_[target][0], looks_[frame_] == target, 1.5),
          follow(seen_[target][1], looks_[frame_] == target, 8);
    follow(nods_, gestures_[frame_] == kNod, 2);
  }

  /// The higher, the more it is this one's turn.
  float floor() const { return talk_[0] + (pause_ < 0.25F ? 1.F : 0.F); }

  void add_voice(std::vector<float>& out) const {
    out.insert(out.end(), {static_cast<float>(sounds_[frame_]), std::exp(-2 * pause_), std::exp(-pause_ / 3),
                           std::log1p(turn_), talk_[0], talk_[1], talk_[2]});
  }
  void add_gaze(std::vector<float>& out, Index target) const {
    out.insert(out.end(), {looks_[frame_] == target ? 1.F : 0.F, seen_[target][0], seen_[target][1]});
  }
  void add_gesture(std::vector<float>& out) const {
    for (const Index form : {kNod, kShake, kOtherGesture}) out.push_back(gestures_[frame_] == form ? 1 : 0);
    out.push_back(nods_);
  }

 private:
  std::vector<Index> sounds_, looks_, gestures_;
  Index frame_ = -1;
  float pause_ = 100, turn_ = 0, nods_ = 0;  // seconds since a word, and of words in this turn
  std::array<float, 3> talk_{};
  std::array<std::array<float, 2>, kTargets> seen_{};
};

/// Its position in kWordKinds, or -1.
Index kind_of(const ttm::Word& word) {
  static const auto kinds = [] {
    std::map<std::string, Index> all;
    for (Index kind = 0; kind < kKinds; ++kind) {
      for (const std::string& own : list_items(kWordKinds[kind])) all[own] = kind;
    }
    return all;
  }();
  const auto found = kinds.find(lower_case(word.text));
  return found != kinds.end() ? found->second : -1;
}

}  // namespace

std::vector<Sensor> sensors() {
  const auto series = [](const char* name, Index width) {
    return Sensor{name, SensorKind::series, kRate, {width}, 1};
  };
  return {series("voice", kPeople * kVoice), series("gaze", kPeople * kGaze),
          series("gesture", kPeople * kGesture), series("text", kText)};
}

TensorMap sensed(const Meeting& meeting, Index wearer, Index frames) {
  std::vector<Observed> people;
  for (const Participant& person : meeting) people.emplace_back(person, frames);
  std::array<Index, kPeople> order{0, 1, 2, 3};
  std::swap(order[0], order[wearer]);
  std::vector<float> voice, gaze, gesture;
  for (Index frame = 0; frame < frames; ++frame) {
    for (Observed& person : people) person.advance();
    std::ranges::sort(order.begin() + 1, order.end(), std::greater(),
                      [&](Index who) { return std::pair(people[who].floor(), who); });
    for (const Index who : order) {
      people[who].add_voice(voice), people[who].add_gesture(gesture);
      for (const Index target :
           {order[0], order[1], order[2], order[3], kTable, kScreen, kBoard, kElsewhere}) {
        if (target != who) people[who].add_gaze(gaze, target);
      }
    }
  }
  const auto rows = [&](const std::vector<float>& values) {
    return tensor({frames, std::ssize(values) / frames}, values);
  };
  return {{"voice", rows(voice)}, {"gaze", rows(gaze)}, {"gesture", rows(gesture)}};
}

Tensor<float> word_kinds(std::span<const ttm::Word> words, Index wearer) {
  std::array<float, kText> values{};  // by kind, fading fast and then slowly
  float count = 0;
  for (const ttm::Word& word : std::views::reverse(words)) {
    if (word.speaker != words.back().speaker) continue;
    if (const Index kind = kind_of(word); kind >= 0)
      values[kind] += std::pow(0.5F, count), values[kKinds + kind] += std::pow(0.9F, count);
    ++count;
  }
  values[kText - 3] = 1, values[kText - 2] = std::log(count),
                 values[kText - 1] = words.back().speaker == wearer ? 1 : 0;
  return tensor({kText}, values);
}

}  // namespace ego::ami
