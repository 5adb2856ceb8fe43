#pragma once

#include <span>
#include <vector>

#include "ego/front/transcriber.hpp"
#include "ego/front/voice.hpp"

namespace ego::front {

/// Rolling transcription of one stream. Once a second, if there has been a voice, it transcribes the last few
/// seconds and hands on the words that are finished. It never takes one back.
class Listener {
 public:
  /// The transcriber must outlive it. `context` is TranscribeOptions::seconds.
  explicit Listener(const Transcriber& transcriber, double context = 30)
      : transcriber_(&transcriber), context_(context) {}

  /// More sound at 16 kHz. The words' times count from the stream's start.
  std::vector<Spoken> push(std::span<const float> samples) {
    std::vector<Spoken> finished;
    for (const float sample : samples) {
      sound_.push_back(sample), voice_.add(sample);
      if (voice_.samples() % kSecond == 0)
        finished.append_range(listen(voice_.samples() - voice_.voiced_until() > 0.4 * kSecond));
    }
    return finished;
  }

  /// The rest, at the stream's end.
  std::vector<Spoken> finish() { return listen(true); }

 private:
  static constexpr Index kSecond = 16000;
  static constexpr double kKept = 5, kLongest = 8;  // seconds before the last finished word, and in all

  static double seconds(Index samples) { return static_cast<double>(samples) / kSecond; }
  double start() const { return seconds(voice_.samples() - std::ssize(sound_)); }

  std::vector<Spoken> listen(bool paused) {
    const double now = seconds(voice_.samples());
    std::vector<Spoken> fresh;
    if (voice_.voiced_until() > answered_) {
      const double open = now - std::max(known_.empty() ? 0 : known_.back().end, start());
      Transcript all = (*transcriber_)(tensor({std::ssize(sound_)}, sound_),
                                       {context_, known_, 4 + std::llround(7 * std::min(open, 3.0))});
      for (Spoken& word : all.words) word.start += start(), word.end += start();
      if (all.no_speech < 0.6F && all.confidence > -1.5F)
        fresh.assign_range(all.words | std::views::drop(known_.size()));
      // The last word may be cut off, and what Whisper makes up after the end gathers there.
      while (!fresh.empty() && (paused ? fresh.back().start > now - 0.1 : fresh.back().end > now - 0.3))
        fresh.pop_back();
      for (std::size_t i = 0; i < std::min(known_.size(), all.words.size()); ++i)
        known_[i].end = all.words[i].end;
      known_.append_range(fresh);
    }
    if (paused) answered_ = voice_.samples();

    // Sound is dropped up to a word's end, so that the known words are those that it starts with.
    double cut = paused ? now - 0.3 : start();
    while (!known_.empty() && (paused || now - cut > kKept)) {
      cut = std::max(cut, known_.front().end);
      known_.erase(known_.begin());
    }
    const Index kept = std::llround(std::min(now - cut, kLongest) * kSecond);
    sound_.erase(sound_.begin(), sound_.end() - std::clamp<Index>(kept, 0, std::ssize(sound_)));
    return fresh;
  }

  const Transcriber* transcriber_;
  double context_;
  VoiceActivity voice_;
  std::vector<float> sound_;
  std::vector<Spoken> known_;  // handed on, and still in the sound
  Index answered_ = 0;         // no voice before this sample is still to be transcribed
};

}  // namespace ego::front
