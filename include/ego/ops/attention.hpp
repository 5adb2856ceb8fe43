#pragma once

#include <cmath>

#include "ego/kernels/attention.hpp"
#include "ego/tensor/create.hpp"
#include "ego/tensor/sums.hpp"
#include "ego/tensor/views.hpp"

namespace ego {

/// Which keys each query may see. The last query stands at the last key, so earlier keys can be a cache.
/// A query that sees none gives zeros, and no gradient.
struct AttentionMask {
  bool causal = false;  // hides later keys
  Index window = 0;     // hides keys this many steps away or more; time and memory are then linear in length
  Tensor<bool> padding{};  // [batch, keys]: true hides the key
};

namespace detail {

/// Queries, keys and values [batch, steps, width], whose last axes are dense, split into heads.
template <class T>
class Heads {
 public:
  Heads(const char* op, const Tensor<T>& q, const Tensor<T>& k, const Tensor<T>& v, Index heads,
        const AttentionMask& mask, const Tensor<T>& bias)
      : q_(dense_features(q)),
        k_(dense_features(k)),
        v_(dense_features(v)),
        bias_(raw::contiguous(bias)),
        padding_(raw::contiguous(mask.padding)),
        heads_(heads),
        visible_{q.dim(1), k.dim(1), mask.causal, mask.window} {
    if (heads < 1 || q.dim(2) % heads != 0) {
      fail<ShapeError>(op, "the width of the queries ", q.shape(), " must divide into ", heads, " heads");
    }
    if (mask.window < 0) fail(op, "the window must not be negative, but is ", mask.window);
    if (mask.padding.defined() && mask.padding.shape() != k.shape().without(2)) {
      fail<ShapeError>(op, "padding ", mask.padding.shape(), " must be [batch, keys] for keys ", k.shape());
    }
    if (bias.defined() && bias.shape() != Shape{heads, mask.causal ? mask.window : 2 * mask.window - 1}) {
      fail<ShapeError>(op, "bias ", bias.shape(), " must have a row for each of ", heads,
                       " heads, and a column for each distance that a window of ", mask.window, " sees");
    }
  }

  Tensor<T> forward(const char* op) const {
    const Tensor<T> y = empty<T>(q_.get().shape());
    const OpScope scope(op, {2 * y.numel() * keys_per_query(), 2 * (y.bytes() + k_.get().bytes())});
    const Writable out(y);
    each([&](const kernels::Attention<T>& a, Index item, Index first) {
      kernels::attentions<T>().forward(a, out.head(item, first));
    });
    return y;
  }

  /// Returns the bias's gradient, if there is a bias.
  Tensor<T> backward(const Tensor<T>& dy, const Tensor<T>& dq, const Tensor<T>& dk,
                     const Tensor<T>& dv) const {
    const Tensor<T>& bias = bias_.get();
    const Tensor<T> dbias =
        bias.defined() ? zeros<T>(Dims{dy.dim(0)} + bias.shape()) : bias;  // for each item
    T* const to_bias = raw::mutable_data_or_null(dbias);
    const Tensor<T> g = dense_features(dy);
    const Writable to_q(dq), to_k(dk), to_v(dv);
    each([&](const kernels::Attention<T>& a, Index item, Index first) {
      kernels::attentions<T>().backward(
          a, {head(g, item, first), to_q.head(item, first), to_k.head(item, first), to_v.head(item, first),
              to_bias != nullptr ? to_bias + item * bias.numel() + (a.bias - bias.data()) : nullptr});
    });
    return bias.defined() ? raw::sum_to(dbias, bias.shape()) : bias;
  }

 private:
  struct Writable {
    T* data;
    Strides strides;
    explicit Writable(const Tensor<T>& x) : data(x.mutable_data()), strides(x.strides()) {}
    kernels::Matrix<T> head(Index item, Index first) const {
      return {data + item * strides[0] + first, strides[1]};
    }
  };

  static Tensor<T> dense_features(const Tensor<T>& x) { return x.stride(2) == 1 ? x : raw::contiguous(x); }
  static kernels::Matrix<const T> head(const Tensor<T>& x, Index item, Index first) {
    return {x.data() + item * x.strides()[0] + first, x.strides()[1]};
  }
  Index keys_per_query() const {
    return visible_.window > 0 ? std::min(visible_.keys, visible_.ages().size()) : visible_.keys;
  }

  /// A head's bias from the first of the ages that can occur, which in a short sequence are fewer.
  const T* bias_of(Index index) const {
    const Tensor<T>& bias = bias_.get();
    if (!bias.defined()) return nullptr;
    return bias.data() + index * bias.dim(1) + (visible_.causal ? 0 : visible_.window - visible_.ages().end);
  }

  /// Calls work(attention, batch item, first feature) for every head.
  template <class Work>
  void each(const Work& work) const {
    const Tensor<T>& q = q_.get();
    const Tensor<T>& k = k_.get();
    const Tensor<T>& v = v_.get();
    const bool* padding = raw::data_or_null(padding_.get());
    const Index width = q.dim(2) / heads_;
    const T scale = 1 / std::sqrt(static_cast<T>(std::max<Index>(width, 1)));
    const Index cost = std::max<Index>(visible_.queries, 2) * keys_per_query() * (4 + width / 8) + 512;
    parallel_for(q.dim(0) * heads_, cost, [&](Range all) {
      for (Index i = all.begin; i < all.end; ++i) {
        const Index item = i / heads_, first = i % heads_ * width;
        const auto own = [&](const Tensor<T>& x) { return head(x, item, first); };
        const bool* hidden = kernels::advanced(padding, item * visible_.keys);
        work({visible_, width, scale, own(q), own(k), own(v), hidden, bias_of(i % heads_)}, item, first);
      }
    });
  }

  Saved<T> q_, k_, v_, bias_;
  Saved<bool> padding_;
  Index heads_;
  kernels::Visibility visible_;
};

}  // namespace detail

/// Multi-head scaled dot-product attention: q [batch, queries, width] over k and v [batch, keys, width].
///
/// `bias` [heads, distances] goes with a window, and is added to a key's score by how far back it lies: from
/// 0 to window - 1 if causal, else from 1 - window.
template <std::floating_point T>
Tensor<T> attention(const Tensor<T>& q, const Tensor<T>& k, const Tensor<T>& v, Index heads,
                    const AttentionMask& mask = {}, const Tensor<Scalar<T>>& bias = {}) {
  if (q.rank() != 3 || k.rank() != 3 || k.shape() != v.shape() ||
      q.shape().without(1) != k.shape().without(1)) {
    fail<ShapeError>("attention", "q ", q.shape(), ", k ", k.shape(), " and v ", v.shape(),
                     " must be [batch, steps, width], and differ only in q's steps");
  }
  const detail::Heads<T> split("attention", q, k, v, heads, mask, bias);
  Tensor<T> y = split.forward("attention");
  if (needs_grad(q, k, v, bias)) {
    record("attention", y, {q, k, v, bias}, [split, keys = k.shape()](const Tensor<T>& dy, Grads<T>& grads) {
      std::array d{empty<T>(dy.shape()), empty<T>(keys), empty<T>(keys)};
      const Tensor<T> dbias = split.backward(dy, d[0], d[1], d[2]);
      if (grads.wanted(3)) grads.add(3, dbias);
      for (Index i = 0; i < 3; ++i) grads.add(i, std::move(d[i]));
    });
  }
  return y;
}

/// The same on one projection [batch, steps, 3 * width], whose gradient is then written in one piece.
template <std::floating_point T>
Tensor<T> self_attention(const Tensor<T>& qkv, Index heads, const AttentionMask& mask = {}) {
  if (qkv.rank() != 3 || qkv.dim(2) % 3 != 0) {
    fail<ShapeError>("attention", "qkv ", qkv.shape(), " must be [batch, steps, 3 * width]");
  }
  const auto third = [width = qkv.dim(2) / 3](const Tensor<T>& x, Index i) {
    return x.view(x.shape().with(2, width), x.strides(), i * width * x.stride(2));
  };
  const detail::Heads<T> split("attention", third(qkv, 0), third(qkv, 1), third(qkv, 2), heads, mask, {});
  Tensor<T> y = split.forward("attention");
  if (needs_grad(qkv)) {
    record("attention", y, {qkv}, [split, third, shape = qkv.shape()](const Tensor<T>& dy, Grads<T>& grads) {
      Tensor<T> d = empty<T>(shape);
      split.backward(dy, third(d, 0), third(d, 1), third(d, 2));
      grads.add(0, std::move(d));
    });
  }
  return y;
}

}  // namespace ego
