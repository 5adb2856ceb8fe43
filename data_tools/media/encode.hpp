#pragma once

#include <memory>

#include "media/decode.hpp"

namespace ego::media {

/// Writes an MP4 file, a frame at a time. It appears on finish().
class Encoder {
 public:
  /// Odd sides lose a pixel.
  Encoder(const Path& path, Index height, Index width, double frame_rate, int sample_rate);
  ~Encoder();

  /// RGB [height, width, 3], dense; and the mono sound under it.
  void add(const Tensor<std::uint8_t>& pixels, std::span<const std::int16_t> sound);
  void finish();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace ego::media
