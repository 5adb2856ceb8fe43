#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "ego/io/json.hpp"
#include "ego/io/stored.hpp"

// The safetensors format: the header's length in 8 bytes, a JSON header, then the values.
namespace ego {

using Metadata = std::map<std::string, std::string>;

struct TensorFile {
  TensorMap tensors;
  Metadata metadata;
};

namespace detail {

inline constexpr std::uint64_t kLongestHeader = 100'000'000;

/// The tensor that a header's entry describes, and its bytes within the data, which start at `data`.
inline std::pair<AnyTensor, Range> safetensors_entry(const Bytes& file, std::size_t data,
                                                     const nlohmann::json& entry, const std::string& place) {
  const auto type = entry.at("dtype").get<std::string>();
  const auto* known = std::ranges::find(kDTypeNames, type);
  if (known == kDTypeNames.end()) fail_in(place, "its type ", type, " is not one of ", join(kDTypeNames));
  const auto dtype = static_cast<DType>(known - kDTypeNames.begin());

  const auto whole_numbers = [&](const char* key) {
    const nlohmann::json& list = entry.at(key);
    const bool good = list.is_array() && std::ranges::all_of(list, [](const nlohmann::json& n) {
                        return n.is_number_unsigned() && n.get<Index>() >= 0;
                      });
    if (!good) fail_in(place, "its ", key, " must be a list of whole numbers from 0 up");
    return list.get<std::vector<Index>>();
  };
  Shape shape;
  try {
    shape = stored_shape(whole_numbers("shape"));
  } catch (const ShapeError& error) {
    fail_in(place, error.what());
  }
  const std::vector<Index> offsets = whole_numbers("data_offsets");
  const Index bytes = shape.numel() * element_size(dtype), present = static_cast<Index>(file.size - data);
  if (offsets.size() != 2 || offsets[1] - offsets[0] != bytes) {
    fail_in(place, "its offsets [", join(offsets), "] do not span the ", bytes, " bytes of ", type, " ",
            shape);
  }
  if (offsets[1] > present)
    fail_in(place, "the file is cut off: the tensor ends at byte ", offsets[1], " of ", present,
            " bytes of data");
  return {stored_tensor(file, data + offsets[0], dtype, shape, all_axes(shape.rank())),
          {offsets[0], offsets[1]}};
}

}  // namespace detail

/// The tensors share the bytes' memory. Errors name `place`.
inline TensorFile parse_safetensors(const Bytes& file, const std::string& place) {
  std::uint64_t length = 0;
  if (file.size > 8) std::memcpy(&length, file.data.get(), 8);
  if (file.size <= 8 || file.view()[8] != '{')
    fail_in(place, "is not a safetensors file, or is cut off at its start");
  if (length > detail::kLongestHeader)
    fail_in(place, "is not a safetensors file, or its header is larger than the limit of 100 MB");
  if (length > file.size - 8) fail_in(place, "the file is cut off inside its header of ", length, " bytes");
  check_json_limits(file.view().substr(8, length), place + ": header", length);
  const auto header =
      reading_json(place + ": header", [&] { return nlohmann::json::parse(file.view().substr(8, length)); });

  TensorFile result;
  std::vector<std::pair<Index, Index>> spans;
  for (auto entry = header.begin(); entry != header.end(); ++entry) {
    const std::string within = place + ": '" + entry.key() + "'";
    reading_json(within, [&] {
      if (entry.key() != "__metadata__") {
        const auto [values, span] = detail::safetensors_entry(file, 8 + length, *entry, within);
        result.tensors.emplace(entry.key(), values);
        spans.emplace_back(span.begin, span.end);
      } else if (!entry->is_null()) {
        entry->get_to(result.metadata);
      }
    });
  }
  std::ranges::sort(spans);
  spans.emplace_back(file.size - 8 - length, 0);
  Index covered = 0;
  for (const auto& [begin, end] : spans) {
    if (begin != covered)
      fail_in(place, "its tensors ", begin < covered ? "overlap" : "leave a gap", " at byte ",
              std::min(begin, covered), " of the data");
    covered = end;
  }
  return result;
}

/// Maps the file; values are read when touched. Throws Error for a damaged or foreign file.
inline TensorFile load_safetensors(const Path& path) { return parse_safetensors(map_file(path), path); }

inline void write_safetensors(std::ostream& out, const TensorMap& tensors, const Metadata& metadata = {}) {
  std::vector<const TensorMap::value_type*> entries;
  for (const auto& entry : tensors) entries.push_back(&entry);
  std::ranges::stable_sort(entries, [](const auto* a, const auto* b) {  // so that all are aligned
    return element_size(a->second.dtype()) > element_size(b->second.dtype());
  });

  nlohmann::json header = nlohmann::json::object();
  if (!metadata.empty()) header["__metadata__"] = metadata;
  Index offset = 0;
  for (const auto* entry : entries) {
    const auto& [key, x] = *entry;
    if (key == "__metadata__") fail("save_safetensors", "the format keeps the name __metadata__ for itself");
    header[key] = {{"dtype", name(x.dtype())},
                   {"shape", std::vector(x.shape().begin(), x.shape().end())},
                   {"data_offsets", {offset, offset + x.bytes()}}};
    offset += x.bytes();
  }
  std::string json = reading_json("ego::save_safetensors", [&] { return header.dump(); });
  json.resize(round_up(std::ssize(json), 8), ' ');
  const std::uint64_t length = json.size();
  out.write(reinterpret_cast<const char*>(&length), 8) << json;
  for (const auto* entry : entries) detail::write_values(out, entry->second);
}

inline void save_safetensors(const Path& path, const TensorMap& tensors, const Metadata& metadata = {}) {
  write_file(path, [&](std::ostream& out) { write_safetensors(out, tensors, metadata); });
}

/// The tensors whose names start with `prefix`, without it.
inline TensorMap under(std::string_view prefix, const TensorMap& tensors) {
  TensorMap found;
  for (const auto& [key, x] : tensors) {
    if (key.starts_with(prefix)) found.emplace(key.substr(prefix.size()), x);
  }
  return found;
}

/// The reverse: `prefix` before every name.
inline TensorMap prefixed(const std::string& prefix, const TensorMap& tensors) {
  TensorMap renamed;
  for (const auto& [key, x] : tensors) renamed.emplace(prefix + key, x);
  return renamed;
}

}  // namespace ego
