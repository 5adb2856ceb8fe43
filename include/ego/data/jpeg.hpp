#pragma once

#include <memory>
#include <vector>

#include <turbojpeg.h>

#include "ego/data/frames.hpp"
#include "ego/tensor/create.hpp"
#include "ego/tensor/views.hpp"

// Opt-in, as it needs libturbojpeg. Including it lets loaders read sets that hold JPEG pictures.
namespace ego {
namespace detail {

using JpegHandle = std::unique_ptr<void, decltype(&tjDestroy)>;

inline bool decode_jpeg(std::span<const std::byte> bytes, const Shape& shape, std::byte* planes) {
  thread_local const JpegHandle decoder(tjInitDecompress(), tjDestroy);
  const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
  int width = 0, height = 0, sampling = 0, space = 0;
  if (tjDecompressHeader3(decoder.get(), data, bytes.size(), &width, &height, &sampling, &space) != 0 ||
      height != shape[1] || width != shape[2])
    return false;
  const Tensor<std::uint8_t> pixels = empty<std::uint8_t>({height, width, shape[0]});
  if (tjDecompress2(decoder.get(), data, bytes.size(), pixels.mutable_data(), width, 0, height,
                    shape[0] == 1 ? TJPF_GRAY : TJPF_RGB, 0) != 0)
    return false;
  raw::copy(AnyTensor::borrow(DType::u8, planes, shape, dense_strides(shape)), movedim(pixels, 2, 0));
  return true;
}

inline const bool jpeg_is_read = (jpeg_decoder = decode_jpeg, true);

}  // namespace detail

/// A picture [1 or 3, height, width] with any strides.
inline std::vector<unsigned char> encode_jpeg(const Tensor<std::uint8_t>& picture, int quality = 80) {
  if (picture.rank() != 3 || (picture.dim(0) != 1 && picture.dim(0) != 3))
    fail<ShapeError>("encode_jpeg", "the picture ", picture.shape(), " must be [1 or 3, height, width]");
  thread_local const detail::JpegHandle encoder(tjInitCompress(), tjDestroy);
  const bool grey = picture.dim(0) == 1;
  const int height = static_cast<int>(picture.dim(1)), width = static_cast<int>(picture.dim(2)),
            sampling = grey ? TJSAMP_GRAY : TJSAMP_420;
  std::vector<unsigned char> bytes(tjBufSize(width, height, sampling));
  unsigned char* out = bytes.data();
  unsigned long size = bytes.size();
  if (tjCompress2(encoder.get(), raw::contiguous(movedim(picture, 0, 2)).data(), width, 0, height,
                  grey ? TJPF_GRAY : TJPF_RGB, &out, &size, sampling, quality, TJFLAG_NOREALLOC) != 0)
    fail("encode_jpeg", tjGetErrorStr2(encoder.get()));
  bytes.resize(size);
  return bytes;
}

}  // namespace ego
