// Queries go a panel at a time, and scores are held transposed, [keys, queries]: each lane then owns a
// query, and softmax runs down the rows with no sums across lanes.

/// A panel of queries with the keys that it sees, and room for the work on it.
class QueryBlock {
 public:
  /// `arrays`: how many [keys, queries] arrays the caller needs.
  QueryBlock(const Attention<float>& a, Index arrays)
      : a_(a),
        most_(a.visible.window > 0 ? std::min<Index>(kPanel, 32) : kPanel),
        array_size_(most_ * std::min(a.visible.keys, a.visible.ages().size() + most_)),
        memory_(most_ * a.width + arrays * array_size_),
        bias_(a.bias != nullptr ? a.visible.ages().size() + 2 * most_ : 0) {
    for (Index i = 0; i < std::ssize(bias_) - 2 * most_; ++i) bias_[most_ + i] = a.bias[i] / a.scale;
  }

  /// Moves to the next panel; false after the last.
  bool next() {
    queries = {queries.end, std::min(queries.end + most_, a_.visible.queries)};
    keys = a_.visible.keys_for(queries);
    lanes = round_up(queries.size(), kLanes);
    return queries.size() > 0;
  }

  /// Array `slot` = the block's rows of `by_key` times its rows of `by_query`, transposed.
  Matrix<float> products(Index slot, In<float> by_key, In<float> by_query) const {
    const Matrix<float> out{memory_.data() + most_ * a_.width + slot * array_size_, lanes};
    pack({a_.width, queries.size()}, memory_.data(), by_query.from(queries.begin).transposed());
    multiply({keys.size(), lanes, a_.width, by_key.from(keys.begin), {}, out, {}, memory_.data()});
    return out;
  }

  /// The attention weights, in array 0.
  Matrix<float> weights() const {
    const Matrix<float> scores = products(0, a_.k, a_.q);
    for (Index lane = 0; lane < lanes; lane += kLanes) {
      float *const first = scores.data + lane, *const end = first + keys.size() * lanes;
      for (Index key = 0; a_.bias != nullptr && key < keys.size(); ++key)
        store(first + key * lanes, load(first + key * lanes) + load(bias_.data() + bias_slot(lane, key)));
      if (a_.visible.causal || a_.visible.window > 0 || a_.padding != nullptr) {
        hide(first, queries.begin + lane);
      }
      softmax_down(first, end, lanes, a_.scale);
    }
    return scores;
  }

  /// Adds the scores' gradients, times `factor`, to those of their biases.
  void add_to_bias(float* dbias, In<float> dscores, float factor) const {
    pool::Vector<float> sums(bias_.size());
    for (Index lane = 0; lane < lanes; lane += kLanes) {
      for (Index key = 0; key < keys.size(); ++key) {
        float* sum = sums.data() + bias_slot(lane, key);
        store(sum, load(sum) + padded(load(&dscores(key, lane)), queries.size() - lane, 0));
      }
    }
    for (Index i = 0; i < a_.visible.ages().size(); ++i) dbias[i] += factor * sums[most_ + i];
  }

  Range queries, keys;
  Index lanes = 0;  // queries, in whole vectors

 private:
  /// Neighbouring queries have neighbouring biases. Hidden keys fall in the margins.
  Index bias_slot(Index query, Index key) const {
    return most_ + a_.visible.slot(queries.begin + query, keys.begin + key);
  }

  void hide(float* score, Index first_query) const {
    const auto youngest = static_cast<std::int32_t>(a_.visible.ages().begin);
    const auto too_old = static_cast<std::int32_t>(a_.visible.ages().end);
    Ints age = lane_numbers() + static_cast<std::int32_t>(a_.visible.position(first_query) - keys.begin);
    for (Index key = keys.begin; key < keys.end; ++key, score += lanes, age -= 1) {
      const Vec hidden = splat(kLowest);
      const Vec kept = a_.padding != nullptr && a_.padding[key] ? hidden : load(score);
      store(score, age < youngest ? hidden : age < too_old ? kept : hidden);
    }
  }

  static void softmax_down(float* first, const float* end, Index stride, float scale) {
    // Hidden scores lie far below this floor, so they come out as exactly 0, even if all are hidden.
    Vec top = splat(kLowest / 2), sum{};
    for (const float* p = first; p < end; p += stride) top = max(load(p), top);
    for (float* p = first; p < end; p += stride) {
      const Vec weight = bounded_exp((load(p) - top) * scale);
      sum += weight;
      store(p, weight);
    }
    const Vec inverse = 1.F / max(splat(1.F), sum);  // the top score alone gives 1
    for (float* p = first; p < end; p += stride) store(p, load(p) * inverse);
  }

  const Attention<float>& a_;
  Index most_, array_size_;
  pool::Scratch<float> memory_;
  pool::Vector<float> bias_;  // before the scale, with a panel of zeros on either side
};

/// Turns a row of scores, with room for whole vectors, into weights. Returns their sum, which is at least 1.
inline float exponentiate(float* scores, Index count, float scale) {
  const Index end = round_up(count, kLanes);
  std::fill(scores + count, scores + end, kLowest);
  Vec even = splat(kLowest / 2), odd = even, sum{};
  for (Index i = 0; i < end; i += 2 * kLanes)
    even = max(load(scores + i), even), odd = max(load(scores + std::min(i + kLanes, end - kLanes)), odd);
  const float top = largest(max(even, odd));
  for (Index i = 0; i < end; i += kLanes) {
    const Vec weight = bounded_exp((load(scores + i) - top) * scale);
    sum += weight, store(scores + i, weight);
  }
  return std::max(total(sum), 1.F);
}

/// A stream's step has one query, which would leave all lanes but one idle. Here the lanes are its features.
inline void attend_once(const Attention<float>& a, float* y) {
  const Range keys = a.visible.keys_for({0, 1});
  const pool::Scratch<float> weights(keys.size() + kLanes);
  for (Index key = keys.begin; key < keys.end; ++key) {
    const float *q = a.q.data, *k = a.k.row(key);
    Vec sum{};
    for (Index i = 0; i < a.width; i += kLanes) sum = fma(load(q + i), load(k + i), sum);
    weights.data()[key - keys.begin] =
        total(sum) * a.scale + (a.bias != nullptr ? a.bias[a.visible.slot(0, key)] : 0);
  }
  const float inverse = 1 / exponentiate(weights.data(), keys.size(), 1);
  constexpr int kTogether = 8;
  for (Index first = 0; first < a.width; first += kTogether * kLanes) {
    Vec found[kTogether] = {};
    const Index vectors = (a.width - first) / kLanes;
    for (Index key = keys.begin; key < keys.end; ++key) {
      const float* v = a.v.row(key) + first;
      EGO_UNROLL
      for (int i = 0; i < kTogether; ++i) {
        if (i < vectors)
          found[i] = fma(splat(weights.data()[key - keys.begin]), load(v + i * kLanes), found[i]);
      }
    }
    EGO_UNROLL
    for (int i = 0; i < kTogether; ++i) {
      if (i < vectors) store(y + first + i * kLanes, found[i] * inverse);
    }
  }
}

/// Many queries that all see every key. Then it pays to pack the keys and the values once, and to hold scores
/// by rows, which both products read in their fastest layout.
inline void attend_to_all(const Attention<float>& a, Matrix<float> y) {
  const Index keys = a.visible.keys, stride = round_up(keys, kLanes);
  const pool::Scratch<float> k(a.width * stride), v(keys * round_up(a.width, kLanes)),
      scores(kBlockRows * stride);
  pack({a.width, keys}, k.data(), a.k.transposed());
  pack({keys, a.width}, v.data(), a.v);
  for (Index top = 0; top < a.visible.queries; top += kBlockRows) {
    const Index rows = std::min(kBlockRows, a.visible.queries - top);
    multiply({rows, keys, a.width, a.q.from(top), {}, {scores.data(), stride}, {}, k.data()});
    float totals[kBlockRows];
    for (Index i = 0; i < rows; ++i) totals[i] = exponentiate(scores.data() + i * stride, keys, a.scale);
    multiply({rows, a.width, keys, {scores.data(), stride}, {}, y.from(top), {}, v.data()});
    for (Index i = 0; i < rows; ++i) {
      each_vector(a.width, [row = y.row(top + i), inverse = 1 / totals[i]](Index j, Index left) {
        store(row + j, load(row + j, left) * inverse, left);
      });
    }
  }
}

inline void attention(const Attention<float>& a, Matrix<float> y) {
  if (std::min(a.visible.queries, a.visible.keys) >= 128 && !a.visible.causal && a.visible.window == 0 &&
      a.padding == nullptr)
    return attend_to_all(a, y);
  if (a.visible.queries == 1 && a.width % kLanes == 0 && a.padding == nullptr) return attend_once(a, y.data);
  for (QueryBlock b(a, 1); b.next();) {
    multiply({b.queries.size(), a.width, b.keys.size(), b.weights().transposed(), a.v.from(b.keys.begin),
              y.from(b.queries.begin)});
  }
}

inline void attention_backward(const Attention<float>& a, const AttentionGradients<float>& g) {
  const float zero = 0, scale = a.scale;
  Index written = 0;  // keys before this one have gradients to add to
  const auto clear_up_to = [&](Index key) {
    for (const Matrix<float>& d : {g.dk, g.dv}) {
      copy({key - written, a.width}, d.from(written), {&zero, 0, 0});
    }
  };
  for (QueryBlock b(a, 2); b.next();) {
    const Index queries = b.queries.size(), keys = b.keys.size(), size = keys * b.lanes, stride = b.lanes;
    const Matrix<float> weights = b.weights(), dscores = b.products(1, a.v, g.dy);
    for (Index lane = 0; lane < stride; lane += kLanes) {
      Vec mean{};
      for (Index i = lane; i < size; i += stride) {
        mean = fma(load(weights.data + i), load(dscores.data + i), mean);
      }
      for (Index i = lane; i < size; i += stride) {
        store(dscores.data + i, load(weights.data + i) * scale * (load(dscores.data + i) - mean));
      }
    }
    if (g.dbias != nullptr) b.add_to_bias(g.dbias, dscores, 1 / scale);

    const bool adds = written > 0 || b.keys.begin > 0;
    if (adds) clear_up_to(b.keys.end);
    written = b.keys.end;
    const Matrix<float> dk = g.dk.from(b.keys.begin), dv = g.dv.from(b.keys.begin), none;
    multiply({keys, a.width, queries, weights, g.dy.from(b.queries.begin), dv, {.add = adds ? dv : none}});
    multiply({keys, a.width, queries, dscores, a.q.from(b.queries.begin), dk, {.add = adds ? dk : none}});
    multiply(
        {queries, a.width, keys, dscores.transposed(), a.k.from(b.keys.begin), g.dq.from(b.queries.begin)});
  }
  clear_up_to(a.visible.keys);
}

inline constexpr AttentionKernels<float> kAttentionKernels{attention, attention_backward};
