#pragma once

#include <cstring>
#include <string>

#include <protozero/pbf_reader.hpp>

#include "ego/io/files.hpp"
#include "ego/tensor/create.hpp"

// Opt-in, as it needs protozero.
namespace ego {

/// The float initializers of an ONNX file. Its graph is not read.
inline TensorMap load_onnx_weights(const Path& path) {
  using protozero::pbf_wire_type;
  constexpr auto kNested = pbf_wire_type::length_delimited;
  enum : std::uint8_t {
    kGraph = 7,
    kInitializer = 5,
    kDims = 1,
    kType = 2,
    kName = 8,
    kRawData = 9,
    kFloat = 1
  };
  const Bytes bytes = map_file(path);
  TensorMap weights;
  const auto read_tensor = [&](protozero::pbf_reader own) {
    std::vector<Index> dims;
    std::string name;
    protozero::data_view data;
    std::int32_t type = 0;
    while (own.next()) {
      const auto is = [&](unsigned tag, pbf_wire_type wire) {
        return own.tag() == tag && own.wire_type() == wire;
      };
      is(kDims, pbf_wire_type::varint)   ? dims.push_back(own.get_int64())
      : is(kDims, kNested)               ? dims.append_range(own.get_packed_int64())
      : is(kType, pbf_wire_type::varint) ? void(type = own.get_int32())
      : is(kName, kNested)               ? void(name = own.get_string())
      : is(kRawData, kNested)            ? void(data = own.get_view())
                                         : own.skip();
    }
    if (type != kFloat || std::ranges::contains(dims, 0)) return;
    double size = sizeof(float);
    for (const Index dim : dims) size *= static_cast<double>(std::max<Index>(dim, 0));
    if (dims.size() > kMaxRank || size == 0 || size != static_cast<double>(data.size()))
      fail_in(path, "'", name,
              "' does not hold its values as raw data; convert_weights.py reads other files");
    const Tensor<float> values = empty(Shape(dims.data(), dims.data() + dims.size()));
    std::memcpy(values.mutable_data(), data.data(), data.size());
    weights[name] = values;
  };
  try {
    for (protozero::pbf_reader model(bytes.data.get(), bytes.size); model.next(kGraph, kNested);) {
      for (protozero::pbf_reader graph = model.get_message(); graph.next(kInitializer, kNested);)
        read_tensor(graph.get_message());
    }
  } catch (const protozero::exception& error) {
    fail_in(path, "is not an ONNX file, or is cut off (", error.what(), ")");
  }
  if (weights.empty()) fail_in(path, "holds no ONNX weights");
  return weights;
}

}  // namespace ego
