// A block of rows is encoded and stays in the cache, while each panel of weights passes over it.

inline constexpr Index kColumns = kVectors * kLanes;
inline constexpr Index kRowsInBlock = 48;

inline void encode(const Narrow& n, Extent e, Matrix<float> words, In<float> x) {
  const Vec inverse_step = splat(n.inverse_step), zero = splat(n.zero);
  const auto code = [&](Vec v) { return nearest(min(splat(255.F), fma(v, inverse_step, zero))); };
  constexpr auto kFlips = static_cast<std::int32_t>(kFlip * 0x01010101U);
  if (!x.cols.dense()) {  // as in the planes of a picture: a row to each lane
    for (Index i = 0; i < e.rows; i += kLanes) {
      for (Index j = 0; j < e.cols; j += 4) {
        Ints word{};
        for (Index k = std::min<Index>(e.cols - j, 4) - 1; k >= 0; --k) {
          const Ints own = code(load(&x(i, j + k), e.rows - i, x.rows.stride));
          word = Ints(Bits(word) << 8) | (own > 0 ? own : Ints{});
        }
        store(&words(i, j / 4), as_floats(word ^ kFlips), e.rows - i, words.rows.stride);
      }
    }
    return;
  }
  if (e.cols % 4 == 0 && x.rows.stride == e.cols && words.rows.stride == e.cols / 4) e = {1, e.rows * e.cols};
  for (Index i = 0; i < e.rows; ++i) {
    const float* from = x.row(i);
    float* to = words.row(i);
    Index left = e.cols;
    for (; left >= 4 * kLanes; left -= 4 * kLanes, from += 4 * kLanes, to += kLanes) {
      const auto part = [&](Index k) { return code(load(from + k * kLanes)); };
      store(to, as_floats(bytes(part(0), part(1), part(2), part(3)) ^ kFlips));
    }
    const auto part = [&](Index k) {
      return left > k * kLanes ? code(load(from + k * kLanes, left - k * kLanes)) : Ints{};
    };
    // Partial stores are slow, so a tail runs over into the rows that are still to come.
    const Index room = ceil_div(left, 4) + (e.rows - 1 - i) * words.rows.stride;
    if (left > 0) store(to, as_floats(bytes(part(0), part(1), part(2), part(3)) ^ kFlips), room);
  }
}

/// Some rows of a product, under one panel.
struct IntegerBlock {
  const float* a[kRowsInBlock];
  float* c[kRowsInBlock];
  const float* add[kRowsInBlock];
  const Index* steps;  // where each word lies in a row of a
  Index words, rows;
  const float* panel;
  float scale[kColumns], bias[kColumns], least;  // least: 0 for ReLU
  Index col, width;
  bool adds, roomy;
};

/// Whole tiles from row `top` on. Missing rows repeat the last, and are not stored.
template <int Rows, int Vectors>
void integer_tiles(const IntegerBlock& t, Index top, Index end) {
  const auto left = [width = t.width](Index v) { return v + 1 < Vectors ? kLanes : width - v * kLanes; };
  const Index col = t.col;
  const bool adds = t.adds, roomy = t.roomy;
  for (; top < end; top += Rows) {
    Ints sum[Rows][Vectors];
    const float* a[Rows];
    EGO_UNROLL
    for (int i = 0; i < Rows; ++i) {
      a[i] = t.a[top + i];
      EGO_UNROLL
      for (int v = 0; v < Vectors; ++v) sum[i][v] = as_ints(load(t.panel + v * kLanes));
    }
    const float* b = t.panel + 2 * kLanes * Vectors;
    const auto word = [&](int i, Index at) {
      std::int32_t four = 0;
      std::memcpy(&four, a[i] + at, sizeof four);
      return Ints{} + four;
    };
    const auto weights = [&](Index v) { return as_ints(load(b + v * kLanes)); };
    const Index *step = t.steps, *last = step + t.words;
    for (; roomy && step + 2 <= last; step += 2, b += 2 * kLanes * Vectors) {
      EGO_UNROLL
      for (int i = 0; i < Rows; ++i) {
        EGO_UNROLL
        for (int v = 0; v < Vectors; ++v)
          sum[i][v] =
              dot_two(sum[i][v], word(i, step[0]), weights(v), word(i, step[1]), weights(Vectors + v));
      }
    }
    for (; step != last; ++step, b += Vectors * kLanes) {
      EGO_UNROLL
      for (int i = 0; i < Rows; ++i) {
        EGO_UNROLL
        for (int v = 0; v < Vectors; ++v) sum[i][v] = dot(sum[i][v], word(i, *step), weights(v));
      }
    }
    EGO_UNROLL
    for (int i = 0; i < Rows; ++i) {
      if (i > 0 && top + i >= end) break;
      float* c = t.c[top + i] + col;
      Vec y[Vectors];
      EGO_UNROLL
      for (int v = 0; v < Vectors; ++v)
        y[v] = fma(to_floats(sum[i][v]), load(t.scale + v * kLanes), load(t.bias + v * kLanes));
      if (adds) {
        EGO_UNROLL
        for (int v = 0; v < Vectors; ++v) y[v] += load(t.add[top + i] + col + v * kLanes, left(v));
      }
      EGO_UNROLL
      for (int v = 0; v < Vectors; ++v) store(c + v * kLanes, max(splat(t.least), y[v]), left(v));
    }
  }
}

template <int Vectors>
void integer_panel(const IntegerBlock& t) {
  const Index single = t.rows % kRows == 1 ? 1 : 0;
  integer_tiles<kRows, Vectors>(t, 0, t.rows - single);
  if (single > 0) integer_tiles<1, Vectors>(t, t.rows - 1, t.rows);
}

inline void multiply_integers(const Gemm<float>& g) {
  const Narrow& n = *g.narrow;
  const Epilogue<float>& e = g.epilogue;
  const Index words = n.depth - 2;
  const pool::Scratch<float> codes(n.encoded ? 0 : std::min(g.m, kRowsInBlock) * words);
  const pool::Scratch<Index> steps(n.encoded ? 0 : words);
  for (Index p = 0; p < words && !n.encoded; ++p) steps[p] = p;

  IntegerBlock t;
  t.steps = n.encoded ? g.a.cols.offsets : steps.data(), t.words = words;
  t.roomy = n.roomy;
  t.adds = static_cast<bool>(e.add), t.least = e.act == Activation::relu ? 0 : kLowest;
  for (Index part = 0, parts = ceil_div(g.m, kRowsInBlock); part < parts; ++part) {
    const Range rows = share_of(g.m, part, parts, kRows);
    t.rows = rows.size();
    if (!n.encoded) encode(n, {t.rows, g.k}, {codes.data(), words}, g.a.from(rows.begin));
    for (Index i = 0; i < round_up(t.rows, kRows); ++i) {
      const Index own = std::min(i, t.rows - 1);
      t.a[i] = n.encoded ? g.a.row(rows.begin + own) : codes.data() + own * words;
      t.c[i] = g.c.row(rows.begin + own);
      if (t.adds) t.add[i] = e.add.row(rows.begin + own);
    }
    for (t.col = 0; t.col < g.n; t.col += kColumns) {
      t.width = std::min(kColumns, g.n - t.col), t.panel = g.packed_b + t.col * n.depth;
      for (Index j = 0; j < t.width; j += kLanes) {
        store(t.scale + j,
              load(t.panel + round_up(t.width, kLanes) + j) * load_or(e.scale, t.col + j, t.width - j, 1));
        store(t.bias + j, load_or(e.bias, t.col + j, t.width - j, 0));
      }
      static constexpr std::array kByVectors{integer_panel<1>, integer_panel<2>, integer_panel<kVectors>};
      kByVectors[(t.width - 1) / kLanes](t);
    }
    if (e.act != Activation::relu && e.act != Activation::identity)
      unary(e.act, {t.rows, g.n}, g.c.from(rows.begin), g.c.from(rows.begin));
  }
}

inline constexpr IntegerKernels kIntegerKernels{encode, multiply_integers, {kRows, kColumns}, kLanes, kFlip};
