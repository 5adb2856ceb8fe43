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

/// Channels [first, first + left) of one row of the result. Each column of the input adds to three outputs.
template <bool Whole>
void slide_row(const Conv& s, const ConvForward<float>& a, Index image, Index row, float* y, Index first) {
  const Index left = Whole ? kLanes : s.filters - first, step = a.x.col, filters = s.filters;
  const Vec scale = load_or(a.epilogue.scale, first, left, 1),
            bias = load_or(a.epilogue.bias, first, left, 0),
            floor = splat(a.epilogue.act == Activation::relu ? 0 : -kInfinity);
  // A row outside the image is the middle one, with weights of zero.
  const float* x[3];
  Vec w[9];
  EGO_UNROLL
  for (int i = 0; i < 9; ++i) {
    const bool inside = s.height.inside(row + i / 3 - 1);
    x[i / 3] = &a.x(image, first, inside ? row + i / 3 - 1 : row, 0);
    w[i] = inside ? load(a.weight + i * filters + first, left) * scale : Vec{};
  }
  Vec before = bias, here = bias;
  // A pass skips through memory, so each fetches its share of the next rows in order.
  const float *next_in = x[2] - first + a.x.row + first * s.width.size,
              *next_out = y + (filters + first) * s.width.size;
  y += first;
  for (Index at = 0, end = s.width.size * step; at < end; at += step, next_in += kLanes, next_out += kLanes) {
    __builtin_prefetch(next_in, 0, 2), __builtin_prefetch(next_out, 0, 2);
    Vec after = bias;
    EGO_UNROLL
    for (Index i = 0; i < 3; ++i) {
      const Vec value = load(x[i] + at, left);
      before = fma(value, w[3 * i + 2], before), here = fma(value, w[3 * i + 1], here),
      after = fma(value, w[3 * i], after);
    }
    if (at > 0) store(y, max(floor, before), left), y += filters;
    before = here, here = after;
  }
  store(y, max(floor, before), left);
}

inline void slide_depthwise(const Conv& s, const ConvForward<float>& a, Range rows) {
  const Index height = s.height.out / s.pool_height, width = s.width.out / s.pool_width, filters = s.filters;
  const pool::Scratch<float> band(s.pooled() ? s.pool_height * s.width.out * filters : 0);
  for (Index row = rows.begin; row < rows.end; ++row) {
    float* y = a.y + row * width * filters;
    for (Index i = 0; i < s.pool_height; ++i) {
      for (Index first = 0; first < filters; first += kLanes) {
        (first + kLanes <= filters
             ? slide_row<true>
             : slide_row<false>)(s, a, row / height, row % height * s.pool_height + i,
                                 s.pooled() ? band.data() + i * s.width.out * filters : y, first);
      }
    }
    if (!s.pooled()) continue;
    Pooling own = s.pooling();
    own.height.size = s.pool_height, own.height.out = 1;
    poolings<float>().forward(own, 1, y, nullptr, band.data());
  }
}

inline constexpr DepthwiseKernels<float> kDepthwiseKernels{multiply_channels, slide_depthwise};
