#pragma once

// kernels/integer.inl for each set of byte instructions. A set gives its tile, and:
//   dot(sum, a, b): each lane of `sum` plus the products of its four bytes in a and b.
//   dot_two(sum, a, b, c, d): the same for two words of a roomy b.
//   bytes(a, b, c, d): all their lanes in order, each cut to 0..255.

#if defined(__x86_64__)

namespace ego::kernels::baseline::integer {
inline constexpr int kRows = 3, kVectors = 2;
inline constexpr std::uint8_t kFlip = 0;
EGO_INLINE Ints dot(Ints sum, Ints a, Ints b) {
  const auto x = __m128i(a), w = __m128i(b);
  return sum + Ints(_mm_madd_epi16(__m128i(a & 0xff00ff), _mm_srai_epi16(_mm_slli_epi16(w, 8), 8))) +
         Ints(_mm_madd_epi16(_mm_srli_epi16(x, 8), _mm_srai_epi16(w, 8)));
}
EGO_INLINE Ints bytes(Ints a, Ints b, Ints c, Ints d) {
  return Ints(
      _mm_packus_epi16(_mm_packs_epi32(__m128i(a), __m128i(b)), _mm_packs_epi32(__m128i(c), __m128i(d))));
}
EGO_INLINE Ints dot_two(Ints sum, Ints a, Ints b, Ints c, Ints d) { return dot(dot(sum, a, b), c, d); }
#include "ego/kernels/integer.inl"
}  // namespace ego::kernels::baseline::integer

EGO_BEGIN_AVX2
namespace ego::kernels::avx2::integer {
inline constexpr int kRows = 4, kVectors = 2;
inline constexpr std::uint8_t kFlip = 0;
EGO_INLINE Ints dot(Ints sum, Ints a, Ints b) {
  return sum + Ints(_mm256_madd_epi16(_mm256_maddubs_epi16(__m256i(a), __m256i(b)), _mm256_set1_epi16(1)));
}
EGO_INLINE Ints bytes(Ints a, Ints b, Ints c, Ints d) {
  const __m256i by_half = _mm256_packus_epi16(_mm256_packs_epi32(__m256i(a), __m256i(b)),
                                              _mm256_packs_epi32(__m256i(c), __m256i(d)));
  return Ints(_mm256_permutevar8x32_epi32(by_half, __m256i(Ints{0, 4, 1, 5, 2, 6, 3, 7})));
}
EGO_INLINE Ints dot_two(Ints sum, Ints a, Ints b, Ints c, Ints d) {
  const __m256i fours = _mm256_add_epi16(_mm256_maddubs_epi16(__m256i(a), __m256i(b)),
                                         _mm256_maddubs_epi16(__m256i(c), __m256i(d)));
  return sum + Ints(_mm256_madd_epi16(fours, _mm256_set1_epi16(1)));
}
#include "ego/kernels/integer.inl"
}  // namespace ego::kernels::avx2::integer
EGO_END_TARGET

EGO_BEGIN_VNNI
namespace ego::kernels::avx512::integer {
inline constexpr int kRows = 8, kVectors = 3;
inline constexpr std::uint8_t kFlip = 0;
EGO_INLINE Ints dot(Ints sum, Ints a, Ints b) {
  return Ints(_mm512_dpbusd_epi32(__m512i(sum), __m512i(a), __m512i(b)));
}
EGO_INLINE Ints bytes(Ints a, Ints b, Ints c, Ints d) {
  const __m512i by_quarter = _mm512_packus_epi16(_mm512_packs_epi32(__m512i(a), __m512i(b)),
                                                 _mm512_packs_epi32(__m512i(c), __m512i(d)));
  return Ints(_mm512_maskz_permutexvar_epi32(
      kAll, __m512i(Ints{0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15}), by_quarter));
}
EGO_INLINE Ints dot_two(Ints sum, Ints a, Ints b, Ints c, Ints d) { return dot(dot(sum, a, b), c, d); }
#include "ego/kernels/integer.inl"
}  // namespace ego::kernels::avx512::integer
EGO_END_TARGET

namespace ego::kernels {
inline const IntegerKernels& integers_for(Isa isa) {
  return isa == Isa::vnni       ? avx512::integer::kIntegerKernels
         : isa == Isa::baseline ? baseline::integer::kIntegerKernels
                                : avx2::integer::kIntegerKernels;
}
}  // namespace ego::kernels

#elif defined(__aarch64__)

namespace ego::kernels::baseline {
inline constexpr std::uint8_t kFlip = 0x80;
EGO_INLINE Ints bytes(Ints a, Ints b, Ints c, Ints d) {
  const auto halves = [&](Ints low, Ints high) {
    return vqmovun_s16(vcombine_s16(vqmovn_s32(low), vqmovn_s32(high)));
  };
  return Ints(vcombine_u8(halves(a, b), halves(c, d)));
}
}  // namespace ego::kernels::baseline

namespace ego::kernels::baseline::integer {
inline constexpr int kRows = 4, kVectors = 3;
EGO_INLINE Ints dot(Ints sum, Ints a, Ints b) {
  const auto x = int8x16_t(a), w = int8x16_t(b);
  return vpadalq_s16(sum, vpaddq_s16(vmull_s8(vget_low_s8(x), vget_low_s8(w)), vmull_high_s8(x, w)));
}
EGO_INLINE Ints dot_two(Ints sum, Ints a, Ints b, Ints c, Ints d) { return dot(dot(sum, a, b), c, d); }
#include "ego/kernels/integer.inl"
}  // namespace ego::kernels::baseline::integer

EGO_BEGIN_TARGET("arch=armv8.2-a+dotprod")
namespace ego::kernels::baseline::dot_product {
inline constexpr int kRows = 8, kVectors = 3;
EGO_INLINE Ints dot(Ints sum, Ints a, Ints b) { return vdotq_s32(sum, int8x16_t(a), int8x16_t(b)); }
EGO_INLINE Ints dot_two(Ints sum, Ints a, Ints b, Ints c, Ints d) { return dot(dot(sum, a, b), c, d); }
#include "ego/kernels/integer.inl"
}  // namespace ego::kernels::baseline::dot_product
EGO_END_TARGET

namespace ego::kernels {
inline const IntegerKernels& integers_for(Isa isa) {
  return isa == Isa::dot ? baseline::dot_product::kIntegerKernels : baseline::integer::kIntegerKernels;
}
}  // namespace ego::kernels

#else

namespace ego::kernels {
inline const IntegerKernels& integers_for(Isa /*isa*/) {
  static constexpr IntegerKernels kReference;
  return kReference;
}
}  // namespace ego::kernels

#endif
