#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <ostream>
#include <span>

#include "ego/io/files.hpp"
#include "ego/tensor/raw.hpp"

// What the tensor file formats share: little-endian values, packed with no gaps.
namespace ego::detail {

static_assert(std::endian::native == std::endian::little);

/// A shape that a file claims, or a ShapeError.
inline Shape stored_shape(std::span<const Index> sizes) {
  const Shape shape(sizes.data(), sizes.data() + sizes.size());
  checked_numel("load", shape);
  return shape;
}

/// The values at `offset`, which the caller has checked to lie within the file. They stay in the file's
/// memory unless they are unaligned.
inline AnyTensor stored_tensor(const Bytes& file, std::size_t offset, DType dtype, const Shape& shape,
                               const Dims& order) {
  char* start = file.data.get() + offset;
  if (dtype != DType::boolean && std::bit_cast<std::uintptr_t>(start) % element_size(dtype) == 0) {
    return AnyTensor::borrow(dtype, start, shape, dense_strides(shape, order), file.data);
  }
  AnyTensor copy = AnyTensor::allocate(dtype, shape, order);
  std::memcpy(copy.mutable_raw(), start, copy.bytes());
  if (dtype == DType::boolean) {  // a bool that is neither 0 nor 1 is undefined behaviour
    std::transform(start, start + copy.numel(), copy.as<bool>().mutable_data(),
                   [](char c) { return c != 0; });
  }
  return copy;
}

inline void write_values(std::ostream& out, const AnyTensor& x) {
  out.write(reinterpret_cast<const char*>(raw::contiguous(x).raw()), x.bytes());
}

}  // namespace ego::detail
