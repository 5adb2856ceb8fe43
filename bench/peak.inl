/// Multiply-adds in registers, on enough chains to hide their latency. Returns how many flops it did.
inline double multiply_add(Index rounds, float* out) {
  constexpr int kChains = 12;
  const Vec factor = splat(out[0]), term = splat(out[1]);
  Vec chains[kChains];
  for (int i = 0; i < kChains; ++i) chains[i] = splat(out[i]);
  for (Index round = 0; round < rounds; ++round) {
    EGO_UNROLL
    for (int i = 0; i < kChains; ++i) chains[i] = fma(chains[i], factor, term);
  }
  for (int i = 0; i < kChains; ++i) out[i] = total(chains[i]);
  return 2.0 * kChains * kLanes * static_cast<double>(rounds);
}

/// Reads `count` floats, a multiple of 64, and if asked writes them back changed.
inline float stream(float* values, Index count, bool writes) {
  Vec sums[4] = {};
  for (Index i = 0; i < count; i += 4 * kLanes) {
    EGO_UNROLL
    for (int k = 0; k < 4; ++k) {
      float* at = values + i + k * kLanes;
      writes ? store(at, load(at) + 1.F) : void(sums[k] += load(at));
    }
  }
  return total(sums[0] + sums[1] + sums[2] + sums[3]);
}
