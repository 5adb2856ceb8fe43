inline void multiply_channels(const Gemm<float>& arguments) {
  constexpr int kRows = 9;  // all taps of a 3 x 3 weight's gradient in one pass
  const Gemm<float> g = arguments;
  const Epilogue<float>& e = g.epilogue;
  const Matrix<float> sums = e.before_act ? e.before_act : g.c;
  for (Index row = 0; row < g.m; row += kRows) {
    const Index rows = std::min<Index>(kRows, g.m - row);
    const float* a[kRows];
    EGO_UNROLL
    for (int i = 0; i < kRows; ++i) a[i] = g.a.row(row + std::min<Index>(i, rows - 1));
    each_vector(g.n, [&](Index j, Index left) {
      Vec sum[kRows] = {};
      for (Index p = 0; p < g.k; ++p) {
        const Vec factor = load(g.b.row(p) + j, left);
        const Index step = g.a.cols[p] + j;
        EGO_UNROLL
        for (int i = 0; i < kRows; ++i) sum[i] = fma(load(a[i] + step, left), factor, sum[i]);
      }
      const Vec scale = load_or(e.scale, j, left, 1), bias = load_or(e.bias, j, left, 0);
      EGO_UNROLL
      for (int i = 0; i < kRows; ++i) {
        if (i >= rows) continue;
        const Vec value = fma(sum[i], scale, bias);
        store(sums.row(row + i) + j, e.add ? value + load(e.add.row(row + i) + j, left) : value, left);
      }
    });
    for (Index i = row; i < row + rows && (e.act != Activation::identity || e.before_act); ++i) {
      unary(e.act, {1, g.n}, {g.c.row(i)}, {sums.row(i)});
    }
  }
}

inline constexpr DepthwiseKernels<float> kDepthwiseKernels{multiply_channels};
