// Eight lanes with fused multiply-add. baseline.inl says what each name does.

EGO_BEGIN_AVX2
namespace ego::kernels::avx2 {

using Vec = float __attribute__((vector_size(32)));
using Ints = std::int32_t __attribute__((vector_size(32)));
using Bits = std::uint32_t __attribute__((vector_size(32)));

inline constexpr Index kLanes = 8;
inline constexpr int kTileRows = 6, kTileVectors = 2;
inline constexpr bool kReadsHalves = true;

EGO_INLINE Vec splat(float x) { return _mm256_set1_ps(x); }
EGO_INLINE Vec fma(Vec a, Vec b, Vec c) { return _mm256_fmadd_ps(a, b, c); }
EGO_INLINE Vec max(Vec a, Vec b) { return _mm256_max_ps(a, b); }
EGO_INLINE Vec min(Vec a, Vec b) { return _mm256_min_ps(a, b); }
EGO_INLINE Vec sqrt(Vec x) { return _mm256_sqrt_ps(x); }
EGO_INLINE Ints nearest(Vec x) { return reinterpret_cast<Ints>(_mm256_cvtps_epi32(x)); }
EGO_INLINE Vec load(const Half* p) {
  return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(p)));
}

EGO_INLINE __m256i first_lanes(Index n) {
  return reinterpret_cast<__m256i>(Ints{0, 1, 2, 3, 4, 5, 6, 7} < static_cast<std::int32_t>(n));
}
EGO_INLINE Vec load_part(const float* p, Index n) { return _mm256_maskload_ps(p, first_lanes(n)); }
EGO_INLINE void store_part(float* p, Vec v, Index n) { _mm256_maskstore_ps(p, first_lanes(n), v); }

EGO_INLINE void transpose(Vec* v) {
  Vec quads[8];  // each half holds one column of four rows
  EGO_UNROLL
  for (int i = 0; i < 8; i += 4) {
    const Vec a = _mm256_unpacklo_ps(v[i], v[i + 1]), b = _mm256_unpacklo_ps(v[i + 2], v[i + 3]);
    const Vec c = _mm256_unpackhi_ps(v[i], v[i + 1]), d = _mm256_unpackhi_ps(v[i + 2], v[i + 3]);
    quads[i] = _mm256_shuffle_ps(a, b, 0x44);
    quads[i + 1] = _mm256_shuffle_ps(a, b, 0xee);
    quads[i + 2] = _mm256_shuffle_ps(c, d, 0x44);
    quads[i + 3] = _mm256_shuffle_ps(c, d, 0xee);
  }
  EGO_UNROLL
  for (int i = 0; i < 4; ++i) {
    v[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
    v[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
  }
}

EGO_INLINE float total(Vec v) {
  v += _mm256_permute2f128_ps(v, v, 1);
  v += _mm256_permute_ps(v, 0x4e);
  return v[0] + v[1];
}

EGO_INLINE float largest(Vec v) {
  v = max(v, _mm256_permute2f128_ps(v, v, 1));
  v = max(v, _mm256_permute_ps(v, 0x4e));
  return max(v, _mm256_permute_ps(v, 0xb1))[0];
}

}  // namespace ego::kernels::avx2
EGO_END_TARGET
