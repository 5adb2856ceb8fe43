// Transcendental functions, to a few units in the last place. All pass NaN on, and none needs an
// infinity along the way, so they hold under -ffast-math too.

inline constexpr float kLowest = std::numeric_limits<float>::lowest();
inline constexpr float kInfinity =
    std::bit_cast<float>(0x7f800000);  // Clang refuses its name under -ffast-math

EGO_INLINE Vec abs(Vec x) { return as_floats(as_ints(x) & 0x7fffffff); }
EGO_INLINE Ints is_nan(Vec x) { return as_ints(abs(x)) > 0x7f800000; }
EGO_INLINE Vec relu(Vec x) { return max(Vec{}, x); }
EGO_INLINE Vec clamp(Vec x, float low, float high) { return min(splat(high), max(splat(low), x)); }

/// first + x * (second + x * (...)).
template <class... Rest>
EGO_INLINE Vec polynomial(Vec x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(first);
  } else {
    return fma(polynomial(x, rest...), x, splat(first));
  }
}

/// e^x = 2^n * (1 + fraction), for x that keeps n within a float's exponent.
struct ExpParts {
  Ints n;
  Vec fraction;
};

EGO_INLINE ExpParts exp_parts(Vec x) {
  const Ints n = nearest(x * 1.44269504F);
  // ln 2 in two pieces, the first so short that its product with n is exact.
  const Vec r = fma(to_floats(n), splat(2.12194440e-4F), fma(to_floats(n), splat(-0.693359375F), x));
  return {n, fma(r * r, polynomial(r, 1 / 2.F, 1 / 6.F, 1 / 24.F, 1 / 120.F, 1 / 720.F), r)};
}

EGO_INLINE Vec power_of_two(Ints n) { return reinterpret_cast<Vec>(reinterpret_cast<Bits>(n + 127) << 23); }

/// For x <= 88. Exactly 0 from -87.7 down, where the exponent's bits reach zero.
EGO_INLINE Vec bounded_exp(Vec x) {
  const ExpParts e = exp_parts(max(splat(-88.F), x));
  const Vec scale = power_of_two(e.n);
  return fma(scale, e.fraction, scale);
}

EGO_INLINE Vec exp(Vec x) {
  const ExpParts e = exp_parts(clamp(x, -104.F, 89.F));
  const Ints half = e.n >> 1;  // two factors reach the overflow and the underflow
  return fma(power_of_two(half), e.fraction, power_of_two(half)) * power_of_two(e.n - half);
}

EGO_INLINE Vec sigmoid(Vec x) { return 1.F / (1.F + bounded_exp(min(splat(88.F), -x))); }

EGO_INLINE Vec tanh(Vec x) {
  const ExpParts e = exp_parts(2.F * clamp(x, -10.F, 10.F));
  const Vec scale = power_of_two(e.n);
  const Vec minus_one = fma(scale, e.fraction, scale - 1.F);  // e^2x - 1, with no cancellation near 0
  return minus_one / (minus_one + 2.F);
}

EGO_INLINE Vec log(Vec x) {
  // x = 2^n * m with m in [0.707, 1.414), and ln m = 2 atanh((m - 1) / (m + 1)).
  constexpr std::int32_t kRootOfHalf = 0x3f3504f3;
  const Ints shifted = as_ints(abs(x)) - kRootOfHalf;
  const Vec m = as_floats((shifted & 0x7fffff) + kRootOfHalf), s = (m - 1.F) / (m + 1.F);
  const Vec y = fma(to_floats(shifted >> 23), splat(0.693147181F),
                    s * polynomial(s * s, 2.F, 2 / 3.F, 2 / 5.F, 2 / 7.F, 2 / 9.F));
  const Vec special = x == 0.F ? splat(-kInfinity) : sqrt(x);  // NaN below 0; infinity and NaN stay
  return x > 0.F ? (x < kInfinity ? y : special) : special;
}

/// The standard normal distribution and density (Abramowitz and Stegun 7.1.26; within 1e-7).
struct Normal {
  Vec cdf, pdf;
};

EGO_INLINE Normal normal(Vec x) {
  const Vec t = 1.F / fma(abs(x), splat(0.231641888F), splat(1.F)), bell = bounded_exp(-0.5F * x * x);
  const Vec tail =
      bell * t * polynomial(t, 0.127414796F, -0.142248368F, 0.710706871F, -0.726576014F, 0.530702715F);
  return {x < 0.F ? tail : 1.F - tail, 0.398942280F * bell};
}
