#pragma once

#include <array>
#include <span>

#include "ego/front/perception.hpp"
#include "ego/ttm/stream.hpp"

// Talking-to-me from raw pictures and sound. All of front/ is opt-in, as it needs utf8proc.
namespace ego::front {

/// The front ends that made the model's training set. If that had annotated faces, YuNet finds them now.
/// Throws for a model that reads anything else.
inline FrontEnds front_ends_for(const ttm::Model& model, const Path& folder = models_folder()) {
  const Json& source = model.schema().source;
  FrontEnds ends = FrontEnds::recorded_in(source, folder);
  for (const Sensor& s : model.inputs().sensors()) {
    if (s.name == "text" ? !ends.transcriber
        : s.name == "head"
            ? ends.head_width() != s.shape[0]
            : ttm::Inputs::is_cue(s) || (s.name != "box" && s.shape[0] != (s.name == "face" ? 3 : 1)))
      fail_in("the run", "no front end makes its input '", s.name, "' (", s.describe(),
              ") from a video; train on a set that was imported with --front-ends");
  }
  const bool sees = model.inputs().find("box") != nullptr || model.inputs().looks();
  if (sees && !ends.detector && source.value("faces", Json()) != "whole picture")
    ends.detector = load_published<models::YuNet>(folder / "yunet");
  if (!model.inputs().has("head")) ends.head.reset();
  return ends;
}

/// One stream. The model and the front ends must outlive it.
class Pipeline {
 public:
  /// With `threads`, each stage uses all cores.
  Pipeline(const ttm::Model& model, const FrontEnds& ends, bool threads = true)
      : perception(ends),
        stream_(model, threads),
        reads_text_(model.inputs().has("text")),
        threads_(threads) {}

  struct Result {
    std::array<float, ttm::kStates> probabilities;
    Sensed sensed;
    bool looked;  // see ttm::Stream
  };

  /// Takes frames at the model's rate, as Perception::push() does.
  Result push(double time, const Tensor<std::uint8_t>& picture, std::span<const std::int16_t> sound) {
    const OneThread alone(!threads_);
    const std::array whole{ttm::Face{0, 0, 1, 1}};
    Result result{
        {}, perception.push(time, picture, sound, std::span(whole).first(picture.defined() ? 1 : 0)), false};
    ttm::Frame frame{time, picture, result.sensed.faces};
    if (!sound.empty()) frame.sound = tensor<std::int16_t>({std::ssize(sound), 1}, sound);
    if (reads_text_ && result.sensed.text.defined()) frame.features["text"] = result.sensed.text;
    perception.timed("model", [&] { result.probabilities = stream_.push(frame); });
    result.looked = stream_.looked();
    return result;
  }

  Perception perception;

 private:
  ttm::Stream stream_;
  bool reads_text_, threads_;
};

}  // namespace ego::front
