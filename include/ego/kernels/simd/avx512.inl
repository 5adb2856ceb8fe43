// Sixteen lanes and 32 registers. baseline.inl says what each name does.

EGO_BEGIN_AVX512
namespace ego::kernels::avx512 {

using Vec = float __attribute__((vector_size(64)));
using Ints = std::int32_t __attribute__((vector_size(64)));
using Bits = std::uint32_t __attribute__((vector_size(64)));

inline constexpr Index kLanes = 16;
inline constexpr int kTileRows = 8, kTileVectors = 3;
inline constexpr bool kReadsHalves = true;

// GCC warns about the undefined operand inside its unmasked intrinsics, so these use a full mask.
inline constexpr __mmask16 kAll = 0xffff;

EGO_INLINE Vec splat(float x) { return _mm512_set1_ps(x); }
EGO_INLINE Vec fma(Vec a, Vec b, Vec c) { return _mm512_fmadd_ps(a, b, c); }
EGO_INLINE Vec max(Vec a, Vec b) { return _mm512_maskz_max_ps(kAll, a, b); }
EGO_INLINE Vec min(Vec a, Vec b) { return _mm512_maskz_min_ps(kAll, a, b); }
EGO_INLINE Vec sqrt(Vec x) { return _mm512_maskz_sqrt_ps(kAll, x); }
EGO_INLINE Ints nearest(Vec x) { return reinterpret_cast<Ints>(_mm512_maskz_cvtps_epi32(kAll, x)); }
EGO_INLINE Vec load(const Half* p) {
  return _mm512_maskz_cvtph_ps(kAll, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(p)));
}

EGO_INLINE __mmask16 first_lanes(Index n) { return static_cast<__mmask16>((1U << n) - 1); }
EGO_INLINE Vec load_part(const float* p, Index n) { return _mm512_maskz_loadu_ps(first_lanes(n), p); }
EGO_INLINE void store_part(float* p, Vec v, Index n) { _mm512_mask_storeu_ps(p, first_lanes(n), v); }

EGO_INLINE void transpose(Vec* v) {
  // Interleaving row i with row i + 8, four times over, transposes the square.
  const auto low = reinterpret_cast<__m512i>(Ints{0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23});
  const auto high = reinterpret_cast<__m512i>(reinterpret_cast<Ints>(low) + 8);
  EGO_UNROLL
  for (int round = 0; round < 4; ++round) {
    Vec zipped[16];
    EGO_UNROLL
    for (Index i = 0; i < 8; ++i) {
      zipped[2 * i] = _mm512_permutex2var_ps(v[i], low, v[i + 8]);
      zipped[2 * i + 1] = _mm512_permutex2var_ps(v[i], high, v[i + 8]);
    }
    EGO_UNROLL
    for (int i = 0; i < 16; ++i) v[i] = zipped[i];
  }
}

EGO_INLINE avx2::Vec low_half(Vec v) { return _mm512_maskz_extractf32x8_ps(0xff, v, 0); }
EGO_INLINE avx2::Vec high_half(Vec v) { return _mm512_maskz_extractf32x8_ps(0xff, v, 1); }
EGO_INLINE float total(Vec v) { return avx2::total(low_half(v) + high_half(v)); }
EGO_INLINE float largest(Vec v) { return avx2::largest(avx2::max(low_half(v), high_half(v))); }

}  // namespace ego::kernels::avx512
EGO_END_TARGET
