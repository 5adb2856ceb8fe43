#pragma once

#include <atomic>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "ego/base/error.hpp"

namespace ego {

/// The instruction sets that kernels are built for, slowest first. The baseline is SSE2 on x86-64, and
/// elsewhere whatever the compiler makes of four-float vectors.
enum class Isa { baseline, avx2, avx512 };

constexpr std::string_view name(Isa isa) {
#if defined(__x86_64__)
  return isa == Isa::avx512 ? "avx512" : isa == Isa::avx2 ? "avx2" : "sse2";
#else
  return isa == Isa::avx512 ? "avx512" : isa == Isa::avx2 ? "avx2" : "portable";
#endif
}

/// Those that this CPU runs, slowest first.
inline std::vector<Isa> supported_isas() {
  std::vector<Isa> isas{Isa::baseline};
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return isas;
  isas.push_back(Isa::avx2);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")) isas.push_back(Isa::avx512);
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
