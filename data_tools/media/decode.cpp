#include <algorithm>

#include "files/csv_file.hpp"
#include "media/picture.hpp"
#include "media/sound.hpp"

namespace ego::media {
namespace {

Owned<AVFormatContext, avformat_close_input> open(const Path& path) {
  [[maybe_unused]] static const bool quiet = (av_log_set_level(AV_LOG_QUIET), true);
  if (path != "-" && !exists(path)) fail_in(path, "is missing");
  if (path != "-" && !is_fifo(path)) map_data(path);
  AVDictionary* options = nullptr;
  av_dict_set(&options, "protocol_whitelist", path == "-" ? "pipe" : "file",
              0);  // a playlist must not send us to the network
  AVFormatContext* opened = nullptr;
  const int code = avformat_open_input(&opened, (path == "-" ? "pipe:0" : "file:" + path.string()).c_str(),
                                       nullptr, &options);
  av_dict_free(&options);
  check(code, path,
        code == AVERROR_INVALIDDATA || code == AVERROR_EOF ? "is not a video or sound file, or is cut off"
                                                           : "cannot be opened");
  Owned<AVFormatContext, avformat_close_input> file(opened);
  check(avformat_find_stream_info(opened, nullptr), path, "is damaged or cut off");
  return file;
}

Probe describe(AVFormatContext* file) {
  Probe own{std::max(static_cast<double>(file->duration) / AV_TIME_BASE, 0.0)};
  if (const AVStream* sound = best_stream(file, AVMEDIA_TYPE_AUDIO))
    own.channels = sound->codecpar->ch_layout.nb_channels;
  if (const AVStream* picture = best_stream(file, AVMEDIA_TYPE_VIDEO)) {
    own.height = picture->codecpar->height, own.width = picture->codecpar->width;
    if (Orientation(*picture).swapped) std::swap(own.height, own.width);
    if (picture->duration > 0)
      own.seconds = static_cast<double>(picture->duration) * av_q2d(picture->time_base);
  }
  return own;
}

}  // namespace

Probe probe(const Path& path) { return describe(open(path).get()); }

Probe decode(const Path& path, Format format, const Sink& sink) {
  const auto file = open(path);
  const double promised = static_cast<double>(file->duration) / AV_TIME_BASE;
  if (promised > format.longest) fail_in(path, "is longer than the limit of ", format.longest, " s");
  const Probe has = describe(file.get());
  if (sink.start) sink.start(has);
  if (format.lenient && has.channels == 0 && has.width > 0) format.sample_rate = 0;
  if (format.lenient && has.width == 0 && has.channels > 0) format.frame_rate = 0;
  if (format.height == 0) {
    const Index wide = has.width - format.margin, longer = std::max({wide, has.height, Index{1280}});
    format.height = std::max<Index>(has.height * 1280 / longer, 1),
    format.width = std::max<Index>(wide * 1280 / longer, 1);
  }
  std::optional<Picture> picture;
  std::optional<Sound> sound;
  if (format.frame_rate > 0) picture.emplace(path, file.get(), format, sink);
  if (format.sample_rate > 0) sound.emplace(path, file.get(), format, sink, picture ? &*picture : nullptr);

  const Owned<AVPacket, av_packet_free> packet(av_packet_alloc());
  if (!packet) throw std::bad_alloc();
  const auto enough = [&] { return (!picture || picture->done()) && (!sound || sound->done()); };
  double reached = 0;  // by any stream
  for (bool more = true; more && !enough(); av_packet_unref(packet.get())) {
    const int code = av_read_frame(file.get(), packet.get());
    more = code != AVERROR_EOF;
    if (more) check(code, path, "is damaged or cut off");
    if (more && packet->pts != AV_NOPTS_VALUE)
      reached = std::max(reached, static_cast<double>(packet->pts + packet->duration) *
                                      av_q2d(file->streams[packet->stream_index]->time_base));
    if (picture) picture->feed(more ? packet.get() : nullptr);
    if (sound) sound->feed(more ? packet.get() : nullptr);
  }

  if (!enough() && file->duration_estimation_method != AVFMT_DURATION_FROM_BITRATE) {
    if (picture) picture->check_complete();
    if (sound) sound->check_complete();
    if (reached > 0 && reached < promised - 1)
      fail_in(path, "is cut off: it ends after ", reached, " of ", promised, " s");
  }
  if (picture) picture->finish();
  if (sound) sound->finish();
  return describe(file.get());
}

}  // namespace ego::media
