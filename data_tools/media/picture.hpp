#pragma once

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include <ego/ops/index.hpp>

#include "media/ffmpeg.hpp"

extern "C" {
#include <libswscale/swscale.h>
}

namespace ego::media {

/// How a stored picture is shown: with its axes swapped, and then mirrored along either.
struct Orientation {
  bool swapped = false, mirrored = false, upside_down = false;

  explicit Orientation(const AVStream& stream) {
#if LIBAVFORMAT_VERSION_MAJOR >= 61
    const AVPacketSideData* side = av_packet_side_data_get(
        stream.codecpar->coded_side_data, stream.codecpar->nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);
    const std::uint8_t* data = side != nullptr ? side->data : nullptr;
#else
    const std::uint8_t* data = av_stream_get_side_data(&stream, AV_PKT_DATA_DISPLAYMATRIX, nullptr);
#endif
    if (data == nullptr) return;
    std::array<std::int32_t, 9> m{};  // a stored (x, y) shows at (m[0] x + m[3] y, m[1] x + m[4] y)
    std::memcpy(m.data(), data, sizeof m);
    swapped = std::abs(m[1]) > std::abs(m[0]);
    mirrored = m[swapped ? 3 : 0] < 0, upside_down = m[swapped ? 1 : 4] < 0;
  }
};

/// Frames at a steady rate. Only those that are handed on are scaled.
class Picture : public Track {
 public:
  Picture(const Path& path, AVFormatContext* file, const Format& format, const Sink& sink)
      : Track(path, file, AVMEDIA_TYPE_VIDEO, format),
        sink_(sink),
        turn_(*stream_),
        height_(turn_.swapped ? format.width : format.height),
        width_(turn_.swapped ? format.height : format.width),
        stride_(round_up(width_ * format.colours, 64) + 64),
        scaled_(zeros<std::uint8_t>({(height_ + 1) * stride_})),
        usual_(av_q2d(av_guess_frame_rate(file, stream_, nullptr))) {
    if (!showing_) throw std::bad_alloc();
  }
  ~Picture() override { sws_freeContext(scaler_); }

  bool done() const { return middle() >= format_.end; }
  void finish() {
    show_until(true_time(length()));
    if (count_ == 0) show();
  }

 private:
  double true_time(double time) const { return format_.clock ? format_.clock(time) : time; }
  double middle() const { return format_.start + (static_cast<double>(count_) + 0.5) / format_.frame_rate; }

  double take(AVFrame& frame, double time) override {
    if (showing_->width > 0) show_until(true_time(time));
    av_frame_unref(showing_.get());
    av_frame_move_ref(showing_.get(), &frame);
    upright_ = {};
#if LIBAVFORMAT_VERSION_MAJOR >= 60
    const std::int64_t ticks = showing_->duration;
#else
    const std::int64_t ticks = showing_->pkt_duration;
#endif
    return ticks > 0 ? static_cast<double>(ticks) * av_q2d(stream_->time_base)
                     : 1 / (usual_ > 0 ? usual_ : format_.frame_rate);
  }

  /// A picture that starts just at a frame's middle is that frame's, however the file's clock rounds.
  void show_until(double time) {
    while (middle() < time - 1e-4 && !done()) show();
  }

  void show() {
    if (!upright_.defined()) scale();
    sink_.picture(upright_);
    ++count_;
  }

  void scale() {
    AVFrame& frame = *showing_;
    frame.crop_left = format_.margin;
    check(av_frame_apply_cropping(&frame, AV_FRAME_CROP_UNALIGNED), path_, "its picture cannot be cropped");
    const Index colours = format_.colours;
    const std::array kind{frame.width, frame.height, frame.format, static_cast<int>(frame.colorspace),
                          static_cast<int>(frame.color_range)};
    if (kind != std::exchange(kind_, kind)) {
      scaler_ = sws_getCachedContext(
          scaler_, frame.width, frame.height, static_cast<AVPixelFormat>(frame.format),
          static_cast<int>(width_), static_cast<int>(height_),
          colours == 1 ? AV_PIX_FMT_GRAY8 : AV_PIX_FMT_RGB24, SWS_AREA, nullptr, nullptr, nullptr);
      if (scaler_ == nullptr) fail_in(path_, "its picture cannot be scaled");
      const int* table = sws_getCoefficients(frame.colorspace);
      if (colours == 3)
        sws_setColorspaceDetails(scaler_, table, frame.color_range == AVCOL_RANGE_JPEG ? 1 : 0, table, 1, 0,
                                 1 << 16, 1 << 16);
    }
    const std::array<std::uint8_t*, 4> planes{scaled_.mutable_data()};
    const std::array<int, 4> strides{static_cast<int>(stride_)};
    check(sws_scale(scaler_, frame.data, frame.linesize, 0, frame.height, planes.data(), strides.data()),
          path_, "its picture cannot be scaled");

    const Index down = turn_.swapped ? colours : stride_, across = turn_.swapped ? stride_ : colours;
    upright_ = scaled_.view({colours, format_.height, format_.width}, {1, down, across});
    if (turn_.upside_down) upright_ = flip(upright_, 1);
    if (turn_.mirrored) upright_ = flip(upright_, 2);
  }

  const Sink& sink_;
  Orientation turn_;
  Index height_, width_, stride_,
      count_ = 0;  // before turning; the scaler writes whole vectors, so rows have room after them
  Tensor<std::uint8_t> scaled_, upright_;
  double usual_;  // frames a second
  Owned<AVFrame, av_frame_free> showing_{av_frame_alloc()};
  SwsContext* scaler_ = nullptr;
  std::array<int, 5> kind_{};
};

}  // namespace ego::media
