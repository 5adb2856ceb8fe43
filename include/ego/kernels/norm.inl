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

/// The factors of one vector of channels, or in planes of one channel, held in registers.
class HeldFactors {
 public:
  EGO_INLINE HeldFactors(const ChannelInputs<float>& in, bool planes, Index channel, Index left)
      : in_(in),
        planes_(planes),
        channel_(channel),
        left_(left),
        center_(get(in.center, 0)),
        gate_scale_(get(in.gate_scale, 0)),
        gate_shift_(get(in.gate_shift, 0)) {}

  EGO_INLINE Vec get(const float* factors, float absent) const {
    return factors == nullptr ? splat(absent)
           : planes_          ? splat(factors[channel_])
                              : load(factors + channel_, left_);
  }
  EGO_INLINE Vec d(Index at, Index left) const { return load(in_.x + at, left) - center_; }
  EGO_INLINE Vec g(Index at, Index left, Vec d) const {
    const Vec other = load(in_.other + at, left);
    return in_.gate_scale == nullptr ? other : fma(d, gate_scale_, gate_shift_) > 0.F ? other : Vec{};
  }

 private:
  ChannelInputs<float> in_;
  bool planes_;
  Index channel_, left_;
  Vec center_, gate_scale_, gate_shift_;
};

/// Calls visit(channel, channels left, each) for groups of vectors that share their factors, where
/// each(step) calls step(offset, values left) for them. Memory is read nearly in order.
template <class Visit>
[[gnu::flatten]] EGO_INLINE void each_channel_group(Channels channels, Range rows, const Visit& visit) {
  constexpr Index kRowsAtOnce = 8;
  const Index cols = channels.cols;
  for (Index row = rows.begin; row < rows.end && channels.planes; ++row) {
    visit(row % channels.count, 1, [&](const auto& step) {
      each_vector(cols, [&](Index j, Index left) { step(row * cols + j, left); });
    });
  }
  for (Index row = rows.begin; row < rows.end && !channels.planes; row += kRowsAtOnce) {
    const Index end = std::min(row + kRowsAtOnce, rows.end) * cols;
    each_vector(cols, [&](Index j, Index left) {
      visit(j, left, [&](const auto& step) {
        for (Index at = row * cols + j; at < end; at += cols) step(at, left);
      });
    });
  }
}

inline void channel_sums(Channels channels, Range rows, const ChannelInputs<float>& inputs, float* sums) {
  const ChannelInputs<float> in = inputs;
  each_channel_group(channels, rows, [&](Index c, Index width, const auto& each) {
    const HeldFactors f(in, channels.planes, c, width);
    Vec first{}, second{};
    each([&](Index at, Index left) {
      const Vec d = f.d(at, left), g = padded(in.other == nullptr ? d : f.g(at, left, d), left, 0);
      first += g;
      second = fma(g, d, second);
    });
    if (channels.planes) first = splat(total(first)), second = splat(total(second));
    store(sums + c, load(sums + c, width) + first, width);
    store(sums + channels.count + c, load(sums + channels.count + c, width) + second, width);
  });
}

inline void channel_affine(Channels channels, Range rows, const ChannelInputs<float>& inputs,
                           const ChannelAffine<float>& affine) {
  const ChannelInputs<float> in = inputs;
  const ChannelAffine<float> a = affine;
  each_channel_group(channels, rows, [&](Index c, Index width, const auto& each) {
    const HeldFactors f(in, channels.planes, c, width);
    const Vec scale = f.get(a.scale, 1), shift = f.get(a.shift, 0), other_scale = f.get(a.other_scale, 1);
    each([&](Index at, Index left) {
      const Vec d = f.d(at, left);
      Vec y = fma(d, scale, shift);
      if (in.other != nullptr) y = fma(f.g(at, left, d), other_scale, y);
      store(a.y + at, a.relu ? relu(y) : y, left);
    });
  });
}

inline constexpr NormKernels<float> kNormKernels{layer_norm, layer_norm_backward, channel_sums,
                                                 channel_affine};
