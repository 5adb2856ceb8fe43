#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <optional>
#include <vector>

#include <ego/tensor/create.hpp>

#include "media/decode.hpp"

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libswresample/swresample.h>
#include <libswscale/swscale.h>
}

namespace ego::media {
namespace {

template <class T, void (*Free)(T**)>
struct Release {
  void operator()(T* object) const { Free(&object); }
};
template <class T, void (*Free)(T**)>
using Owned = std::unique_ptr<T, Release<T, Free>>;

void check(int code, const Path& path, const char* problem) {
  if (code >= 0) return;
  std::array<char, AV_ERROR_MAX_STRING_SIZE> cause{};
  av_strerror(code, cause.data(), cause.size());
  fail_in(path, problem, " (", cause.data(), ")");
}

/// The decoder of one stream, which hands each frame to take() with its time in seconds.
class Track {
 public:
  Track(const Track&) = delete;
  Track& operator=(const Track&) = delete;
  virtual ~Track() = default;

  /// Null for the end of the file.
  void feed(const AVPacket* packet) {
    if (packet != nullptr && packet->stream_index != stream_->index) return;
    if (packet != nullptr && (packet->flags & AV_PKT_FLAG_CORRUPT) != 0)
      fail_in(path_, "is damaged or cut off after ", end_ - start(), " s");
    check(avcodec_send_packet(codec_.get(), packet), path_, "is damaged or cut off");
    for (int code = 0; (code = avcodec_receive_frame(codec_.get(), frame_.get())) != AVERROR(EAGAIN) &&
                       code != AVERROR_EOF;) {
      check(code, path_, "is damaged or cut off");
      const std::int64_t stamp = frame_->best_effort_timestamp;
      const double time =
          stamp == AV_NOPTS_VALUE ? end_ : static_cast<double>(stamp) * av_q2d(stream_->time_base);
      if (!start_) start_ = time;
      if (time - start() > format_.longest)
        fail_in(path_, "is longer than the limit of ", format_.longest, " s");
      end_ = time + take(*frame_, time - start());
    }
    if (packet != nullptr) return;
    if (!start_) fail_in(path_, "has no ", what_);
    const double promised = static_cast<double>(stream_->duration) * av_q2d(stream_->time_base);
    if (end_ - start() < promised - 0.5)
      fail_in(path_, "is cut off: its ", what_, " ends after ", end_ - start(), " of ", promised, " s");
  }

  double start() const { return start_.value_or(0); }

 protected:
  Track(Path path, AVFormatContext* file, AVMediaType type, const Format& format)
      : path_(std::move(path)), format_(format), what_(type == AVMEDIA_TYPE_VIDEO ? "picture" : "sound") {
    const AVCodec* decoder = nullptr;
    const int index = av_find_best_stream(file, type, -1, -1, &decoder, 0);
    if (index == AVERROR_STREAM_NOT_FOUND) fail_in(path_, "has no ", what_);
    check(index, path_, "cannot be decoded");
    stream_ = file->streams[index];
    codec_.reset(avcodec_alloc_context3(decoder));
    if (!codec_ || !frame_) throw std::bad_alloc();
    check(avcodec_parameters_to_context(codec_.get(), stream_->codecpar), path_, "cannot be decoded");
    codec_->pkt_timebase = stream_->time_base;
    check(avcodec_open2(codec_.get(), decoder, nullptr), path_, "cannot be decoded");
  }

  /// Returns how long the frame lasts.
  virtual double take(const AVFrame& frame, double time) = 0;

  Path path_;
  Format format_;

 private:
  const char* what_;
  AVStream* stream_ = nullptr;
  Owned<AVCodecContext, avcodec_free_context> codec_;
  Owned<AVFrame, av_frame_free> frame_{av_frame_alloc()};
  std::optional<double> start_;
  double end_ = 0;
};

class Picture : public Track {
 public:
  Picture(const Path& path, AVFormatContext* file, const Format& format)
      : Track(path, file, AVMEDIA_TYPE_VIDEO, format),
        stride_(round_up(format.width, 64)),
        shown_((format.height + 1) * stride_) {}
  ~Picture() override { sws_freeContext(scaler_); }

  Tensor<std::uint8_t> frames() {
    show_until(last_ + 1 / format_.frame_rate);
    return tensor<std::uint8_t>({count_, 1, format_.height, format_.width}, pixels_);
  }
  double aspect() const { return aspect_; }

 private:
  double take(const AVFrame& frame, double time) override {
    show_until(last_ = time);
    aspect_ = static_cast<double>(frame.width) / frame.height;
    scaler_ =
        sws_getCachedContext(scaler_, frame.width, frame.height, static_cast<AVPixelFormat>(frame.format),
                             static_cast<int>(format_.width), static_cast<int>(format_.height),
                             AV_PIX_FMT_GRAY8, SWS_AREA, nullptr, nullptr, nullptr);
    if (scaler_ == nullptr) fail_in(path_, "its picture cannot be scaled");
    const std::array<std::uint8_t*, 4> planes{shown_.data()};
    const std::array<int, 4> strides{static_cast<int>(stride_)};
    check(sws_scale(scaler_, frame.data, frame.linesize, 0, frame.height, planes.data(), strides.data()),
          path_, "its picture cannot be scaled");
    return 1 / format_.frame_rate;
  }

  /// Each output frame is the picture that is showing at its middle.
  void show_until(double time) {
    for (; (static_cast<double>(count_) + 0.5) / format_.frame_rate < time; ++count_) {
      for (Index row = 0; row < format_.height; ++row)
        pixels_.insert(pixels_.end(), &shown_[row * stride_], &shown_[row * stride_] + format_.width);
    }
  }

  Index stride_, count_ = 0;  // the scaler writes whole vectors, so rows have room after them
  pool::Vector<std::uint8_t> shown_, pixels_;
  SwsContext* scaler_ = nullptr;
  double last_ = 0, aspect_ = 0;
};

class Sound : public Track {
 public:
  Sound(const Path& path, AVFormatContext* file, const Format& format)
      : Track(path, file, AVMEDIA_TYPE_AUDIO, format) {}

  /// From `origin` on, which is a time in the file.
  Tensor<std::int16_t> samples(double origin) {
    resample(nullptr);
    const Index late =
        std::llround(std::clamp(start() - origin, -format_.longest, format_.longest) * format_.sample_rate);
    const Index count = std::ssize(samples_) + late;
    if (count < 1) fail_in(path_, "has no sound while its picture runs");
    return generate<std::int16_t>({count, 1}, [&](Index i) { return i < late ? 0 : samples_[i - late]; });
  }

 private:
  double take(const AVFrame& frame, double /*time*/) override {
    const std::array kind{frame.format, frame.sample_rate, frame.ch_layout.nb_channels};
    if (kind != std::exchange(kind_, kind)) {
      if (resampler_) resample(nullptr);
      AVChannelLayout mono{}, own = frame.ch_layout;
      av_channel_layout_default(&mono, 1);
      SwrContext* made = nullptr;
      check(swr_alloc_set_opts2(&made, &mono, AV_SAMPLE_FMT_S16, format_.sample_rate, &own,
                                static_cast<AVSampleFormat>(frame.format), frame.sample_rate, 0, nullptr),
            path_, "its sound cannot be resampled");
      resampler_.reset(made);
      check(swr_init(made), path_, "its sound cannot be resampled");
    }
    resample(&frame);
    return static_cast<double>(frame.nb_samples) / frame.sample_rate;
  }

  /// Null drains the resampler.
  void resample(const AVFrame* frame) {
    const int given = frame != nullptr ? frame->nb_samples : 0,
              room = swr_get_out_samples(resampler_.get(), given);
    check(room, path_, "its sound cannot be resampled");
    const std::size_t before = samples_.size();
    samples_.resize(before + room);
    auto* out = reinterpret_cast<std::uint8_t*>(samples_.data() + before);
    const int made = swr_convert(
        resampler_.get(), &out, room,
        frame != nullptr ? const_cast<const std::uint8_t**>(frame->extended_data) : nullptr, given);
    check(made, path_, "its sound cannot be resampled");
    samples_.resize(before + made);
  }

  Owned<SwrContext, swr_free> resampler_;
  std::array<int, 3> kind_{};
  std::vector<std::int16_t> samples_;
};

Owned<AVFormatContext, avformat_close_input> open(const Path& path) {
  [[maybe_unused]] static const bool quiet = (av_log_set_level(AV_LOG_QUIET), true);
  AVDictionary* options = nullptr;
  av_dict_set(&options, "protocol_whitelist", "file", 0);  // a playlist must not send us to the network
  AVFormatContext* opened = nullptr;
  const int code = avformat_open_input(&opened, ("file:" + path.string()).c_str(), nullptr, &options);
  av_dict_free(&options);
  check(code, path,
        code == AVERROR_INVALIDDATA || code == AVERROR_EOF ? "is not a video or sound file, or is cut off"
                                                           : "cannot be opened");
  Owned<AVFormatContext, avformat_close_input> file(opened);
  check(avformat_find_stream_info(opened, nullptr), path, "is damaged or cut off");
  return file;
}

}  // namespace

Clip decode(const Path& path, const Format& format) {
  const auto file = open(path);
  if (static_cast<double>(file->duration) / AV_TIME_BASE > format.longest)
    fail_in(path, "is longer than the limit of ", format.longest, " s");
  std::optional<Picture> picture;
  std::optional<Sound> sound;
  if (format.frame_rate > 0) picture.emplace(path, file.get(), format);
  if (format.sample_rate > 0) sound.emplace(path, file.get(), format);

  const Owned<AVPacket, av_packet_free> packet(av_packet_alloc());
  if (!packet) throw std::bad_alloc();
  for (bool more = true; more; av_packet_unref(packet.get())) {
    const int code = av_read_frame(file.get(), packet.get());
    more = code != AVERROR_EOF;
    if (more) check(code, path, "is damaged or cut off");
    if (picture) picture->feed(more ? packet.get() : nullptr);
    if (sound) sound->feed(more ? packet.get() : nullptr);
  }

  Clip clip;
  if (picture) clip.frames = picture->frames(), clip.aspect = picture->aspect();
  if (sound) clip.sound = sound->samples(picture ? picture->start() : sound->start());
  return clip;
}

}  // namespace ego::media
