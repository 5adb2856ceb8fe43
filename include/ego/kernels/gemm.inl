// One tile kernel under every product. It broadcasts single values of a, so a may have any layout and
// mostly needs no packing, and it loads whole vectors of b from panels [k, kPanel].
//
// A tile's rows of a stay in L1 while a block of b, kDepth by kBlockCols, streams past from L2. AVX2's tile
// is so small that it would be bound by its loads. So there a panel stays in L1 while a block of rows streams
// past, and a wide product packs those rows, to read them without indexing.

inline constexpr bool kKeepsPanel = kLanes == 8;
inline constexpr Index kPanel = kTileVectors * kLanes;
inline constexpr Index kDepth = 256;
inline constexpr Index kBlockCols = (kKeepsPanel ? 66 : kLanes < 16 ? 12 : 8) * kPanel;
inline constexpr Index kBlockRows = 8 * Index{kTileRows};  // of a

/// How a tile finds its values of a: by a table, side by side in each row, or with a[0] a whole tile
/// [depth, kTileRows].
enum class Layout { indexed, dense, packed };

/// Up to kTileRows rows of a product. Missing rows repeat the last, and just store its result again.
struct TileRows {
  const float* a[kTileRows];
  float* c[kTileRows];
  const float* add[kTileRows];
  const Index* a_cols;  // [depth]: where each step of the sum lies in a row of a
  Index depth;
  const float *scale, *bias;
  bool adds, relu;
  Layout layout;
};

/// One step of a tile's sum: each row's value of a, times a row of b.
template <int Rows, int Vectors, class Value>
EGO_INLINE void add_outer_product(Vec (&sum)[Rows][Vectors], const float* b, const Value& value_of) {
  Vec row[Vectors];
  EGO_UNROLL
  for (int v = 0; v < Vectors; ++v) row[v] = load(b + v * kLanes);
  EGO_UNROLL
  for (int i = 0; i < Rows; ++i) {
    const Vec factor = splat(value_of(i));
    EGO_UNROLL
    for (int v = 0; v < Vectors; ++v) sum[i][v] = fma(factor, row[v], sum[i][v]);
  }
}

/// While a tile sums, it fetches a quarter of the next panel. Weights that few rows use would otherwise make
/// the first tile wait for memory, and leave memory idle during the others.
EGO_INLINE void fetch(const float*& ahead) {
  __builtin_prefetch(std::exchange(ahead, ahead + kPanel / 4), 0, 2);
}

/// Columns [col, col + width) of those rows. b: [depth, Vectors * kLanes], its rows `b_stride` apart.
template <int Rows, int Vectors, Layout Of = Layout::indexed>
void tile(const TileRows& t, const float* b, Index b_stride, Index col, Index width, const float* ahead) {
  const auto left = [width](Index v) { return v + 1 < Vectors ? kLanes : width - v * kLanes; };
  Vec sum[Rows][Vectors];
  EGO_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    EGO_UNROLL
    for (int i = 0; i < Rows; ++i) {
      sum[i][v] = Vec{};
      __builtin_prefetch(t.c[i] + col + v * kLanes, 1);  // it has the whole sum's time to arrive
    }
  }

  const float* a[Rows];
  EGO_UNROLL
  for (int i = 0; i < Rows; ++i) a[i] = t.a[i];
  if constexpr (Of == Layout::packed) {
    const float *step = a[0], *end = step + t.depth * Rows;
    EGO_PRAGMA(GCC unroll 2)
    for (; step != end; step += Rows, b += b_stride)
      fetch(ahead), add_outer_product(sum, b, [&](int i) { return step[i]; });
  } else if constexpr (Of == Layout::dense) {
    EGO_PRAGMA(GCC unroll 4)
    for (Index p = 0, depth = t.depth; p != depth; ++p, b += kPanel)
      add_outer_product(sum, b, [&](int i) { return a[i][p]; }), fetch(ahead);
  } else {
    for (const Index *step = t.a_cols, *end = step + t.depth; step != end; ++step, b += b_stride)
      fetch(ahead), add_outer_product(sum, b, [&](int i) { return a[i][*step]; });
  }

  if (t.scale != nullptr || t.bias != nullptr) {
    EGO_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Vec scale = load_or(t.scale, col + v * kLanes, left(v), 1);
      const Vec bias = load_or(t.bias, col + v * kLanes, left(v), 0);
      EGO_UNROLL
      for (int i = 0; i < Rows; ++i) sum[i][v] = fma(sum[i][v], scale, bias);
    }
  }
  if (t.adds) {
    EGO_UNROLL
    for (int i = 0; i < Rows; ++i) {
      EGO_UNROLL
      for (int v = 0; v < Vectors; ++v) sum[i][v] += load(t.add[i] + col + v * kLanes, left(v));
    }
  }
  const bool rectify = t.relu;
  EGO_UNROLL
  for (int i = 0; i < Rows; ++i) {
    float* c = t.c[i] + col;
    EGO_UNROLL
    for (int v = 0; v < Vectors; ++v) store(c + v * kLanes, rectify ? relu(sum[i][v]) : sum[i][v], left(v));
  }
}

/// The panels of a block of b. The last may be narrower.
struct Panels {
  const float* data;
  Index panel_stride;  // from one panel's start to the next
  Index first_row;     // within each panel
  Index row_stride;    // 0 if packed: then it is the panel's own width, in whole vectors
};

using TileFunction = decltype(&tile<1, 1>);

template <int Rows>
EGO_INLINE TileFunction tile_for(Index width) {
  return width <= kLanes ? tile<Rows, 1> : width <= 2 * kLanes ? tile<Rows, 2> : tile<Rows, kTileVectors>;
}

/// `count` rows of tiles over columns `cols`, a panel at a time. The last has only `last_rows`.
inline void tile_rows(const TileRows* rows, Index count, Index last_rows, const Panels& b, Range cols) {
  constexpr int kHalf = kLanes > 4 ? kTileRows / 2 : 1;  // the fallback does without, to build faster
  const float* panel = b.data;
  for (Index col = cols.begin; col < cols.end; col += kPanel, panel += b.panel_stride) {
    const Index width = std::min(kPanel, cols.end - col);
    const Index stride = b.row_stride != 0 ? b.row_stride : round_up(width, kLanes);
    const TileFunction run = tile_for<kTileRows>(width);
    std::array by_layout{run, run, run};
    if constexpr (kKeepsPanel) {
      if (width > kPanel - kLanes) by_layout[2] = tile<kTileRows, kTileVectors, Layout::packed>;
      if (width > kPanel - kLanes && stride == kPanel)
        by_layout[1] = tile<kTileRows, kTileVectors, Layout::dense>;
    }
    const float* own = panel + b.first_row * stride;
    for (Index i = 0; i < count; ++i) {
      TileFunction chosen = by_layout[static_cast<int>(rows[i].layout)];
      if (i + 1 == count && last_rows <= kHalf) chosen = tile_for<kHalf>(width);
      if (i + 1 == count && last_rows == 1) chosen = tile_for<1>(width);
      chosen(rows[i], own, stride, col, width,
             i < 4 ? own + b.panel_stride + i * rows->depth * kPanel / 4 : own);
    }
  }
}

[[gnu::noinline]] inline void pack(Extent e, float* packed, In<float> b) {
  for (Index col = 0; col < e.cols; col += kPanel, packed += kPanel * e.rows) {
    const Index width = std::min(kPanel, e.cols - col), stride = round_up(width, kLanes);
    const Matrix<const float> source = b.from(0, col);
    if (source.cols.dense()) {
      for (Index p = 0; p < e.rows; ++p) {
        const float* row = source.row(p);
        for (Index j = 0; j < width; j += kLanes) store(packed + p * stride + j, load(row + j, width - j));
      }
      continue;
    }
    // Lanes past the edge are computed and thrown away; zeros keep them from raising NaN or denormals.
    for (Index p = 0; p < e.rows && width < stride; ++p) store(packed + (p + 1) * stride - kLanes, Vec{});
    for (Index p = 0, run = 0; p < e.rows; p += run) {
      run = source.cols.offsets == nullptr ? source.rows.dense_run(p, e.rows) : 0;
      if (run < 4) {
        run = std::max<Index>(run, 1);
        reference::copy<float>({run, width}, {packed + p * stride, stride}, source.from(p));
      } else {
        copy_transposed({run, width}, {packed + p * stride, stride}, {source.row(p), 1, source.cols});
      }
    }
  }
}

/// Copies an a with dense rows into tiles [depth, kTileRows]. Each store runs over into the next step's
/// place, and the last by less than kLanes * kLanes.
inline void pack_rows(Extent e, float* packed, In<float> a) {
  for (Index top = 0; top < e.rows; top += kTileRows) {
    const float* rows[kTileRows];
    for (int i = 0; i < kTileRows; ++i) rows[i] = a.row(std::min(top + i, e.rows - 1));
    each_vector(e.cols, [&](Index p, Index left) {
      Vec square[kLanes];
      EGO_UNROLL
      for (int i = 0; i < kLanes; ++i) square[i] = i < kTileRows ? load(rows[i] + p, left) : Vec{};
      transpose(square);
      EGO_UNROLL
      for (int i = 0; i < kLanes; ++i) store(packed + top * e.cols + (p + i) * kTileRows, square[i]);
    });
  }
}

/// The same for a transposed a, whose steps lie far apart.
inline void pack_columns(Extent e, float* packed, In<float> a) {
  for (Index p = 0; p < e.cols; ++p) {
    const float* column = a.data + a.cols[p];
    float* to = packed + p * kTileRows;
    Index i = 0;
    for (; i + kTileRows <= e.rows; i += kTileRows) {
      std::memcpy(to + i * e.cols, column + i, sizeof(float) * kTileRows);
    }
    for (Index rest = i; rest < e.rows; ++rest) to[i * e.cols + rest - i] = column[rest];
  }
}

/// Adds the steps `depth` of the sum to columns `cols` of c, and finishes them after the last step.
inline void multiply_block(const Gemm<float>& g, const Panels& b, Range depth, Range cols, float* packed_a) {
  const Epilogue<float>& e = g.epilogue;
  const bool first = depth.begin == 0, last = depth.end == g.k;
  const Matrix<float> sums = e.before_act ? e.before_act : g.c;
  const Matrix<const float> a = g.a.from(0, depth.begin), add = first ? e.add : sums;

  Index steps[kDepth];
  TileRows t{};
  t.a_cols = packed_a == nullptr && a.cols.offsets != nullptr ? a.cols.offsets : steps;
  const Index step = packed_a != nullptr ? kTileRows : a.cols.stride;
  for (Index p = 0; p < depth.size() && t.a_cols == steps; ++p) steps[p] = p * step;
  t.depth = depth.size();
  t.scale = e.scale;
  t.bias = first ? e.bias : nullptr;
  t.adds = static_cast<bool>(add);
  t.relu = last && e.act == Activation::relu && !e.before_act;
  const bool activates = last && !t.relu && (e.act != Activation::identity || e.before_act);

  // Rows go one tile at a time if all of b's block stays in L1 anyway.
  const Index group = kKeepsPanel && t.depth * cols.size() > kDepth * kPanel ? kBlockRows : kTileRows;
  TileRows tiles[kBlockRows / kTileRows];
  std::fill_n(tiles, ceil_div(std::min(group, g.m), kTileRows), t);
  for (Index top = 0; top < g.m; top += group) {
    const Index end = std::min(top + group, g.m);
    if (packed_a != nullptr && top % kBlockRows == 0) {
      (kKeepsPanel && a.cols.dense() ? pack_rows : pack_columns)({std::min(kBlockRows, g.m - top), t.depth},
                                                                 packed_a, a.from(top));
    }
    Index count = 0, rows = 0;  // tiles, and the rows of the last
    for (Index row = top; row < end; row += kTileRows) {
      TileRows& own = tiles[count++];
      rows = std::min<Index>(kTileRows, end - row);
      own.layout = packed_a != nullptr && rows == kTileRows ? Layout::packed
                   : packed_a == nullptr && a.cols.dense()  ? Layout::dense
                                                            : Layout::indexed;
      EGO_UNROLL
      for (int i = 0; i < kTileRows; ++i) {
        const Index at = std::min<Index>(i, rows - 1);
        own.a[i] = packed_a != nullptr ? packed_a + row % kBlockRows * t.depth + at : a.row(row + at);
        own.c[i] = sums.row(row + at);
        if (t.adds) own.add[i] = add.row(row + at);
      }
    }
    tile_rows(tiles, count, rows, b, cols);
    for (Index i = top; activates && i < end; ++i) {  // the rows are still in cache
      unary(e.act, {1, cols.size()}, {g.c.row(i) + cols.begin}, {sums.row(i) + cols.begin});
    }
  }
}

/// One row by a packed b of floats or halves. Nothing is reused, so all that counts is to keep enough sums in
/// flight while b streams past.
template <class Stored>
void multiply_row(const Gemm<float>& g) {
  constexpr int kChains = 4;
  const Epilogue<float>& e = g.epilogue;
  const Index depth = std::is_same_v<Stored, float> ? g.k : g.narrow->depth;
  const float* a = g.a.row(0);
  float* c = g.c.row(0);
  for (Index col = 0; col < g.n; col += kPanel) {
    const Index vectors = ceil_div(std::min(kPanel, g.n - col), kLanes);
    const auto* b = reinterpret_cast<const Stored*>(g.packed_b + col * depth);
    Vec sum[kChains][kTileVectors] = {};
    Index p = 0;
    for (; p + kChains <= g.k && vectors == kTileVectors && g.a.cols.dense(); p += kChains) {
      EGO_UNROLL
      for (int i = 0; i < kChains; ++i) {
        EGO_UNROLL
        for (int v = 0; v < kTileVectors; ++v, b += kLanes)
          sum[i][v] = fma(splat(a[p + i]), load(b), sum[i][v]);
      }
    }
    Vec total[kTileVectors];
    EGO_UNROLL
    for (int v = 0; v < kTileVectors; ++v) total[v] = (sum[0][v] + sum[1][v]) + (sum[2][v] + sum[3][v]);
    for (Index v = 0, j = col; v < vectors; ++v, j += kLanes) {
      Vec y = total[v];
      for (Index rest = p; rest < g.k; ++rest)
        y = fma(splat(a[g.a.cols[rest]]), load(b + ((rest - p) * vectors + v) * kLanes), y);
      y = fma(y, load_or(e.scale, j, g.n - j, 1), load_or(e.bias, j, g.n - j, 0));
      store(c + j, y + load_or(e.add ? e.add.row(0) : nullptr, j, g.n - j, 0), g.n - j);
    }
  }
  if (e.act != Activation::identity) unary(e.act, {1, g.n}, {c}, {c});
}

template <class Stored = Half>
constexpr auto halves_kernel() -> void (*)(const Gemm<float>&) {
  if constexpr (kReadsHalves && sizeof(Stored) == 2) return multiply_row<Stored>;
  return nullptr;
}

/// Whole tiles of a short sum, by a packed b of whole panels. It is over so soon that the general path would
/// spend as long again on setting each tile up.
template <bool Dense>
void multiply_short(const Gemm<float>& arguments) {
  const Gemm<float> g = arguments;
  const Vec floor = splat(g.epilogue.act == Activation::relu ? 0 : -kInfinity);
  for (Index top = 0; top + kTileRows <= g.m; top += kTileRows) {
    const float *a[kTileRows], *b = g.packed_b;
    EGO_UNROLL
    for (int i = 0; i < kTileRows; ++i) a[i] = g.a.row(top + i);
    for (Index col = 0; col < g.n; col += kPanel) {
      Vec sum[kTileRows][kTileVectors] = {};
      EGO_PRAGMA(GCC unroll 2)
      for (Index p = 0; p != g.k; ++p, b += kPanel)
        add_outer_product(sum, b, [&, at = Dense ? p : g.a.cols.offsets[p]](int i) { return a[i][at]; });
      float* c = g.c.data + top * g.c.rows.stride + col;
      EGO_UNROLL
      for (int v = 0; v < kTileVectors; ++v) {
        const Index j = col + v * kLanes;
        const Vec scale = load_or(g.epilogue.scale, j, kLanes, 1),
                  bias = load_or(g.epilogue.bias, j, kLanes, 0);
        EGO_UNROLL
        for (int i = 0; i < kTileRows; ++i)
          store(c + i * g.c.rows.stride + v * kLanes, max(floor, fma(sum[i][v], scale, bias)));
      }
    }
  }
}

inline bool is_short(const Gemm<float>& g) {
  const Epilogue<float>& e = g.epilogue;
  return g.k * g.n <= 6144 && g.k <= 96 && g.m >= 8 * Index{kTileRows} && g.n % kPanel == 0 &&
         g.packed_b != nullptr && (g.a.cols.dense() || g.a.cols.offsets != nullptr) &&
         g.c.rows.offsets == nullptr && !e.add && !e.before_act &&
         (e.act == Activation::identity || e.act == Activation::relu);
}

inline void multiply(const Gemm<float>& g) {
  if (g.m == 0 || g.n == 0) return;
  if (is_short(g)) {
    (g.a.cols.dense() ? multiply_short<true> : multiply_short<false>)(g);
    return multiply(g.part({g.m - g.m % kTileRows, g.m}, {0, g.n}));
  }
  if (g.m == 1 && g.packed_b != nullptr && g.a.cols.dense() && !g.epilogue.before_act)
    return multiply_row<float>(g);
  const Index depth_blocks = std::max<Index>(ceil_div(g.k, kDepth), 1);
  const Index col_blocks = ceil_div(g.n, kBlockCols);
  const Index most_depth = ceil_div(g.k, depth_blocks);

  // Packing repays only what is reused, and only if its rows would otherwise crowd the same cache sets.
  const bool b_in_place =
      g.b.cols.dense() && g.b.rows.offsets == nullptr && g.b.rows.stride != 0 &&
      (g.m <= 4 * Index{kTileRows} || g.b.rows.stride <= (kKeepsPanel ? 3 * kPanel : kBlockCols));
  // Tiles load whole vectors. Past the end of a row they read the next, so the last rows need a copy.
  const auto packs_b = [&](Index down) {
    return g.packed_b == nullptr && (!b_in_place || (g.n % kLanes != 0 && down + 1 == depth_blocks));
  };
  const bool packs_a =
      g.k > 32 && (g.a.cols.dense() ? kKeepsPanel && g.n >= 16 * kPanel && g.m >= kTileRows
                                    : g.a.rows.dense() && g.a.cols.stride > 64 && g.n > kPanel);
  const pool::Scratch<float> block_b(
      packs_b(depth_blocks - 1) ? most_depth * std::min(round_up(g.n, kLanes), kBlockCols) : 0);
  const pool::Scratch<float> block_a(packs_a ? most_depth * kBlockRows + kLanes * kLanes : 0);

  for (Index across = 0; across < col_blocks; ++across) {
    const Range cols = col_blocks == 1 ? Range{0, g.n} : share_of(g.n, across, col_blocks, kPanel);
    for (Index down = 0; down < depth_blocks; ++down) {
      const Range depth = depth_blocks == 1 ? Range{0, g.k} : share_of(g.k, down, depth_blocks);
      const Matrix<const float> b = g.b.from(depth.begin, cols.begin);
      if (packs_b(down)) pack({depth.size(), cols.size()}, block_b.data(), b);
      const Panels panels = packs_b(down) ? Panels{block_b.data(), kPanel * depth.size(), 0, 0}
                            : g.packed_b != nullptr
                                ? Panels{g.packed_b + cols.begin * g.k, kPanel * g.k, depth.begin, 0}
                                : Panels{b.data, kPanel, 0, b.rows.stride};
      multiply_block(g, panels, depth, cols, block_a.data());
    }
  }
}

inline constexpr GemmKernels<float> kGemmKernels{
    pack, multiply, {kTileRows, kPanel}, kLanes, halves_kernel()};
