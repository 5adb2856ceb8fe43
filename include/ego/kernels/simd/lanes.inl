// Loads, stores and lane masks, for any vector width.

struct [[gnu::packed, gnu::may_alias]] Unaligned {
  Vec lanes;
};

EGO_INLINE Vec load(const float* p) { return reinterpret_cast<const Unaligned*>(p)->lanes; }
EGO_INLINE void store(float* p, Vec v) { reinterpret_cast<Unaligned*>(p)->lanes = v; }

/// With `left` > 0 values left in the row: a whole vector, or the row's tail.
EGO_INLINE Vec load(const float* p, Index left) { return left >= kLanes ? load(p) : load_part(p, left); }
EGO_INLINE void store(float* p, Vec v, Index left) { left >= kLanes ? store(p, v) : store_part(p, v, left); }

/// From p + j, of an array that may be null.
EGO_INLINE Vec load_or(const float* p, Index j, Index left, float absent) {
  return p != nullptr ? load(p + j, left) : splat(absent);
}

[[gnu::noinline]] inline void copy_lanes(const float* from, Index from_stride, float* to, Index to_stride,
                                         Index left) {
  for (Index i = 0; i < std::min(left, kLanes); ++i) to[i * to_stride] = from[i * from_stride];
}

/// The same for values that lie `stride` apart; 0 repeats one value.
EGO_INLINE Vec load(const float* p, Index left, Index stride) {
  if (stride == 1) return load(p, left);
  if (stride == 0) return splat(*p);
  float lanes[kLanes] = {};
  copy_lanes(p, stride, lanes, 1, left);
  return load(lanes);
}

EGO_INLINE void store(float* p, Vec v, Index left, Index stride) {
  if (stride == 1) return store(p, v, left);
  float lanes[kLanes];
  store(lanes, v);
  copy_lanes(lanes, 1, p, stride, left);
}

EGO_INLINE Ints as_ints(Vec v) { return reinterpret_cast<Ints>(v); }
EGO_INLINE Vec as_floats(Ints v) { return reinterpret_cast<Vec>(v); }
EGO_INLINE Vec to_floats(Ints v) { return __builtin_convertvector(v, Vec); }

/// 0, 1, 2, ...
EGO_INLINE Ints lane_numbers() {
  static constexpr std::int32_t kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  Ints numbers;
  std::memcpy(&numbers, kNumbers, sizeof numbers);
  return numbers;
}

/// Replaces the lanes past the row's end by `filler`.
EGO_INLINE Vec padded(Vec v, Index left, float filler) {
  if (left >= kLanes) return v;
  return lane_numbers() < static_cast<std::int32_t>(left) ? v : splat(filler);
}

/// Calls step(i, left) for each vector of a row of n. For the whole vectors `left` is a constant, so the
/// tail's tests compile away from the main loop.
template <class Step>
[[gnu::flatten]] EGO_INLINE void each_vector(Index n, const Step& step) {
  Index i = 0;
  for (; i + kLanes <= n; i += kLanes) step(i, kLanes);
  if (i < n) step(i, n - i);
}
