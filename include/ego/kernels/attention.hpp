#pragma once

#include <algorithm>
#include <cmath>

#include "ego/kernels/gemm.hpp"

// One head of scaled dot-product attention, on the calling thread. Backward recomputes the weights, so
// memory is linear in the length; with a window, so is time.
namespace ego::kernels {

/// Which keys a query may see. The last query stands at the last key, so earlier keys can be a cache.
struct Visibility {
  Index queries = 0, keys = 0;
  bool causal = false;
  Index window = 0;  // keys this far away or further are hidden; 0 for no limit

  /// How far behind a query its visible keys lie: [begin, end).
  Range ages() const {
    const Index reach = window > 0 ? std::min(window, queries + keys) : queries + keys;
    return {causal ? 0 : 1 - reach, reach};
  }
  Index position(Index query) const { return query + keys - queries; }
  /// Where a visible key stands among ages().
  Index slot(Index query, Index key) const { return position(query) - key - ages().begin; }

  /// The keys that any of these queries sees.
  Range keys_for(Range some) const {
    const Index begin = std::clamp<Index>(position(some.begin) - ages().end + 1, 0, keys);
    return {begin, std::clamp<Index>(position(some.end) - ages().begin, begin, keys)};
  }
};

/// Matrices are [queries or keys, width], with dense columns. A query that sees no key gives zeros.
template <class T>
struct Attention {
  Visibility visible;
  Index width = 0;
  T scale = 1;
  Matrix<const T> q, k, v;
  const bool* padding = nullptr;  // [keys]: true hides the key
  const T* bias = nullptr;        // [visible.ages()]: added to a key's score by how far back it lies
};

template <class T>
struct AttentionGradients {
  Matrix<const T> dy;
  Matrix<T> dq, dk, dv;
  T* dbias = nullptr;  // added to
};

namespace reference {

template <class T>
T dot(Index n, const T* a, const T* b) {
  T sum = 0;
  for (Index i = 0; i < n; ++i) sum += a[i] * b[i];
  return sum;
}

/// One query's weights over all keys.
template <class T>
pool::Vector<T> attention_weights(const Attention<T>& a, Index i) {
  const Range keys = a.visible.keys_for({i, i + 1});
  const auto score = [&](Index j) {
    return a.scale * dot(a.width, a.q.row(i), a.k.row(j)) + (a.bias ? a.bias[a.visible.slot(i, j)] : 0);
  };
  pool::Vector<Index> seen;
  for (Index j = keys.begin; j < keys.end; ++j) {
    if (!a.padding || !a.padding[j]) seen.push_back(j);
  }
  pool::Vector<T> weights(a.visible.keys);
  T top = seen.empty() ? 0 : score(seen[0]), sum = 0;
  for (const Index j : seen) top = std::max(top, score(j));
  for (const Index j : seen) sum += weights[j] = std::exp(score(j) - top);
  for (const Index j : seen) weights[j] /= sum;
  return weights;
}

template <class T>
void attention(const Attention<T>& a, Matrix<T> y) {
  for (Index i = 0; i < a.visible.queries; ++i) {
    const pool::Vector<T> weights = attention_weights(a, i);
    multiply<T>({1, a.width, a.visible.keys, {weights.data()}, a.v, y.from(i)});
  }
}

template <class T>
void attention_backward(const Attention<T>& a, const AttentionGradients<T>& g) {
  for (Index i = 0; i < a.visible.queries; ++i) std::fill_n(g.dq.row(i), a.width, T{0});
  for (Index j = 0; j < a.visible.keys; ++j) {
    std::fill_n(g.dk.row(j), a.width, T{0});
    std::fill_n(g.dv.row(j), a.width, T{0});
  }
  for (Index i = 0; i < a.visible.queries; ++i) {
    const pool::Vector<T> weights = attention_weights(a, i);
    T mean = 0;
    for (Index j = 0; j < a.visible.keys; ++j) mean += weights[j] * dot(a.width, g.dy.row(i), a.v.row(j));
    for (Index j = 0; j < a.visible.keys; ++j) {
      const T dscore = a.scale * weights[j] * (dot(a.width, g.dy.row(i), a.v.row(j)) - mean);
      if (g.dbias && weights[j] > 0) g.dbias[a.visible.slot(i, j)] += dscore / a.scale;
      for (Index d = 0; d < a.width; ++d) {
        g.dq(i, d) += dscore * a.k(j, d);
        g.dk(j, d) += dscore * a.q(i, d);
        g.dv(j, d) += weights[j] * g.dy(i, d);
      }
    }
  }
}

}  // namespace reference

template <class T>
struct AttentionKernels {
  decltype(&reference::attention<T>) forward = reference::attention<T>;
  decltype(&reference::attention_backward<T>) backward = reference::attention_backward<T>;
};

}  // namespace ego::kernels

#define EGO_KERNEL_BODY "ego/kernels/attention.inl"
#include "ego/kernels/simd/each_isa.inl"

namespace ego::kernels {
EGO_DISPATCH(AttentionKernels, attentions)
}
