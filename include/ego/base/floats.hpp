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
#if defined(__SSE2__) || defined(__aarch64__)
  FlushDenormals() : before_(mode()) {
    if (changes()) set_mode(before_ | kFlush);
  }
  ~FlushDenormals() {
    if (changes()) set_mode(before_);
  }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
#if defined(__SSE2__)
  static constexpr std::uint64_t kFlush = 0x8040;  // results and operands
  static std::uint64_t mode() { return __builtin_ia32_stmxcsr(); }
  static void set_mode(std::uint64_t bits) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(bits)); }
#else
  static constexpr std::uint64_t kFlush = 1 << 24;
  static std::uint64_t mode() {
    std::uint64_t bits = 0;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return bits;
  }
  static void set_mode(std::uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits) : "memory"); }
#endif
  bool changes() const { return (before_ & kFlush) != kFlush; }
  std::uint64_t before_;
#endif
};

}  // namespace ego
