/// One window, for one vector of channels.
struct PoolWindow {
  Index out, in;  // where its result and its first input lie
  Index rows, cols, row_stride, col_stride;
  Index left;   // channels from this vector on
  float share;  // of each input in an average

  /// Calls visit(offset, tap) for each input.
  template <class Visit>
  [[gnu::flatten]] EGO_INLINE void each_tap(const Visit& visit) const {
    Vec tap{};
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < cols; ++j, tap += 1.F) visit(in + i * row_stride + j * col_stride, tap);
    }
  }
};

template <class Visit>
[[gnu::flatten]] EGO_INLINE void each_window(const Pooling p, Index images, const Visit& visit) {
  const Index row_stride = p.width.size * p.channels;
  const bool halves = p.height.kernel == 2 && p.width.kernel == 2 && p.height.pad == 0 && p.width.pad == 0;
  Index out = 0;
  for (Index image = 0; image < images; ++image) {
    for (Index oh = 0; oh < p.height.out; ++oh) {
      const Range rows = p.height.covered(oh);
      const Index first = image * p.in_size() + rows.begin * row_stride;
      for (Index ow = 0; ow < p.width.out; ++ow, out += p.channels) {
        if (halves) {  // the commonest window, unrolled by its constant size
          const Index in = first + ow * p.width.stride * p.channels;
          each_vector(p.channels, [&](Index c, Index left) {
            visit(PoolWindow{out + c, in + c, 2, 2, row_stride, p.channels, left, 0.25F});
          });
          continue;
        }
        const Range cols = p.width.covered(ow);
        const Index in = first + cols.begin * p.channels;
        const float share = 1 / static_cast<float>(p.divisor(rows, cols));
        for (Index c = 0; c < p.channels; c += kLanes) {
          visit(PoolWindow{out + c, in + c, rows.size(), cols.size(), row_stride, p.channels, p.channels - c,
                           share});
        }
      }
    }
  }
}

inline void pool_forward(const Pooling& p, Index images, float* y, float* winners, const float* x) {
  if (!p.max) {
    return each_window(p, images, [=](const PoolWindow& w) {
      Vec sum{};
      w.each_tap([&](Index at, Vec /*tap*/) { sum += load(x + at, w.left); });
      store(y + w.out, sum * w.share, w.left);
    });
  }
  if (winners == nullptr) {
    return each_window(p, images, [=](const PoolWindow& w) {
      Vec best = load(x + w.in, w.left);
      w.each_tap([&](Index at, Vec /*tap*/) {
        const Vec v = load(x + at, w.left);
        best = is_nan(v) ? v : max(v, best);
      });
      store(y + w.out, best, w.left);
    });
  }
  each_window(p, images, [=](const PoolWindow& w) {
    Vec best = load(x + w.in, w.left), winner{};
    w.each_tap([&](Index at, Vec tap) {
      const Vec v = load(x + at, w.left), before = best;
      best = is_nan(v) ? v : max(v, best);
      winner = as_ints(best) == as_ints(before) ? winner : tap;
    });
    store(y + w.out, best, w.left);
    store(winners + w.out, winner, w.left);
  });
}

inline void pool_backward(const Pooling& p, Index images, float* dx, const float* dy, const float* winners) {
  const bool adds = !p.height.tiles() || !p.width.tiles(), by_winner = p.max;
  for (Index image = 0; image < images; ++image, dx += p.in_size(), dy += p.out_size()) {
    if (adds) std::fill_n(dx, p.in_size(), 0.F);
    const float* won = advanced(winners, image * p.out_size());
    each_window(p, 1, [=](const PoolWindow& w) {
      const Vec g = load(dy + w.out, w.left), winner = by_winner ? load(won + w.out, w.left) : Vec{};
      w.each_tap([&](Index at, Vec tap) {
        const Vec part = !by_winner ? g * w.share : winner == tap ? g : Vec{};
        store(dx + at, adds ? part + load(dx + at, w.left) : part, w.left);
      });
    });
  }
}

inline constexpr PoolingKernels<float> kPoolingKernels{pool_forward, pool_backward};
