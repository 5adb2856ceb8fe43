// The arguments are copied to locals throughout: stores of vectors may alias anything in memory.

inline void layer_norm(Index cols, Range rows, const LayerNorm<float>& arguments) {
  const LayerNorm<float> n = arguments;
  const float per_col = 1 / static_cast<float>(cols);
  for (Index i = rows.begin; i < rows.end; ++i) {
    const float* x = n.x + i * cols;
    const float anchor = x[0];
    Vec sums{}, squares{};
    each_vector(cols, [&](Index j, Index left) { sums += padded(load(x + j, left) - anchor, left, 0); });
    const float mean = anchor + total(sums) * per_col;
    each_vector(cols, [&](Index j, Index left) {
      const Vec d = padded(load(x + j, left) - mean, left, 0);
      squares = fma(d, d, squares);
    });
    const float inverse = 1 / std::sqrt(total(squares) * per_col + n.epsilon);
    if (n.statistics != nullptr) n.statistics[i] = {mean, inverse};
    each_vector(cols, [&](Index j, Index left) {
      const Vec unit = (load(x + j, left) - mean) * inverse;
      store(n.y + i * cols + j, fma(unit, load_or(n.weight, j, left, 1), load_or(n.bias, j, left, 0)), left);
    });
  }
}

inline void layer_norm_backward(Index cols, Range rows, const LayerNormGradients<float>& arguments) {
  const LayerNormGradients<float> n = arguments;
  const float per_col = 1 / static_cast<float>(cols);
  for (Index i = rows.begin; i < rows.end; ++i) {
    const RowStatistics<float> s = n.statistics[i];
    const Index at = i * cols;
    const auto unit = [&](Index j, Index left) {
      return (load(n.x + at + j, left) - s.mean) * s.inverse_deviation;
    };
    Vec sums{}, alongs{};
    each_vector(cols, [&](Index j, Index left) {
      const Vec g = load(n.dy + at + j, left), scaled = g * load_or(n.weight, j, left, 1), u = unit(j, left);
      sums += scaled;
      alongs = fma(scaled, u, alongs);
      store(n.dweight + j, fma(g, u, load(n.dweight + j, left)), left);
      store(n.dbias + j, g + load(n.dbias + j, left), left);
    });
    const float mean = total(sums) * per_col, along = total(alongs) * per_col;
    each_vector(cols, [&](Index j, Index left) {
      const Vec scaled = load(n.dy + at + j, left) * load_or(n.weight, j, left, 1);
      const Vec dx = (scaled - mean - unit(j, left) * along) * s.inverse_deviation;
      store(n.dx + at + j, dx + load_or(n.pending, at + j, left, 0), left);
    });
  }
}

EGO_INLINE Vec load_where_positive(const float* p, const float* rectified, Index at, Index left) {
  return rectified == nullptr               ? load(p + at, left)
         : load(rectified + at, left) > 0.F ? load(p + at, left)
                                            : Vec{};
}

inline void column_sums(Index cols, Range rows, const ColumnSums<float>& arguments) {
  const ColumnSums<float> s = arguments;
  constexpr Index kRowsAtOnce = 8;  // memory is read nearly in order, yet the sums stay in registers
  for (Index row = rows.begin; row < rows.end; row += kRowsAtOnce) {
    const Index end = std::min(row + kRowsAtOnce, rows.end) * cols;
    each_vector(cols, [&](Index j, Index left) {
      const Vec center = load(s.center + j, left);
      Vec first{}, second{};
      for (Index at = row * cols + j; at < end; at += cols) {
        const Vec d = load(s.x + at, left) - center;
        const Vec g = s.dy == nullptr ? d : load_where_positive(s.dy, s.rectified, at, left);
        first += g;
        second = fma(g, d, second);
      }
      store(s.first + j, load(s.first + j, left) + first, left);
      store(s.second + j, load(s.second + j, left) + second, left);
    });
  }
}

inline void column_affine(Index cols, Range rows, const ColumnAffine<float>& arguments) {
  const ColumnAffine<float> a = arguments;
  for (Index at = rows.begin * cols; at < rows.end * cols; at += cols) {
    each_vector(cols, [&](Index j, Index left) {
      Vec y = fma(load(a.x + at + j, left) - load(a.center + j, left), load(a.scale + j, left),
                  load(a.shift + j, left));
      if (a.other != nullptr) {
        y = fma(load_where_positive(a.other, a.rectified, at + j, left), load_or(a.other_scale, j, left, 1),
                y);
      }
      store(a.y + at + j, a.relu ? relu(y) : y, left);
    });
  }
}

inline constexpr NormKernels<float> kNormKernels{layer_norm, layer_norm_backward, column_sums, column_affine};
