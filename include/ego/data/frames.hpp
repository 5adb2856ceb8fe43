#pragma once

#include <cstring>
#include <span>
#include <string>

#include "ego/data/schema.hpp"
#include "ego/tensor/any_tensor.hpp"

// A large set keeps its pictures as JPEG: SENSOR is then I64 [frames, 2], where each starts and ends in the
// bytes of SENSOR.jpeg. A frame of no bytes is black.
namespace ego {

/// Fills planes [channels, height, width], or returns false. <ego/data/jpeg.hpp> sets it.
inline bool (*jpeg_decoder)(std::span<const std::byte> bytes, const Shape& shape,
                            std::byte* planes) = nullptr;

/// Writes one sample of a video or a series to `out`. The recording's tensors have been checked.
inline void read_sample(const TensorMap& tensors, const Sensor& sensor, Index index, std::byte* out,
                        const std::string& place) {
  const AnyTensor& stored = tensors.at(sensor.name);
  const Index size = sensor.shape.numel() * element_size(sensor.stored_type());
  if (stored.dtype() != DType::i64) return void(std::memcpy(out, stored.raw() + index * size, size));
  const AnyTensor& bytes = tensors.at(sensor.jpeg_name());
  const Index* range = reinterpret_cast<const Index*>(stored.raw()) + 2 * index;
  if (range[0] == range[1]) return void(std::memset(out, 0, size));
  if (jpeg_decoder == nullptr)
    fail_in(place,
            "holds JPEG pictures; include <ego/data/jpeg.hpp> to read them, or import with --pictures raw");
  if (range[0] < 0 || range[0] > range[1] || range[1] > bytes.numel() ||
      !jpeg_decoder({bytes.raw() + range[0], bytes.raw() + range[1]}, sensor.shape, out))
    fail_in(place, "frame ", index, " of '", sensor.name, "' is not a JPEG picture of ", sensor.shape);
}

}  // namespace ego
