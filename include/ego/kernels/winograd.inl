// A channel to each lane. Both transforms run down a tile's columns, and then along its rows.

/// Four values, `step` apart, from four inputs; or six from six.
EGO_INLINE void spread_line(float* to, Index step, const Vec (&d)[4]) {
  store(to, d[0] - d[2]);
  store(to + step, d[1] + d[2]);
  store(to + 2 * step, d[2] - d[1]);
  store(to + 3 * step, d[1] - d[3]);
}
EGO_INLINE void spread_line(float* to, Index step, const Vec (&d)[6]) {
  const Vec a = fma(splat(-4.F), d[2], d[4]), b = fma(splat(-4.F), d[1], d[3]);
  const Vec c = d[4] - d[2], e = 2.F * (d[3] - d[1]);
  store(to, fma(splat(4.F), d[0] - d[2], c));
  store(to + step, a + b);
  store(to + 2 * step, a - b);
  store(to + 3 * step, c + e);
  store(to + 4 * step, c - e);
  store(to + 5 * step, fma(splat(4.F), d[1] - d[3], d[5] - d[3]));
}

/// Two outputs from four products, `step` apart; or four from six.
EGO_INLINE void collect_line(Vec (&y)[2], const float* m, Index step) {
  y[0] = load(m) + load(m + step) + load(m + 2 * step);
  y[1] = load(m + step) - load(m + 2 * step) - load(m + 3 * step);
}
EGO_INLINE void collect_line(Vec (&y)[4], const float* m, Index step) {
  const Vec near = load(m + step) + load(m + 2 * step), near_odd = load(m + step) - load(m + 2 * step);
  const Vec far = load(m + 3 * step) + load(m + 4 * step), far_odd = load(m + 3 * step) - load(m + 4 * step);
  y[0] = load(m) + near + far;
  y[1] = fma(splat(2.F), far_odd, near_odd);
  y[2] = fma(splat(4.F), far, near);
  y[3] = fma(splat(8.F), far_odd, near_odd + load(m + 5 * step));
}

template <Index Side>
void spread_tiles(const WinogradTiles& w, float* transformed, Images<const float> x) {
  constexpr Index kIn = Side + 2;
  const Conv& s = w.s;
  for (Index tile = w.tiles.begin; tile < w.tiles.end; ++tile) {
    const auto [image, row, col] = w.place(tile);
    const Index top = row - s.height.pad, first = col - s.width.pad;
    const Range rows{-top, s.height.size - top};
    for (Index c = 0; c < s.channels; c += kLanes, transformed += kLanes) {
      float half[kIn * kIn * kLanes];
      for (Index j = 0; j < kIn; ++j) {
        const bool inside = s.width.inside(first + j);
        const Index at = image * x.image + top * x.row + (first + j) * x.col + c;
        Vec d[kIn];
        EGO_UNROLL
        for (int i = 0; i < kIn; ++i)
          d[i] = inside && i >= rows.begin && i < rows.end ? load(x.data + (at + i * x.row), s.channels - c)
                                                           : Vec{};
        spread_line(half + j * kLanes, kIn * kLanes, d);
      }
      for (Index i = 0; i < kIn; ++i) {
        Vec d[kIn];
        EGO_UNROLL
        for (int j = 0; j < kIn; ++j) d[j] = load(half + (kIn * i + j) * kLanes);
        spread_line(transformed + kIn * i * w.point_stride, w.point_stride, d);
      }
    }
  }
}

/// One tile over all channels. `out` and `in` are the rows' strides in c and a.
template <int Rows, int Vectors>
void winograd_tile(float* c, Index out, const float* a, Index in, const float* b, Index channels,
                   const float* ahead) {
  Vec sum[Rows][Vectors] = {};
  EGO_PRAGMA(GCC unroll 2)
  for (const float* end = a + channels; a != end; ++a, b += Vectors * kLanes)
    fetch(ahead), add_outer_product(sum, b, [&](int i) { return a[i * in]; });
  EGO_UNROLL
  for (int i = 0; i < Rows; ++i) {
    EGO_UNROLL
    for (int v = 0; v < Vectors; ++v) store(c + i * out + v * kLanes, sum[i][v]);
  }
}

template <int Rows>
EGO_INLINE auto winograd_tile_for(Index width) {
  return width <= kLanes       ? winograd_tile<Rows, 1>
         : width <= 2 * kLanes ? winograd_tile<Rows, 2>
                               : winograd_tile<Rows, kTileVectors>;
}

inline void winograd_multiply(const WinogradTiles& w, float* products, const float* transformed,
                              const float* packed, Range points) {
  constexpr int kFew = 4;
  const Index channels = w.s.channels, in = round_up(channels, kLanes), out = round_up(w.s.filters, kLanes),
              rows = w.tiles.size();
  packed += points.begin * channels * out;
  for (Index at = points.begin * w.point_stride; at < points.end * w.point_stride;
       at += w.point_stride, packed += channels * out) {
    for (Index col = 0; col < out; col += kPanel) {
      for (Index row = 0; row < rows; row += kTileRows) {
        (rows - row > kFew ? winograd_tile_for<kTileRows>(out - col) : winograd_tile_for<kFew>(out - col))(
            products + at + row * out + col, out, transformed + at + row * in, in, packed + col * channels,
            channels, packed + (col + kPanel) * channels + row / kTileRows % 4 * channels * kPanel / 4);
      }
    }
  }
}

template <Index Side>
void collect_tiles(const WinogradTiles& w, Matrix<float> y, const float* products, const Epilogue<float>& e) {
  constexpr Index kIn = Side + 2;
  const Conv& s = w.s;
  const bool rectify = e.act == Activation::relu;
  for (Index tile = w.tiles.begin; tile < w.tiles.end; ++tile) {
    const auto [image, row, col] = w.place(tile);
    const Index rows = std::min<Index>(s.height.out - row, Side), cols = s.width.out - col;
    for (Index f = 0; f < s.filters; f += kLanes, products += kLanes) {
      const Index left = s.filters - f;
      const Vec scale = load_or(e.scale, f, left, 1), bias = load_or(e.bias, f, left, 0);
      float half[Side * kIn * kLanes];
      Vec out[Side];
      for (Index j = 0; j < kIn; ++j) {
        collect_line(out, products + j * w.point_stride, kIn * w.point_stride);
        EGO_UNROLL
        for (Index i = 0; i < Side; ++i) store(half + (kIn * i + j) * kLanes, out[i]);
      }
      for (Index i = 0; i < rows; ++i) {
        const Index pixel = (image * s.height.out + row + i) * s.width.out + col;
        collect_line(out, half + kIn * i * kLanes, kLanes);
        EGO_UNROLL
        for (int j = 0; j < Side; ++j) {
          if (j >= cols) break;
          Vec v = fma(out[j], scale, bias);
          if (e.add) v += load(e.add.data + (pixel + j) * e.add.rows.stride + f, left);
          store(y.data + (pixel + j) * y.rows.stride + f, rectify ? relu(v) : v, left);
        }
      }
    }
  }
}

inline void winograd_spread(const WinogradTiles& w, float* transformed, Images<const float> x) {
  (WinogradTiles::side(w.s) == 4 ? spread_tiles<4> : spread_tiles<2>)(w, transformed, x);
}
inline void winograd_collect(const WinogradTiles& w, Matrix<float> y, const float* products,
                             const Epilogue<float>& e) {
  (WinogradTiles::side(w.s) == 4 ? collect_tiles<4> : collect_tiles<2>)(w, y, products, e);
}

inline constexpr WinogradKernels<float> kWinogradKernels{winograd_spread, winograd_multiply,
                                                         winograd_collect};
