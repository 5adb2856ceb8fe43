#pragma once

#include <bit>
#include <cstdint>

namespace ego {

/// Reads the bits, so it still works when the caller compiles with -ffast-math.
inline bool is_finite(double x) {
  const volatile auto bits = std::bit_cast<std::uint64_t>(x);
  return (bits >> 52 & 0x7ff) != 0x7ff;
}

/// IEEE half precision, as files store it.
struct Half {
  std::uint16_t bits;

  static Half nearest(float x) { return {std::bit_cast<std::uint16_t>(static_cast<_Float16>(x))}; }

  explicit operator float() const {
    const std::uint32_t exponent = bits >> 10 & 0x1fU, fraction = bits & 0x3ffU;
    const std::uint32_t wide_exponent = exponent == 0x1f ? 0xff : exponent + 112;
    const float size = exponent == 0 ? static_cast<float>(fraction) * 0x1p-24F
                                     : std::bit_cast<float>(wide_exponent << 23 | fraction << 13);
    return (bits & 0x8000U) != 0 ? -size : size;
  }
};

/// The upper half of a float.
struct BFloat16 {
  std::uint16_t bits;

  explicit operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }
};

/// While it lives, this thread treats denormals as zero: they slow x86 arithmetic manyfold.
class FlushDenormals {
 public:
#if defined(__SSE2__)
  FlushDenormals() : before_(__builtin_ia32_stmxcsr()) {
    if (changes()) __builtin_ia32_ldmxcsr(before_ | kFlush);
  }
  ~FlushDenormals() {
    if (changes()) __builtin_ia32_ldmxcsr(before_);
  }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
  static constexpr unsigned kFlush = 0x8040;  // results and operands
  bool changes() const { return (before_ & kFlush) != kFlush; }
  unsigned before_;
#endif
};

}  // namespace ego
