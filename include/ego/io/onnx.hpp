#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "ego/io/stored.hpp"
#include "ego/tensor/create.hpp"

namespace ego {
namespace detail {

/// The fields of a Protocol Buffers message, one after another.
class Fields {
 public:
  Fields(std::string_view message, const Path& path) : rest_(message), path_(path) {}

  bool next() {
    if (rest_.empty()) return false;
    const std::uint64_t key = varint(), wire = key & 7;
    tag = key >> 3, number = wire == 0 || wire == 2 ? varint() : 0;
    const std::uint64_t size = wire == 2 ? std::exchange(number, 0) : wire == 1 ? 8 : wire == 5 ? 4 : 0;
    if (size > rest_.size() || (wire > 2 && wire != 5)) refuse();
    bytes = rest_.substr(0, size), rest_.remove_prefix(size);
    return true;
  }

  std::uint64_t tag = 0, number = 0;
  std::string_view bytes;

 private:
  [[noreturn]] void refuse() const { fail_in(path_, "is not an ONNX file, or is cut off"); }

  std::uint64_t varint() {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const std::uint64_t byte = static_cast<unsigned char>(rest_[0]);
      value |= (byte & 127) << shift, rest_.remove_prefix(1);
      if (byte < 128) return value;
    }
    refuse();
  }

  std::string_view rest_;
  const Path& path_;
};

inline void add_onnx_tensor(TensorMap& weights, std::string_view message, const Path& path) {
  constexpr std::uint64_t kDims = 1, kType = 2, kName = 8, kRawData = 9, kFloat = 1;
  std::vector<Index> dims;
  std::string_view name, data;
  bool floats = false;
  for (Fields field(message, path); field.next() && dims.size() <= kMaxRank;) {
    if (field.tag == kDims) dims.push_back(static_cast<Index>(field.number));
    if (field.tag == kType) floats = field.number == kFloat;
    if (field.tag == kName) name = field.bytes;
    if (field.tag == kRawData) data = field.bytes;
  }
  if (!floats || std::ranges::contains(dims, 0)) return;
  const Shape shape = stored_shape(dims);
  if (shape.numel() * 4 != std::ssize(data))
    fail_in(path, "'", name, "' does not hold its values as raw data; convert_weights.py reads other files");
  const Tensor<float> values = empty(shape);
  std::memcpy(values.mutable_data(), data.data(), data.size());
  weights[std::string(name)] = values;
}

}  // namespace detail

/// The float initializers of an ONNX file. Its graph is not read.
inline TensorMap load_onnx_weights(const Path& path) {
  constexpr std::uint64_t kGraph = 7, kInitializer = 5;
  const Bytes bytes = map_file(path);
  TensorMap weights;
  for (detail::Fields model(bytes.view(), path); model.next();) {
    for (detail::Fields graph(model.tag == kGraph ? model.bytes : "", path); graph.next();) {
      if (graph.tag == kInitializer) detail::add_onnx_tensor(weights, graph.bytes, path);
    }
  }
  if (weights.empty()) fail_in(path, "holds no ONNX weights");
  return weights;
}

}  // namespace ego
