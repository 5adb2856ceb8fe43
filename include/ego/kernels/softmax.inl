inline void softmax(Softmax s, Extent e, float* y, const float* x) {
  const auto scale = static_cast<float>(s.scale);
  for (Index i = 0; i < e.rows; ++i, x += e.cols, y += e.cols) {
    Vec tops = splat(kLowest), sums{};
    each_vector(e.cols,
                [&](Index j, Index left) { tops = max(padded(load(x + j, left), left, kLowest), tops); });
    const float top = largest(tops);
    each_vector(e.cols, [&](Index j, Index left) {
      const Vec shifted = (load(x + j, left) - top) * scale, weight = bounded_exp(shifted);
      sums += padded(weight, left, 0);
      store(y + j, s.log ? shifted : weight, left);
    });
    const Vec sum = splat(total(sums));
    const Vec factor = s.log ? splat(1.F) : 1.F / sum, offset = s.log ? -log(sum) : Vec{};
    each_vector(e.cols,
                [&](Index j, Index left) { store(y + j, fma(load(y + j, left), factor, offset), left); });
  }
}

inline void softmax_backward(Softmax s, Extent e, float* dx, const float* dy, const float* y) {
  const auto scale = static_cast<float>(s.scale);
  for (Index i = 0; i < e.rows; ++i, dx += e.cols, dy += e.cols, y += e.cols) {
    Vec sums{};
    each_vector(e.cols, [&](Index j, Index left) {
      sums = fma(load(dy + j, left), s.log ? splat(1.F) : load(y + j, left), sums);
    });
    const float sum = total(sums);
    each_vector(e.cols, [&](Index j, Index left) {
      const Vec g = load(dy + j, left), out = load(y + j, left);
      store(dx + j, scale * (s.log ? g - bounded_exp(out) * sum : out * (g - sum)), left);
    });
  }
}

inline constexpr SoftmaxKernels<float> kSoftmaxKernels{softmax, softmax_backward};
