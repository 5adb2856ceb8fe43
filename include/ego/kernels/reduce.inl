template <Reduction R>
struct Reducer {
  static constexpr float kNeutral = R == Reduction::max ? -kInfinity : R == Reduction::min ? kInfinity : 0;

  EGO_INLINE static Vec fold(Vec so_far, Vec x) {
    if (R == Reduction::max) return is_nan(x) ? x : max(x, so_far);
    if (R == Reduction::min) return is_nan(x) ? x : min(x, so_far);
    return R == Reduction::sum_of_squares ? fma(x, x, so_far)
                                          : so_far + (R == Reduction::sum_of_abs ? abs(x) : x);
  }

  /// Joins two partial results.
  EGO_INLINE static Vec join(Vec a, Vec b) { return kNeutral == 0 ? a + b : fold(a, b); }

  EGO_INLINE static float across_lanes(Vec v) {
    if (kNeutral == 0) return total(v);
    const float nan_or_zero = total(is_nan(v) ? v : Vec{});
    return nan_or_zero + (R == Reduction::max ? largest(v) : -largest(-v));
  }

  /// `count` whole or partial vectors, `stride` apart. Four chains hide the latency of one.
  [[gnu::noinline]] static Vec fold_vectors(const float* x, Index count, Index stride, Index left) {
    Vec chains[4] = {splat(kNeutral), splat(kNeutral), splat(kNeutral), splat(kNeutral)};
    Index i = 0;
    for (; i + 4 <= count; i += 4) {
      EGO_UNROLL
      for (int c = 0; c < 4; ++c) chains[c] = fold(chains[c], load(x + (i + c) * stride, left));
    }
    for (; i < count; ++i) chains[0] = fold(chains[0], load(x + i * stride, left));
    return join(join(chains[0], chains[1]), join(chains[2], chains[3]));
  }

  static void rows(Extent e, float* y, In<float> x, float scale) {
    if (!x.cols.dense()) {  // one result per lane
      for (Index i = 0; i < e.rows; i += kLanes) {
        store(y + i, fold_vectors(x.data + i, e.cols, x.cols.stride, e.rows - i) * scale, e.rows - i);
      }
      return;
    }
    const Index tail = e.cols % kLanes;
    for (Index i = 0; i < e.rows; ++i) {
      Vec v = fold_vectors(x.row(i), e.cols / kLanes, kLanes, kLanes);
      if (tail > 0) v = fold(v, padded(load(x.row(i) + e.cols - tail, tail), tail, kNeutral));
      y[i] = across_lanes(v) * scale;
    }
  }
};

inline void reduce_rows(Reduction r, Extent e, float* y, In<float> x, float scale) {
  switch (r) {
    case Reduction::sum: return Reducer<Reduction::sum>::rows(e, y, x, scale);
    case Reduction::sum_of_squares: return Reducer<Reduction::sum_of_squares>::rows(e, y, x, scale);
    case Reduction::sum_of_abs: return Reducer<Reduction::sum_of_abs>::rows(e, y, x, scale);
    case Reduction::max: return Reducer<Reduction::max>::rows(e, y, x, scale);
    case Reduction::min: return Reducer<Reduction::min>::rows(e, y, x, scale);
  }
}

inline constexpr ReduceKernels<float> kReduceKernels{reduce_rows};
