#include <charconv>
#include <map>
#include <optional>

#include <pugixml.hpp>

#include "ami/meeting.hpp"

namespace ego::ami {
namespace {

/// One NXT file, whose elements lie side by side under its root.
class Layer {
 public:
  explicit Layer(Path path) : path_(std::move(path)), file_(map_file(path_)) {
    const pugi::xml_parse_result result = document_.load_buffer(file_.view().data(), file_.view().size());
    if (!result) fail_in(place(result.offset), result.description());
  }

  auto elements() const { return document_.document_element().children(); }

  [[noreturn]] void refuse(const pugi::xml_node& node, const std::string& cause) const {
    fail_in(place(node.offset_debug()), cause);
  }

  /// Nothing for an element without times. A few of the corpus's looks end before they start, and so cover no
  /// frame.
  std::optional<Span> span(const pugi::xml_node& node, Index value = 0) const {
    if (node.attribute("starttime").empty() || node.attribute("endtime").empty()) return {};
    return Span{seconds(node, "starttime"), seconds(node, "endtime"), value};
  }

  Index participant(const pugi::xml_node& node, char letter) const {
    if (letter < 'A' || letter >= 'A' + kPeople)
      refuse(node, text("'", letter, "' is not one of the participants A to D"));
    return letter - 'A';
  }

 private:
  std::string place(std::ptrdiff_t offset) const {
    return text(path_.string(), ':', 1 + std::ranges::count(file_.view().substr(0, offset), '\n'));
  }

  double seconds(const pugi::xml_node& node, const char* name) const {
    const std::string_view digits = node.attribute(name).value();
    double value = -1;
    if (std::from_chars(digits.begin(), digits.end(), value).ptr != digits.end() ||
        !(value >= 0 && value <= 24 * 3600))
      refuse(node, text(name, " must be seconds within a day, not '", digits, "'"));
    return value;
  }

  Path path_;
  decltype(map_file(Path())) file_;
  pugi::xml_document document_;
};

/// An act points at its words as FILE#id(FIRST)..id(LAST), and lasts from the first timed one to the last.
void read_speech(Participant& person, Index who, const Layer& words, const Layer& acts) {
  std::map<std::string, Range, std::less<>> positions;  // of each element among the timed words
  for (const pugi::xml_node& node : words.elements()) {
    const Index before = std::ssize(person.words);
    if (std::string_view(node.name()) == "w" && node.attribute("punc").empty()) {
      const auto span = words.span(node);
      if (span && span->end < span->start)
        words.refuse(node, text("time runs backwards, from ", span->start, " s to ", span->end, " s"));
      if (span) person.words.push_back({span->start, span->end, node.child_value(), who});
    }
    positions[node.attribute("nite:id").value()] = {before, std::ssize(person.words)};
  }
  for (const pugi::xml_node& act : acts.elements()) {
    const std::string_view link = act.child("nite:child").attribute("href").value();
    if (link.empty()) continue;
    const auto word_at = [&](std::size_t open) {
      const auto found = positions.find(link.substr(open + 1, link.find(')', open + 1) - open - 1));
      if (found == positions.end()) acts.refuse(act, text("'", link, "' points at no word"));
      return found->second;
    };
    const Range own{word_at(link.find('(')).begin, word_at(link.rfind('(')).end};
    Index addressees = 0;
    for (const char letter : std::string_view(act.attribute("addressee").value())) {
      if (letter != ',' && letter != ' ') addressees |= 1 << acts.participant(act, letter);
    }
    if (own.size() > 0)
      person.acts.push_back({person.words[own.begin].start, person.words[own.end - 1].end, addressees});
  }
}

std::vector<Span> read_looks(const Layer& layer) {
  std::vector<Span> looks;
  for (const pugi::xml_node& node : layer.elements()) {
    const std::string_view person = node.attribute("nxt_agent").value(),
                           place = node.attribute("place").value();
    const Index target = !person.empty()           ? layer.participant(node, person[0])
                         : place == "table"        ? kTable
                         : place == "slide-screen" ? kScreen
                         : place == "whiteboard"   ? kBoard
                                                   : kElsewhere;
    if (const auto span = layer.span(node, target)) looks.push_back(*span);
  }
  return looks;
}

std::vector<Span> read_gestures(const Layer& layer) {
  std::vector<Span> gestures;
  for (const pugi::xml_node& node : layer.elements()) {
    const std::string_view type = node.attribute("type").value(), form = node.attribute("form").value();
    const auto span = layer.span(node, form == "nod" ? kNod : form == "shake" ? kShake : kOtherGesture);
    if (span && type != "no_comm_head" && type != "off_camera") gestures.push_back(*span);
  }
  return gestures;
}

}  // namespace

Meeting read_meeting(const Path& root, const std::string& name) {
  Meeting meeting;
  for (Index who = 0; who < kPeople; ++who) {
    const auto file = [&](const char* folder, const char* kind) {
      return root / folder / text(name, '.', static_cast<char>('A' + who), '.', kind, ".xml");
    };
    read_speech(meeting[who], who, Layer(file("words", "words")), Layer(file("dialogueActs", "dialog-act")));
    meeting[who].looks = read_looks(Layer(file("focus", "foa")));
    if (exists(file("headGesture", "head")))
      meeting[who].gestures = read_gestures(Layer(file("headGesture", "head")));
  }
  return meeting;
}

}  // namespace ego::ami
