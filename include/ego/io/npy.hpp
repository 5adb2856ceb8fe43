#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "ego/io/stored.hpp"

// NumPy's .npy format: a magic string, a Python dict that describes the array, then the values.
namespace ego {
namespace detail {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// In DType's order. NumPy has no bfloat16.
inline constexpr std::array<std::string_view, 13> kNpyTypes = {
    "|b1", "|u1", "|i1", "<u2", "<i2", "<u4", "<i4", "<u8", "<i8", "<f2", "", "<f4", "<f8"};

/// What stands between `open` and `close` after a key of the header.
inline std::string_view npy_field(const Path& path, std::string_view header, std::string_view key, char open,
                                  std::string_view close) {
  const std::size_t begin = header.find(open, header.find(':', header.find(key)));
  const std::size_t end = begin == header.npos ? begin : header.find_first_of(close, begin + 1);
  if (end == header.npos) fail_in(path, "its header has no ", key);
  return header.substr(begin + 1, end - begin - 1);
}

inline Shape npy_shape(const Path& path, std::string sizes) {
  std::ranges::replace(sizes, ',', ' ');
  std::istringstream in(sizes + " ;");
  std::vector<Index> values;
  for (Index size = 0; in >> std::ws && in.peek() != ';'; values.push_back(size)) {
    if (!(in >> size)) fail_in(path, "its shape (", sizes, ") is not a list of sizes");
  }
  try {
    return stored_shape(values);
  } catch (const ShapeError& error) {
    fail_in(path, error.what());
  }
}

}  // namespace detail

/// Maps the file. A Fortran-ordered array comes with transposed strides.
inline AnyTensor load_npy(const Path& path) {
  const Bytes file = map_file(path);
  if (file.size < 12 || !file.view().starts_with(detail::kNpyMagic)) fail_in(path, "is not a .npy file");
  const std::size_t start = file.view()[6] == 1 ? 10 : 12;  // later versions have a wider length
  std::uint32_t length = 0;
  std::memcpy(&length, file.data.get() + 8, start - 8);
  if (length > file.size - start) fail_in(path, "the file is cut off inside its header");
  const std::string_view header = file.view().substr(start, length);

  const std::string_view type = detail::npy_field(path, header, "descr", '\'', "'");
  const auto* known = std::find(detail::kNpyTypes.begin(), detail::kNpyTypes.end(), type);
  if (type.empty() || known == detail::kNpyTypes.end())
    fail_in(path, "its type '", type, "' is not a little-endian number or a bool");
  const auto dtype = static_cast<DType>(known - detail::kNpyTypes.begin());
  const Shape shape =
      detail::npy_shape(path, std::string(detail::npy_field(path, header, "shape", '(', ")")));
  const bool fortran = detail::npy_field(path, header, "fortran_order", ':', ",}").contains("True");
  Dims order;
  for (Index axis = 0; axis < shape.rank(); ++axis) order.push_back(fortran ? shape.rank() - 1 - axis : axis);

  const auto present = static_cast<Index>(file.size - start - length),
             needed = shape.numel() * element_size(dtype);
  if (present < needed)
    fail_in(path, "the file is cut off: ", shape, " needs ", needed, " bytes, but has ", present);
  return detail::stored_tensor(file, start + length, dtype, shape, order);
}

inline void save_npy(const Path& path, const AnyTensor& x) {
  const std::string_view type = detail::kNpyTypes[static_cast<std::size_t>(x.dtype())];
  if (type.empty()) fail("save_npy", "NumPy has no ", name(x.dtype()), "; cast the tensor first");
  std::string header = text("{'descr': '", type, "', 'fortran_order': False, 'shape': (", join(x.shape()),
                            x.rank() == 1 ? "," : "", "), }");
  header.resize(round_up(std::ssize(header) + 11, 64) - 11, ' ');  // the values start at a multiple of 64
  header += '\n';
  write_file(path, [&](std::ostream& out) {
    out << detail::kNpyMagic << '\1' << '\0' << static_cast<char>(header.size() % 256)
        << static_cast<char>(header.size() / 256) << header;
    detail::write_values(out, x);
  });
}

}  // namespace ego
