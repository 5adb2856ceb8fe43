#pragma once

#include <cstdint>

#include <ego/io/files.hpp>

// Made-up sets, which show that the code runs and say nothing of accuracy on real recordings.
namespace ego::simulate {

struct Options {
  Path out;
  std::uint64_t seed = 0;
  std::int64_t recordings = 360;
  bool replace = false;
};

/// Eight gestures. In each, a spot crosses the picture in its own direction while two notes sound. The
/// notes give the class away until babble drowns them, so video is worth its cost only in noise.
void classify(const Options& options);

}  // namespace ego::simulate
