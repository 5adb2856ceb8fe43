#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "ego/front/faces.hpp"
#include "ego/front/listener.hpp"
#include "ego/train/progress.hpp"

namespace ego::front {

/// What the front ends make of one frame.
struct Sensed {
  std::vector<ttm::Face> faces;  // the largest has its head features
  std::vector<Spoken> words;     // those that were finished with this frame
  Tensor<float> text;            // of the latest words; undefined once they are stale
};

/// One stream's way from pictures and sound to a model's inputs, from the past alone. Importers and live use
/// share it. Each stage runs by the media's time, so the machine's speed changes no result.
class Perception {
 public:
  /// The front ends must outlive it. Without a detector, the caller gives the faces.
  explicit Perception(const FrontEnds& ends) : ends_(&ends) {
    if (ends.transcriber) listener_.emplace(*ends.transcriber);
  }

  /// `picture`: RGB [3, height, width] with any strides, or undefined. `sound`: mono at 16 kHz, since the
  /// frame before.
  const Sensed& push(double time, const Tensor<std::uint8_t>& picture, std::span<const std::int16_t> sound,
                     std::span<const ttm::Face> given = {}) {
    const NoGrad no_grad;
    if (!ends_->detector || !picture.defined()) {
      now_.faces.assign_range(given);
    } else if (detection_.due(time)) {
      timed("detection", [&] { tracker_(time, now_.faces = find_faces(*ends_->detector, picture)); });
    }
    if (ends_->head && picture.defined() && !now_.faces.empty()) {
      ttm::Face& largest = *std::ranges::max_element(now_.faces, {}, &ttm::Face::area);
      timed("head", [&] { largest.head = head_(*ends_->head, time, picture, largest); });
    }
    if (listener_) hear(time, sound);
    return now_;
  }

  /// At the stream's end: the words that were not yet finished.
  std::vector<Spoken> finish() { return listener_ ? listener_->finish() : std::vector<Spoken>(); }

  /// Runs work(), and adds its time to `seconds`.
  template <class Work>
  void timed(const char* stage, const Work& work) {
    const Stopwatch clock;
    work();
    seconds[stage] += clock.seconds();
  }

  std::map<std::string, double> seconds;  // by stage

 private:
  void hear(double time, std::span<const std::int16_t> sound) {
    const auto scaled = sound | std::views::transform([](float sample) { return sample / 32768; });
    timed("transcription", [&] { now_.words = listener_->push(std::ranges::to<std::vector>(scaled)); });
    // Words come once a second, so they hold for that much longer.
    if (time - heard_ > 1 + ttm::kHoldSeconds) recent_.clear(), now_.text = {};
    if (now_.words.empty()) return;
    recent_.append_range(now_.words), heard_ = time;
    recent_.erase(recent_.begin(),
                  recent_.end() - std::min<Index>(std::ssize(recent_), SentenceEncoder::kMostWords));
    timed("text", [&] { now_.text = (*ends_->sentences)(SentenceEncoder::sentence(recent_)); });
  }

  const FrontEnds* ends_;
  Every detection_{10};
  Tracker tracker_;
  HeadReader head_;
  std::optional<Listener> listener_;
  std::vector<Spoken> recent_;
  double heard_ = 0;
  Sensed now_;
};

}  // namespace ego::front
