// Each lane holds another frame, so a plain FFT runs at full vector width with no shuffles.

struct Complex {
  Vec real, imaginary;
};

EGO_INLINE Complex load_complex(const float* array, Index i) {
  return {load(array + 2 * i * kLanes), load(array + (2 * i + 1) * kLanes)};
}
EGO_INLINE void store_complex(float* array, Index i, Complex z) {
  store(array + 2 * i * kLanes, z.real);
  store(array + (2 * i + 1) * kLanes, z.imaginary);
}
EGO_INLINE Complex plus(Complex a, Complex b) { return {a.real + b.real, a.imaginary + b.imaginary}; }
EGO_INLINE Complex minus(Complex a, Complex b) { return {a.real - b.real, a.imaginary - b.imaginary}; }
EGO_INLINE Complex turned(Complex z, const float* roots, Index k) {
  const float c = roots[2 * k], s = roots[2 * k + 1];
  return {z.real * c - z.imaginary * s, z.real * s + z.imaginary * c};
}

/// Stockham's FFT of size / 2 complex values, one pass per prime factor. Returns the array with the result.
inline float* half_size_fft(const Spectrum<float> s, float* x, float* y) {
  for (Index length = s.size / 2, run = 1, radix = 2; length > 1;
       std::swap(x, y), length /= radix, run *= radix) {
    while (length % radix != 0) ++radix;
    const Index rest = length / radix, turn = s.size / length;
    for (Index p = 0; p < rest; ++p) {
      for (Index from = p * run, to = p * run * radix; from < (p + 1) * run; ++from, ++to) {
        const Complex first = load_complex(x, from);
        if (radix == 2) {
          const Complex second = load_complex(x, from + rest * run);
          store_complex(y, to, plus(first, second));
          store_complex(y, to + run, turned(minus(first, second), s.roots, p * turn));
          continue;
        }
        for (Index k = 0; k < radix; ++k) {
          Complex sum = first;
          for (Index j = 1, power = k; j < radix; ++j, power += power + k < radix ? k : k - radix) {
            sum = plus(sum, turned(load_complex(x, from + j * rest * run), s.roots, power * rest * turn));
          }
          store_complex(y, to + k * run, turned(sum, s.roots, p * k * turn));
        }
      }
    }
  }
  return x;
}

inline void spectrum(const Spectrum<float>& s, Index count, float* y, In<float> frames) {
  const Index half = s.size / 2;
  const pool::Scratch<float> one(2 * s.bins() * kLanes), other(2 * s.bins() * kLanes);
  for (Index first = 0; first < count; first += kLanes) {
    const Index lanes = std::min(kLanes, count - first);
    copy({s.size, lanes}, {one.data(), kLanes}, frames.from(first).transposed());
    for (Index i = 0; i < s.size; ++i) store(&one[i * kLanes], load(&one[i * kLanes], lanes) * s.window[i]);

    // Even samples went in as real parts and odd ones as imaginary parts; this separates their spectra.
    const float* z = half_size_fft(s, one.data(), other.data());
    float* bins = z == one.data() ? other.data() : one.data();
    for (Index k = 0; k <= half; ++k) {
      const Complex a = load_complex(z, k < half ? k : 0), b = load_complex(z, k > 0 ? half - k : 0);
      const Complex even{a.real + b.real, a.imaginary - b.imaginary},
          odd{a.imaginary + b.imaginary, b.real - a.real};
      const Complex twice = plus(even, turned(odd, s.roots, k));
      const Vec real = 0.5F * twice.real, imaginary = 0.5F * twice.imaginary;
      store(bins + k * kLanes, s.complex ? real : fma(real, real, imaginary * imaginary));
      if (s.complex) store(bins + (s.bins() + k) * kLanes, imaginary);
    }
    copy({lanes, s.outputs()}, {y + first * s.outputs(), s.outputs()}, {bins, 1, kLanes});
  }
}

inline void cross_spectrum(Index frames, Index bins, float* y, const float* a, const float* b) {
  each_vector(bins, [&](Index k, Index left) {
    Complex sum{};
    for (Index at = k; at < 2 * frames * bins; at += 2 * bins) {
      const Complex p{load(a + at, left), load(a + at + bins, left)},
          q{load(b + at, left), load(b + at + bins, left)};
      sum = plus(
          sum, {fma(p.real, q.real, p.imaginary * q.imaginary), p.imaginary * q.real - p.real * q.imaginary});
    }
    store(y + k, sum.real, left);
    store(y + bins + k, sum.imaginary, left);
  });
}

inline constexpr SpectrumKernels<float> kSpectrumKernels{spectrum, cross_spectrum};
