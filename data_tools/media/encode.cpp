#include <vector>

#include "media/encode.hpp"
#include "media/ffmpeg.hpp"

extern "C" {
#include <libavutil/opt.h>
#include <libswscale/swscale.h>
}

namespace ego::media {

class Encoder::State {
 public:
  State(const Path& path, int height, int width, double frame_rate, int sample_rate)
      : path_(path), partial_(text(path.string(), ".partial-", ::getpid())), file_(nullptr, close) {
    AVFormatContext* made = nullptr;
    must(avformat_alloc_output_context2(&made, nullptr, "mp4", nullptr));
    file_.reset(made);
    const AVCodec* best = avcodec_find_encoder_by_name("libx264");
    open(picture_, best != nullptr ? best : avcodec_find_encoder(AV_CODEC_ID_MPEG4),
         [&](AVCodecContext& c, AVFrame& f) {
           f.height = c.height = height, f.width = c.width = width, f.format = c.pix_fmt = AV_PIX_FMT_YUV420P;
           c.time_base = av_inv_q(av_d2q(frame_rate, 60000)), c.colorspace = AVCOL_SPC_SMPTE170M;
           c.bit_rate = std::llround(0.15 * frame_rate * height * width) + 100'000;
           if (best != nullptr) av_opt_set(c.priv_data, "preset", "veryfast", 0);
         });
    open(sound_, avcodec_find_encoder(AV_CODEC_ID_AAC), [&](AVCodecContext& c, AVFrame& f) {
      f.sample_rate = c.sample_rate = sample_rate, f.format = c.sample_fmt = AV_SAMPLE_FMT_FLTP,
      f.nb_samples = kSamples;
      av_channel_layout_default(&c.ch_layout, 1), av_channel_layout_default(&f.ch_layout, 1);
      c.time_base = {1, sample_rate}, c.bit_rate = 48000;
    });
    scaler_.reset(sws_getContext(width, height, AV_PIX_FMT_RGB24, width, height, AV_PIX_FMT_YUV420P,
                                 SWS_BILINEAR, nullptr, nullptr, nullptr));
    if (!scaler_) fail_in(path, "cannot hold a picture of ", width, " x ", height);
    must(avio_open(&made->pb, ("file:" + partial_.string()).c_str(), AVIO_FLAG_WRITE));
    must(avformat_write_header(made, nullptr));
  }
  ~State() { ::unlink(partial_.c_str()); }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  void add(const Tensor<std::uint8_t>& pixels, std::span<const std::int16_t> sound) {
    const std::array<const std::uint8_t*, 4> planes{pixels.data()};
    const std::array<int, 4> strides{static_cast<int>(pixels.stride(0))};
    AVFrame& frame = *picture_.frame;
    must(av_frame_make_writable(&frame));
    must(
        sws_scale(scaler_.get(), planes.data(), strides.data(), 0, frame.height, frame.data, frame.linesize));
    send(picture_, &frame), ++frame.pts;
    for (const float sample : sound) {
      if (filled_ == 0) must(av_frame_make_writable(sound_.frame.get()));
      reinterpret_cast<float*>(sound_.frame->data[0])[filled_] = sample / 32768;
      if (++filled_ == kSamples)
        send(sound_, sound_.frame.get()), sound_.frame->pts += std::exchange(filled_, 0);
    }
  }

  void finish() {
    sound_.frame->nb_samples = filled_;
    if (filled_ > 0) send(sound_, sound_.frame.get());
    send(picture_, nullptr), send(sound_, nullptr);
    must(av_write_trailer(file_.get()));
    must(avio_closep(&file_->pb));
    std::filesystem::rename(partial_, path_);
  }

 private:
  static constexpr int kSamples = 1024;  // in a frame of AAC

  struct Output {
    Owned<AVCodecContext, avcodec_free_context> codec;
    Owned<AVFrame, av_frame_free> frame{av_frame_alloc()};
    AVStream* stream = nullptr;
  };

  static void close(AVFormatContext* file) { avio_closep(&file->pb), avformat_free_context(file); }
  void must(int code) const { check(code, path_, "cannot write"); }

  template <class Describe>
  void open(Output& out, const AVCodec* encoder, const Describe& describe) {
    if (encoder == nullptr) fail_in(path_, "this FFmpeg has no encoder for it");
    out.codec.reset(avcodec_alloc_context3(encoder));
    out.stream = avformat_new_stream(file_.get(), nullptr);
    if (!out.codec || !out.frame || out.stream == nullptr || !packet_) throw std::bad_alloc();
    describe(*out.codec, *out.frame);
    out.codec->flags |= AV_CODEC_FLAG_GLOBAL_HEADER, out.codec->thread_count = 0;
    out.stream->time_base = out.codec->time_base, out.frame->pts = 0;
    must(avcodec_open2(out.codec.get(), encoder, nullptr));
    must(avcodec_parameters_from_context(out.stream->codecpar, out.codec.get()));
    must(av_frame_get_buffer(out.frame.get(), 0));
  }

  void send(const Output& out, const AVFrame* frame) {
    must(avcodec_send_frame(out.codec.get(), frame));
    for (int code = 0; (code = avcodec_receive_packet(out.codec.get(), packet_.get())) != AVERROR(EAGAIN) &&
                       code != AVERROR_EOF;) {
      must(code);
      if (&out == &picture_) packet_->duration = 1;
      av_packet_rescale_ts(packet_.get(), out.codec->time_base, out.stream->time_base);
      packet_->stream_index = out.stream->index;
      must(av_interleaved_write_frame(file_.get(), packet_.get()));
    }
  }

  Path path_, partial_;
  std::unique_ptr<AVFormatContext, void (*)(AVFormatContext*)> file_;
  Output picture_, sound_;
  Owned<AVPacket, av_packet_free> packet_{av_packet_alloc()};
  std::unique_ptr<SwsContext, decltype(&sws_freeContext)> scaler_{nullptr, sws_freeContext};
  int filled_ = 0;
};

Encoder::Encoder(const Path& path, Index height, Index width, double frame_rate, int sample_rate)
    : state_(std::make_unique<State>(path, height / 2 * 2, width / 2 * 2, frame_rate, sample_rate)) {}
Encoder::~Encoder() = default;
void Encoder::add(const Tensor<std::uint8_t>& pixels, std::span<const std::int16_t> sound) {
  state_->add(pixels, sound);
}
void Encoder::finish() { state_->finish(); }

}  // namespace ego::media
