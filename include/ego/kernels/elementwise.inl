/// y = f(x...) over a block with any strides.
template <class F, class... Inputs>
[[gnu::flatten]] EGO_INLINE void map_block(const F& f, Extent e, Matrix<float> y, Inputs... x) {
  for (Index i = 0; i < e.rows; ++i, y.data += y.rows.stride, ((x.data += x.rows.stride), ...)) {
    for (Index j = 0; j < e.cols; j += kLanes) {
      const Vec value = f(load(x.data + j * x.cols.stride, e.cols - j, x.cols.stride)...);
      store(y.data + j * y.cols.stride, value, e.cols - j, y.cols.stride);
    }
  }
}

/// A row that is dense or repeats one value, read without a test.
class PlainRow {
 public:
  EGO_INLINE explicit PlainRow(In<float> x) : data_(x.cols.dense() ? x.data : same_), mask_(-x.cols.stride) {
    store(same_, splat(*x.data));
  }
  EGO_INLINE Vec at(Index j) const { return load(data_ + (j & mask_)); }

 private:
  float same_[kLanes];
  const float* data_;
  Index mask_;
};

/// The same with no tests, for the whole vectors of such rows. Returns how many columns it did. Only the
/// commonest functions get such a loop, as each is compiled for every instruction set in users' builds.
template <class F, class... Inputs>
[[gnu::flatten]] EGO_INLINE Index map_dense(const F& f, Extent e, Matrix<float> y, Inputs... x) {
  const Index whole = (y.cols.dense() && ... && (x.cols.stride <= 1)) ? e.cols / kLanes * kLanes : 0;
  const auto map_row = [&](const auto&... row) {
    for (Index j = 0; j < whole; j += kLanes) store(y.data + j, f(row.at(j)...));
  };
  for (Index i = 0; i < e.rows && whole > 0; ++i, y.data += y.rows.stride, ((x.data += x.rows.stride), ...))
    map_row(PlainRow(x)...);
  return whole;
}

/// y has dense rows and x dense columns: squares are turned in registers.
[[gnu::noinline]] inline void copy_transposed(Extent e, Matrix<float> y, In<float> x) {
  for (Index i = 0; i < e.rows; i += kLanes) {
    for (Index j = 0; j < e.cols; j += kLanes) {
      const float* from = x.data + j * x.cols.stride + i;
      float* to = y.data + i * y.rows.stride + j;
      const Index rows = std::min(kLanes, e.rows - i), cols = std::min(kLanes, e.cols - j);
      if (rows == kLanes && cols == kLanes) {
        Vec square[kLanes];
        EGO_UNROLL
        for (int k = 0; k < kLanes; ++k) square[k] = load(from + k * x.cols.stride);
        transpose(square);
        EGO_UNROLL
        for (int k = 0; k < kLanes; ++k) store(to + k * y.rows.stride, square[k]);
      } else {  // not unrolled, as its many branches are slow to build
        Vec edge[kLanes];
        for (Index k = 0; k < kLanes; ++k) edge[k] = load(from + std::min(k, cols - 1) * x.cols.stride, rows);
        transpose(edge);
        for (Index k = 0; k < rows; ++k) store(to + k * y.rows.stride, edge[k], cols);
      }
    }
  }
}

inline void copy(Extent e, Matrix<float> y, In<float> x) {
  if (y.cols.dense() && x.rows.dense() && x.cols.stride > 1 && e.rows > 1) return copy_transposed(e, y, x);
  if (e.cols < kLanes || !y.cols.dense() || x.cols.stride > 1)
    return map_block([&](Vec v) { return v; }, e, y, x);
  for (Index i = 0; i < e.rows; ++i, y.data += y.rows.stride, x.data += x.rows.stride) {
    const PlainRow row(x);
    for (Index j = 0; j < e.cols - kLanes; j += kLanes) store(y.data + j, row.at(j));
    store(y.data + e.cols - kLanes, row.at(e.cols - kLanes));  // it overlaps, as a partial store is slow
  }
}

EGO_INLINE Vec apply(Unary f, Vec x) {
  switch (f) {
    case Unary::identity: return x;
    case Unary::relu: return relu(x);
    case Unary::gelu: return x * normal(x).cdf;
    case Unary::silu: return x * sigmoid(x);
    case Unary::sigmoid: return sigmoid(x);
    case Unary::tanh: return tanh(x);
    case Unary::softplus: {
      const Vec small = bounded_exp(-abs(x)), rounded = 1.F + small;
      return relu(x) + log(rounded) + (small - (rounded - 1.F)) / rounded;  // with what the rounding lost
    }
    case Unary::exp: return exp(x);
    case Unary::log: return log(x);
    case Unary::sqrt: return sqrt(x);
    case Unary::rsqrt: return 1.F / sqrt(x);
    case Unary::abs: return abs(x);
    case Unary::square: return x * x;
  }
  return x;
}

EGO_INLINE Vec slope(Unary f, Vec s) {
  const Vec one = splat(1.F);
  switch (f) {
    case Unary::identity: return one;
    case Unary::relu: return s > 0.F ? one : Vec{};
    case Unary::gelu: {
      const Normal n = normal(s);
      return fma(s, n.pdf, n.cdf);
    }
    case Unary::silu: {
      const Vec gate = sigmoid(s);
      return gate * fma(s, one - gate, one);
    }
    case Unary::sigmoid: return s * (one - s);
    case Unary::tanh: return one - s * s;
    case Unary::softplus: return sigmoid(s);
    case Unary::exp: return s;
    case Unary::log: return one / s;
    case Unary::sqrt: return 0.5F / s;
    case Unary::rsqrt: return -0.5F * s * s * s;
    case Unary::abs: return s > 0.F ? one : s < 0.F ? -one : Vec{};
    case Unary::square: return 2.F * s;
  }
  return one;
}

EGO_INLINE Vec apply(Binary f, Vec p, Vec q) {
  switch (f) {
    case Binary::add: return p + q;
    case Binary::subtract: return p - q;
    case Binary::multiply: return p * q;
    case Binary::divide: return p / q;
    case Binary::maximum: return is_nan(p) ? p : max(p, q);
    case Binary::minimum: return is_nan(p) ? p : min(p, q);
  }
  return p;
}

[[gnu::noinline]] inline void unary(Unary f, Extent e, Matrix<float> y, In<float> x) {
  const Index done = f == Unary::relu   ? map_dense([&](Vec v) { return relu(v); }, e, y, x)
                     : f == Unary::gelu ? map_dense([&](Vec v) { return apply(Unary::gelu, v); }, e, y, x)
                                        : 0;
  if (done == e.cols) return;
  map_block([f](Vec v) { return apply(f, v); }, {e.rows, e.cols - done}, y.from(0, done), x.from(0, done));
}

inline void unary_backward(Unary f, Extent e, Matrix<float> dx, In<float> dy, In<float> saved) {
  const auto of_relu = [&](Vec g, Vec s) { return s > 0.F ? g : Vec{}; };
  const auto of_gelu = [&](Vec g, Vec s) { return g * slope(Unary::gelu, s); };
  const Index done = f == Unary::relu   ? map_dense(of_relu, e, dx, dy, saved)
                     : f == Unary::gelu ? map_dense(of_gelu, e, dx, dy, saved)
                                        : 0;
  if (done == e.cols) return;
  map_block([&](Vec g, Vec s) { return f == Unary::relu ? of_relu(g, s) : g * slope(f, s); },
            {e.rows, e.cols - done}, dx.from(0, done), dy.from(0, done), saved.from(0, done));
}

inline void binary(Binary f, Extent e, Matrix<float> y, In<float> a, In<float> b) {
  const Index done = f == Binary::add        ? map_dense([&](Vec p, Vec q) { return p + q; }, e, y, a, b)
                     : f == Binary::multiply ? map_dense([&](Vec p, Vec q) { return p * q; }, e, y, a, b)
                     : f == Binary::divide   ? map_dense([&](Vec p, Vec q) { return p / q; }, e, y, a, b)
                                             : 0;
  if (done == e.cols) return;
  map_block([f](Vec p, Vec q) { return apply(f, p, q); }, {e.rows, e.cols - done}, y.from(0, done),
            a.from(0, done), b.from(0, done));
}

inline void dropout(Dropout d, Range positions, float* y, const float* x) {
  const float scale = 1 / (1 - d.rate);
  for (Index i = positions.begin; i < positions.end; i += kLanes) {
    Bits hash =
        (reinterpret_cast<Bits>(lane_numbers()) + static_cast<std::uint32_t>(i)) * 0x9e3779b1U ^ d.seed;
    hash = (hash ^ hash >> 16) * 0x85ebca6bU;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35U;
    const Vec kept = load(x + i, positions.end - i) * scale;
    store(y + i, reinterpret_cast<Ints>(hash >> 8) < d.threshold() ? Vec{} : kept, positions.end - i);
  }
}

inline constexpr ElementwiseKernels<float> kElementwiseKernels{copy, unary, unary_backward, binary, dropout};
