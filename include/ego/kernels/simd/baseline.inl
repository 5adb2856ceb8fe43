// Four lanes in the compiler's own vector type: SSE2 on x86-64, NEON on AArch64, and portable to any other
// CPU. The other instruction sets define the same names.

namespace ego::kernels::baseline {

using Vec = float __attribute__((vector_size(16)));
using Ints = std::int32_t __attribute__((vector_size(16)));
using Bits = std::uint32_t __attribute__((vector_size(16)));

inline constexpr Index kLanes = 4;

EGO_INLINE Vec splat(float x) { return Vec{x, x, x, x}; }

#if defined(__aarch64__)
inline constexpr int kTileRows = 8, kTileVectors = 3;
inline constexpr bool kReadsHalves = true;
EGO_INLINE Vec fma(Vec a, Vec b, Vec c) { return vfmaq_f32(c, a, b); }
EGO_INLINE Vec load(const Half* p) { return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(&p->bits))); }
#else
inline constexpr int kTileRows = 6, kTileVectors = 2;  // the GEMM tile that fills the registers
inline constexpr bool kReadsHalves = false;            // whether load() takes them
EGO_INLINE Vec fma(Vec a, Vec b, Vec c) { return a * b + c; }
#endif

/// Both give b if either is NaN.
EGO_INLINE Vec max(Vec a, Vec b) { return a > b ? a : b; }
EGO_INLINE Vec min(Vec a, Vec b) { return a < b ? a : b; }

#if defined(__x86_64__)
EGO_INLINE Vec sqrt(Vec x) { return _mm_sqrt_ps(x); }
EGO_INLINE Ints nearest(Vec x) { return reinterpret_cast<Ints>(_mm_cvtps_epi32(x)); }
#elif defined(__aarch64__)
EGO_INLINE Vec sqrt(Vec x) { return vsqrtq_f32(x); }
EGO_INLINE Ints nearest(Vec x) { return vcvtnq_s32_f32(x); }
#else
EGO_INLINE Vec sqrt(Vec x) { return Vec{std::sqrt(x[0]), std::sqrt(x[1]), std::sqrt(x[2]), std::sqrt(x[3])}; }
EGO_INLINE Ints nearest(Vec x) {
  return __builtin_convertvector(x + (x < 0 ? splat(-0.5F) : splat(0.5F)), Ints);
}
#endif

/// The first n lanes, for 0 < n < kLanes. The others read as zero, and their memory is not touched.
/// Inlined, their branches would double the time to compile this instruction set.
[[gnu::noinline]] inline Vec load_part(const float* p, Index n) {
  return Vec{p[0], n > 1 ? p[1] : 0, n > 2 ? p[2] : 0, 0};
}
[[gnu::noinline]] inline void store_part(float* p, Vec v, Index n) {
  p[0] = v[0];
  if (n > 1) p[1] = v[1];
  if (n > 2) p[2] = v[2];
}

/// Transposes a square of kLanes vectors in place.
EGO_INLINE void transpose(Vec* v) {
  const Vec a = v[0], b = v[1], c = v[2], d = v[3];
  EGO_UNROLL
  for (int i = 0; i < 4; ++i) v[i] = Vec{a[i], b[i], c[i], d[i]};
}

/// Across the lanes.
EGO_INLINE float total(Vec v) { return (v[0] + v[2]) + (v[1] + v[3]); }
EGO_INLINE float largest(Vec v) { return std::max({v[0], v[1], v[2], v[3]}); }

}  // namespace ego::kernels::baseline
