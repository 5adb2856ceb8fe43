#pragma once

#include <vector>

#include <ego/data/schema.hpp>

#include "files/spool.hpp"
#include "media/decode.hpp"

// From a file to a recording's tensors. Importers and predict both go through here.
namespace ego::media {

/// One video sensor's frames as a set holds them, raw or as JPEG.
class FrameStore {
 public:
  FrameStore(Sensor sensor, const Path& scratch)
      : sensor_(std::move(sensor)), bytes_(scratch), ranges_(scratch) {}

  Index count() const { return count_; }
  /// Undefined for a black one.
  void add(const Tensor<std::uint8_t>& frame);
  void put_in(TensorMap& tensors);

 private:
  Sensor sensor_;
  Spool bytes_, ranges_;
  Index count_ = 0;
};

struct Recorded {
  TensorMap tensors;
  double seconds = 0;  // of the picture if there is one, else of the sound
};

/// Reads the first video sensor and the first audio sensor among `sensors`. Of `format`, the rates and sizes
/// are set here. Long recordings wait in files in `scratch`.
Recorded record(const Path& file, const std::vector<Sensor>& sensors, const Path& scratch,
                Format format = {});

/// The same, but a stream that the file lacks is black or silent.
Recorded record_what_is_there(const Path& file, const std::vector<Sensor>& sensors, const Path& scratch,
                              double end = 1e9);

/// Black frames or silence.
void add_blank(TensorMap& tensors, const Sensor& sensor, double seconds, const Path& scratch);

/// What a second of them takes in a set. For JPEG it is generous.
double bytes_per_second(const std::vector<Sensor>& sensors);

}  // namespace ego::media
