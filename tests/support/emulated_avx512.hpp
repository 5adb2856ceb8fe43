#pragma once

// With `-include` of this and -march=x86-64-v3, the AVX-512 and VNNI kernels run through SIMDe on any CPU
// that has AVX2.
#include <cmath>

#include <immintrin.h>
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#define EGO_BEGIN_AVX512 EGO_BEGIN_AVX2
#define EGO_BEGIN_VNNI EGO_BEGIN_AVX2
#define __builtin_cpu_supports(feature) true

// What Debian's SIMDe lacks, lane by lane as Intel's manual defines it.
namespace ego::testing {

template <class Result = __m512, class Lane>
[[gnu::noinline]] Result by_lane(unsigned mask, const Lane& lane) {
  Result result{};
  for (unsigned i = 0; i < sizeof(Result) / 4; ++i) result[i] = (mask >> i & 1) != 0 ? lane(i) : 0;
  return result;
}

}  // namespace ego::testing

#define _mm512_maskz_loadu_ps(mask, p) ego::testing::by_lane(mask, [&](unsigned i) { return (p)[i]; })
#define _mm512_mask_storeu_ps(p, mask, v) \
  ego::testing::by_lane(mask, [&](unsigned i) { return (p)[i] = (v)[i]; })
#define _mm512_maskz_sqrt_ps(mask, v) \
  ego::testing::by_lane(mask, [&](unsigned i) { return std::sqrt((v)[i]); })
#define _mm512_maskz_cvtps_epi32(mask, v) \
  ego::testing::by_lane<__v16si>(mask, [&](unsigned i) { return _mm_cvtss_si32(_mm_set_ss((v)[i])); })
#define _mm512_maskz_cvtph_ps(mask, v) \
  ego::testing::by_lane(mask, [&](unsigned i) { return _cvtsh_ss(__v16hu(v)[i]); })
#undef _mm512_maskz_extractf32x8_ps
#define _mm512_maskz_extractf32x8_ps(mask, v, half) \
  ego::testing::by_lane<__m256>(mask, [&](unsigned i) { return (v)[8 * (half) + i]; })
