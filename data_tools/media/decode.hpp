#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <span>

#include <ego/io/files.hpp>
#include <ego/tensor/tensor.hpp>

// FFmpeg. Errors name the file, and say if it is missing, foreign, damaged or cut off.
namespace ego::media {

/// What a file says of itself.
struct Probe {
  double seconds = 0;           // 0 if it does not say
  Index height = 0, width = 0;  // upright; 0 without a picture
  int channels = 0;             // 0 without sound
};

Probe probe(const Path& path);

/// What to make of a file. A rate of 0 leaves that stream out. Times count from the first frame or, without a
/// picture, from the first sound.
struct Format {
  double frame_rate = 0;
  Index height = 0,
        width = 0;  // whole frames are turned upright and scaled to this; 0 for their own size, up to 1280
  int sample_rate = 0;
  double longest = 24 * 3600;  // seconds; a longer file is refused
  Index colours = 1;           // grey, or 3 for RGB
  Index channels = 1;          // 1 is the mean of all; otherwise the file must have as many
  double start = 0, end = 1e9;
  Index margin = 0;                       // pixels at the left that are not part of the picture
  std::function<double(double)> clock{};  // from a frame's time in the file to its true one
  bool lenient = false;                   // a stream that the file lacks is left out
};

struct Sink {
  /// The picture that shows at the middle of each frame: [colours, height, width], valid during the call.
  std::function<void(const Tensor<std::uint8_t>&)> picture;
  /// Interleaved. Where the file has no sound for a while, it is silent.
  std::function<void(std::span<const std::int16_t>)> sound{};
  /// Before either.
  std::function<void(const Probe&)> start{};
};

/// How many threads a decoder may use. An import that reads several files at once lowers it.
inline std::atomic<int> decoder_threads = 0;  // 0 leaves it to FFmpeg

/// Throws if the file lacks a wanted stream. It may be a pipe; "-" is standard input.
Probe decode(const Path& path, Format format, const Sink& sink);

}  // namespace ego::media
