#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "media/ffmpeg.hpp"

extern "C" {
#include <libswresample/swresample.h>
}

namespace ego::media {

class Sound : public Track {
 public:
  /// Its time counts from the start of `picture`; without that, from when the file says its picture starts.
  Sound(const Path& path, AVFormatContext* file, const Format& format, const Sink& sink, const Track* picture)
      : Track(path, file, AVMEDIA_TYPE_AUDIO, format),
        sink_(sink),
        origin_(picture != nullptr ? *picture : *this) {
    const AVStream* seen = picture == nullptr ? best_stream(file, AVMEDIA_TYPE_VIDEO) : nullptr;
    if (seen != nullptr && seen->start_time != AV_NOPTS_VALUE)
      stated_origin_ = static_cast<double>(seen->start_time) * av_q2d(seen->time_base);
  }

  bool done() const { return handed_ >= samples_in(format_.end - format_.start); }
  void finish() {
    resample(nullptr);
    hand_on();
    if (handed_ == 0) fail_in(path_, "has no sound while its picture runs");
  }

 private:
  Index samples_in(double seconds) const { return std::llround(seconds * format_.sample_rate); }

  double take(AVFrame& frame, double time) override {
    const std::array kind{frame.format, frame.sample_rate, frame.ch_layout.nb_channels};
    const bool gap = time - heard_ > 0.02;
    if (gap || kind != kind_) restart(frame);
    kind_ = kind;
    if (gap) {
      const Index missing = std::max<Index>(samples_in(time) - made_, 0);
      if (!waiting_.empty())
        waiting_.resize(waiting_.size() + missing * format_.channels);  // else hand_on() fills it
      made_ += missing, heard_ = time;
    }
    resample(&frame);
    hand_on();
    const double lasts = static_cast<double>(frame.nb_samples) / frame.sample_rate;
    heard_ += lasts;
    return lasts;
  }

  void restart(AVFrame& frame) {
    if (resampler_) resample(nullptr), hand_on();
    if (format_.channels > 1 && format_.channels != frame.ch_layout.nb_channels)
      fail_in(path_, "has ", frame.ch_layout.nb_channels, " channels of sound, not ", format_.channels);
    SwrContext* made = nullptr;
    check(
        swr_alloc_set_opts2(&made, &frame.ch_layout, AV_SAMPLE_FMT_S16, format_.sample_rate, &frame.ch_layout,
                            static_cast<AVSampleFormat>(frame.format), frame.sample_rate, 0, nullptr),
        path_, "its sound cannot be resampled");
    resampler_.reset(made);
    check(swr_init(made), path_, "its sound cannot be resampled");
  }

  /// Null drains the resampler.
  void resample(const AVFrame* frame) {
    const int given = frame != nullptr ? frame->nb_samples : 0,
              room = swr_get_out_samples(resampler_.get(), given);
    check(room, path_, "its sound cannot be resampled");
    const Index channels = kind_[2];
    all_channels_.resize((room + 1) * channels);
    auto* out = reinterpret_cast<std::uint8_t*>(all_channels_.data());
    const int made = swr_convert(
        resampler_.get(), &out, room,
        frame != nullptr ? const_cast<const std::uint8_t**>(frame->extended_data) : nullptr, given);
    check(made, path_, "its sound cannot be resampled");
    for (const std::int16_t* sample = all_channels_.data(); sample != all_channels_.data() + made * channels;
         sample += channels) {
      format_.channels > 1 ? void(waiting_.insert(waiting_.end(), sample, sample + channels))
                           : waiting_.push_back(static_cast<std::int16_t>(
                                 std::reduce(sample, sample + channels, Index{0}) / channels));
    }
    made_ += made;
  }

  /// What is waiting, once it is known where the picture starts.
  void hand_on() {
    if (!origin_.start() || !start()) return;
    const Index channels = format_.channels, count = std::ssize(waiting_) / channels,
                end = samples_in(format_.end - format_.start);
    const double late =
        std::clamp(*start() - stated_origin_.value_or(*origin_.start()), -format_.longest, format_.longest);
    const Index first = samples_in(late - format_.start) + made_ - count;
    for (const std::vector<std::int16_t> quiet(handed_ < first ? 4096 * channels : 0);
         handed_ < std::min(first, end);) {
      const Index some = std::min<Index>(std::min(first, end) - handed_, 4096);
      sink_.sound(std::span(quiet).first(some * channels));
      handed_ += some;
    }
    if (const Index last = std::min(first + count, end); last > handed_) {
      sink_.sound(std::span(waiting_).subspan((handed_ - first) * channels, (last - handed_) * channels));
      handed_ = last;
    }
    waiting_.clear();
  }

  const Sink& sink_;
  const Track& origin_;
  std::optional<double> stated_origin_;
  Owned<SwrContext, swr_free> resampler_;
  std::array<int, 3> kind_{};
  std::vector<std::int16_t> all_channels_, waiting_;
  double heard_ = 0;             // seconds since its own start
  Index made_ = 0, handed_ = 0;  // samples since its own start, and to the sink
};

}  // namespace ego::media
