#pragma once

#include <array>
#include <atomic>
#include <cstdlib>
#include <string_view>
#include <vector>

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include "ego/base/error.hpp"

namespace ego {

/// The instruction sets that kernels are built for, slowest first. The baseline is SSE2 on x86-64, NEON on
/// AArch64, and elsewhere whatever the compiler makes of four-float vectors. The last two add products of
/// bytes to AVX-512 and to NEON.
enum class Isa { baseline, avx2, avx512, vnni, dot };

constexpr std::string_view name(Isa isa) {
#if defined(__x86_64__)
  constexpr const char* kBaseline = "sse2";
#elif defined(__aarch64__)
  constexpr const char* kBaseline = "neon";
#else
  constexpr const char* kBaseline = "portable";
#endif
  return std::array{kBaseline, "avx2", "avx512", "avx512-vnni", "neon-dot"}[static_cast<std::size_t>(isa)];
}

/// Those that this CPU runs, slowest first.
inline std::vector<Isa> supported_isas() {
  std::vector<Isa> isas{Isa::baseline};
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("f16c"))
    return isas;
  isas.push_back(Isa::avx2);
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512dq")) return isas;
  isas.push_back(Isa::avx512);
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vnni")) isas.push_back(Isa::vnni);
#elif defined(__ARM_FEATURE_DOTPROD)
  isas.push_back(Isa::dot);
#elif defined(__aarch64__) && defined(__linux__)
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) isas.push_back(Isa::dot);
#endif
  return isas;
}

namespace detail {

inline Isa supported_isa(std::string_view op, std::string_view wanted) {
  std::vector<std::string_view> names;
  for (const Isa isa : supported_isas()) {
    if (name(isa) == wanted) return isa;
    names.push_back(name(isa));
  }
  fail(op, "this CPU runs ", join(names), ", not '", wanted, "'");
}

inline std::atomic<Isa>& chosen_isa() {
  static std::atomic<Isa> isa = [] {
    const char* forced = std::getenv("EGO_ISA");
    return forced != nullptr && *forced != 0 ? supported_isa("EGO_ISA", forced) : supported_isas().back();
  }();
  return isa;
}

}  // namespace detail

/// The fastest supported set, unless EGO_ISA or set_isa() names another.
inline Isa active_isa() { return detail::chosen_isa().load(std::memory_order_relaxed); }

/// Call it only while no op runs.
inline void set_isa(Isa isa) { detail::chosen_isa() = detail::supported_isa("set_isa", name(isa)); }

}  // namespace ego
