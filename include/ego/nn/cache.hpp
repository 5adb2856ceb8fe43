#pragma once

#include <algorithm>
#include <span>

#include "ego/ops/recurrent.hpp"
#include "ego/ops/resample.hpp"

namespace ego::nn {

/// What a causal network remembers of a stream. Its layers take their entries in the order in which they
/// run, so a whole sequence is the same code as a stream, on a new Cache. A copy goes its own way.
class Cache {
 public:
  Cache() = default;
  /// Continues from the entries() of another.
  explicit Cache(std::span<const Tensor<float>> entries) : entries_(entries.begin(), entries.end()) {}

  std::span<const Tensor<float>> entries() const { return entries_; }

  /// Call it before each pass through the network.
  void rewind() { next_ = 0; }

  /// Counts `steps` more, and returns how many came before them. For one layer of a network.
  Index advance(Index steps) { return std::exchange(steps_, steps_ + steps); }

  /// x [batch, steps, width], after up to `keep` of the steps that came before it.
  Tensor<float> extend(const Tensor<float>& x, Index keep) {
    Tensor<float>& past = entries_[take(1)];
    const Tensor<float> all = past.defined() ? cat({past, x}, 1) : x;
    past = slice(all.detach(), 1, std::max<Index>(all.dim(1) - keep, 0));
    return all;
  }

  /// The same after exactly `keep` steps, which are zeros before the stream's start.
  Tensor<float> extend_padded(const Tensor<float>& x, Index keep) {
    const Tensor<float> all = extend(x, keep);
    return all.dim(1) < x.dim(1) + keep ? pad(all, 1, x.dim(1) + keep - all.dim(1), 0) : all;
  }

  /// Runs an Lstm or a Gru from where it stopped.
  template <class Layer>
  Tensor<float> recur(const Layer& layer, const Tensor<float>& x) {
    const std::size_t own = take(2);
    RecurrentState<float> state{entries_[own], entries_[own + 1]};
    const Tensor<float> y = layer(x, state);
    entries_[own] = state.h.detach(), entries_[own + 1] = state.c.detach();
    return y;
  }

 private:
  std::size_t take(std::size_t count) {
    entries_.resize(std::max(entries_.size(), next_ + count));
    return std::exchange(next_, next_ + count);
  }

  pool::Vector<Tensor<float>> entries_;
  std::size_t next_ = 0;
  Index steps_ = 0;
};

}  // namespace ego::nn
