// A channel to each lane. Both transforms run down a tile's columns, and then along its rows.

/// Six values, `step` apart, from six inputs.
EGO_INLINE void spread_six(float* to, Index step, const Vec* d) {
  const Vec a = fma(splat(-4.F), d[2], d[4]), b = fma(splat(-4.F), d[1], d[3]);
  const Vec c = d[4] - d[2], e = 2.F * (d[3] - d[1]);
  store(to, fma(splat(4.F), d[0] - d[2], c));
  store(to + step, a + b);
  store(to + 2 * step, a - b);
  store(to + 3 * step, c + e);
  store(to + 4 * step, c - e);
  store(to + 5 * step, fma(splat(4.F), d[1] - d[3], d[5] - d[3]));
}

/// Four outputs from six products, `step` apart.
EGO_INLINE void collect_four(Vec* y, const float* m, Index step) {
  const Vec near = load(m + step) + load(m + 2 * step), near_odd = load(m + step) - load(m + 2 * step);
  const Vec far = load(m + 3 * step) + load(m + 4 * step), far_odd = load(m + 3 * step) - load(m + 4 * step);
  y[0] = load(m) + near + far;
  y[1] = fma(splat(2.F), far_odd, near_odd);
  y[2] = fma(splat(4.F), far, near);
  y[3] = fma(splat(8.F), far_odd, near_odd + load(m + 5 * step));
}

inline void winograd_spread(const WinogradTiles& w, float* transformed, Images<const float> x) {
  const Conv& s = w.s;
  for (Index tile = w.tiles.begin; tile < w.tiles.end; ++tile) {
    const auto [image, row, col] = w.place(tile);
    const Index top = row - s.height.pad, first = col - s.width.pad;
    const Range rows{-top, s.height.size - top};
    for (Index c = 0; c < s.channels; c += kLanes, transformed += kLanes) {
      float half[36 * kLanes];
      for (Index j = 0; j < 6; ++j) {
        const bool inside = s.width.inside(first + j);
        const Index at = image * x.image + top * x.row + (first + j) * x.col + c;
        Vec d[6];
        EGO_UNROLL
        for (int i = 0; i < 6; ++i)
          d[i] = inside && i >= rows.begin && i < rows.end ? load(x.data + (at + i * x.row), s.channels - c)
                                                           : Vec{};
        spread_six(half + j * kLanes, 6 * kLanes, d);
      }
      for (Index i = 0; i < 6; ++i) {
        Vec d[6];
        EGO_UNROLL
        for (int j = 0; j < 6; ++j) d[j] = load(half + (6 * i + j) * kLanes);
        spread_six(transformed + 6 * i * w.point_stride, w.point_stride, d);
      }
    }
  }
}

/// One tile over all channels. `out` and `in` are the rows' strides in c and a.
template <int Rows, int Vectors>
void winograd_tile(float* c, Index out, const float* a, Index in, const float* b, Index channels) {
  Vec sum[Rows][Vectors] = {};
  EGO_PRAGMA(GCC unroll 2)
  for (const float* end = a + channels; a != end; ++a, b += Vectors * kLanes)
    add_outer_product(sum, b, [&](int i) { return a[i * in]; });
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
                              const float* packed) {
  constexpr int kFew = 4;
  const Index channels = w.s.channels, in = round_up(channels, kLanes), out = round_up(w.s.filters, kLanes),
              rows = w.tiles.size();
  for (Index at = 0; at < WinogradTiles::kPoints * w.point_stride;
       at += w.point_stride, packed += channels * out) {
    for (Index col = 0; col < out; col += kPanel) {
      for (Index row = 0; row < rows; row += kTileRows) {
        (rows - row > kFew ? winograd_tile_for<kTileRows>(out - col) : winograd_tile_for<kFew>(out - col))(
            products + at + row * out + col, out, transformed + at + row * in, in, packed + col * channels,
            channels);
      }
    }
  }
}

inline void winograd_collect(const WinogradTiles& w, Matrix<float> y, const float* products,
                             const Epilogue<float>& e) {
  const Conv& s = w.s;
  const bool rectify = e.act == Activation::relu;
  for (Index tile = w.tiles.begin; tile < w.tiles.end; ++tile) {
    const auto [image, row, col] = w.place(tile);
    const Index rows = std::min<Index>(s.height.out - row, 4), cols = s.width.out - col;
    for (Index f = 0; f < s.filters; f += kLanes, products += kLanes) {
      const Index left = s.filters - f;
      const Vec scale = load_or(e.scale, f, left, 1), bias = load_or(e.bias, f, left, 0);
      float half[24 * kLanes];
      Vec out[4];
      for (Index j = 0; j < 6; ++j) {
        collect_four(out, products + j * w.point_stride, 6 * w.point_stride);
        EGO_UNROLL
        for (Index i = 0; i < 4; ++i) store(half + (6 * i + j) * kLanes, out[i]);
      }
      for (Index i = 0; i < rows; ++i) {
        const Index pixel = (image * s.height.out + row + i) * s.width.out + col;
        collect_four(out, half + 6 * i * kLanes, kLanes);
        EGO_UNROLL
        for (int j = 0; j < 4; ++j) {
          if (j >= cols) break;
          Vec v = fma(out[j], scale, bias);
          if (e.add) v += load(e.add.data + (pixel + j) * e.add.rows.stride + f, left);
          store(y.data + (pixel + j) * y.rows.stride + f, rectify ? relu(v) : v, left);
        }
      }
    }
  }
}

inline constexpr WinogradKernels<float> kWinogradKernels{winograd_spread, winograd_multiply,
                                                         winograd_collect};
