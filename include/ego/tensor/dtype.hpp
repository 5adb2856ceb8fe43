#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "ego/base/floats.hpp"
#include "ego/base/index.hpp"

namespace ego {

/// The element types. Ops take float and double; the others are for labels, sensor data and files.
enum class DType { boolean, u8, i8, u16, i16, u32, i32, u64, i64, f16, bf16, f32, f64 };

namespace detail {

using ElementTypes = std::tuple<bool, std::uint8_t, std::int8_t, std::uint16_t, std::int16_t, std::uint32_t,
                                std::int32_t, std::uint64_t, std::int64_t, Half, BFloat16, float, double>;

template <class T, std::size_t I = 0>
constexpr DType find_dtype() {
  if constexpr (std::is_same_v<T, std::tuple_element_t<I, ElementTypes>>) {
    return static_cast<DType>(I);
  } else {
    return find_dtype<T, I + 1>();
  }
}

}  // namespace detail

template <class T>
inline constexpr DType kDTypeOf = detail::find_dtype<T>();

/// As safetensors spells them.
inline constexpr std::array<std::string_view, 13> kDTypeNames = {
    "BOOL", "U8", "I8", "U16", "I16", "U32", "I32", "U64", "I64", "F16", "BF16", "F32", "F64"};

constexpr std::string_view name(DType dtype) { return kDTypeNames[static_cast<std::size_t>(dtype)]; }

/// Calls visit(T{}) with the element type.
template <class Visit>
void visit_dtype(DType dtype, const Visit& visit) {
  std::apply([&](auto... zero) { ((kDTypeOf<decltype(zero)> == dtype ? visit(zero) : void()), ...); },
             detail::ElementTypes{});
}

constexpr Index element_size(DType dtype) {
  constexpr std::array<Index, 13> kSizes = {1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8};
  return kSizes[static_cast<std::size_t>(dtype)];
}

}  // namespace ego
