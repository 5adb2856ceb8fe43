#pragma once

#include <cstdint>

#include <ego/io/files.hpp>
#include <ego/tensor/tensor.hpp>

namespace ego::media {

/// What to make of a file. A rate of 0 leaves that stream out.
struct Format {
  double frame_rate = 0;
  Index height = 0, width = 0;  // whole frames are scaled to this
  int sample_rate = 0;
  double longest = 600;  // seconds; a longer file is refused
};

/// Both streams start at the first frame, or without one at the first sound.
struct Clip {
  Tensor<std::uint8_t> frames;  // grey: [frames, 1, height, width]
  Tensor<std::int16_t> sound;   // mono: [samples, 1]
  double aspect = 0;            // the stored picture's width over its height
};

/// Decodes and resamples with FFmpeg. Throws an Error that names the file if it is foreign, damaged or cut
/// off, or lacks a wanted stream.
Clip decode(const Path& path, const Format& format);

}  // namespace ego::media
