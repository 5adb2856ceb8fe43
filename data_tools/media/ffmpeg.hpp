#pragma once

#include <array>
#include <memory>
#include <optional>

#include "media/decode.hpp"

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
}

// What the decoders of picture and sound share.
namespace ego::media {

template <class T, void (*Free)(T**)>
struct Release {
  void operator()(T* object) const { Free(&object); }
};
template <class T, void (*Free)(T**)>
using Owned = std::unique_ptr<T, Release<T, Free>>;

inline void check(int code, const Path& path, const char* problem) {
  if (code >= 0) return;
  std::array<char, AV_ERROR_MAX_STRING_SIZE> cause{};
  av_strerror(code, cause.data(), cause.size());
  fail_in(path, problem, " (", cause.data(), ")");
}

/// Null if there is none. An album's cover is no picture.
inline AVStream* best_stream(AVFormatContext* file, AVMediaType type) {
  const int index = av_find_best_stream(file, type, -1, -1, nullptr, 0);
  return index < 0 || (file->streams[index]->disposition & AV_DISPOSITION_ATTACHED_PIC) != 0
             ? nullptr
             : file->streams[index];
}

/// The decoder of one stream, which hands each frame to take() with its time in seconds.
class Track {
 public:
  Track(const Track&) = delete;
  Track& operator=(const Track&) = delete;
  virtual ~Track() = default;

  /// Null for the end.
  void feed(const AVPacket* packet) {
    if (packet != nullptr && packet->stream_index != stream_->index) return;
    if (packet != nullptr && (packet->flags & AV_PKT_FLAG_CORRUPT) != 0)
      fail_in(path_, "is damaged or cut off after ", length(), " s");
    check(avcodec_send_packet(codec_.get(), packet), path_, "is damaged or cut off");
    for (int code = 0; (code = avcodec_receive_frame(codec_.get(), frame_.get())) != AVERROR(EAGAIN) &&
                       code != AVERROR_EOF;) {
      check(code, path_, "is damaged or cut off");
      const std::int64_t stamp = frame_->best_effort_timestamp;
      const double time =
          stamp == AV_NOPTS_VALUE ? end_ : static_cast<double>(stamp) * av_q2d(stream_->time_base);
      if (!start_) start_ = time;
      if (time - *start_ > format_.longest)
        fail_in(path_, "is longer than the limit of ", format_.longest, " s");
      end_ = time + take(*frame_, time - *start_);
    }
    if (packet == nullptr && !start_) fail_in(path_, "has no ", what_);
  }

  /// In the file's own time, once there has been a frame.
  std::optional<double> start() const { return start_; }
  double length() const { return end_ - start_.value_or(0); }

  /// After the whole file.
  void check_complete() const {
    const double promised = static_cast<double>(stream_->duration) * av_q2d(stream_->time_base);
    if (length() < promised - 0.5)
      fail_in(path_, "is cut off: its ", what_, " ends after ", length(), " of ", promised, " s");
  }

 protected:
  Track(Path path, AVFormatContext* file, AVMediaType type, const Format& format)
      : path_(std::move(path)),
        format_(format),
        stream_(best_stream(file, type)),
        what_(type == AVMEDIA_TYPE_VIDEO ? "picture" : "sound") {
    if (stream_ == nullptr) fail_in(path_, "has no ", what_);
    const AVCodec* decoder = avcodec_find_decoder(stream_->codecpar->codec_id);
    if (decoder == nullptr) fail_in(path_, "this FFmpeg has no decoder for its ", what_);
    codec_.reset(avcodec_alloc_context3(decoder));
    if (!codec_ || !frame_) throw std::bad_alloc();
    check(avcodec_parameters_to_context(codec_.get(), stream_->codecpar), path_, "cannot be decoded");
    codec_->pkt_timebase = stream_->time_base;
    codec_->thread_count = type == AVMEDIA_TYPE_VIDEO ? decoder_threads.load() : 1;
    check(avcodec_open2(codec_.get(), decoder, nullptr), path_, "cannot be decoded");
  }

  /// Returns how long the frame lasts. It may take the frame's contents.
  virtual double take(AVFrame& frame, double time) = 0;

  Path path_;
  const Format& format_;
  AVStream* stream_;

 private:
  const char* what_;
  Owned<AVCodecContext, avcodec_free_context> codec_;
  Owned<AVFrame, av_frame_free> frame_{av_frame_alloc()};
  std::optional<double> start_;
  double end_ = 0;
};

}  // namespace ego::media
