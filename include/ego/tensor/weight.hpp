#pragma once

#include <memory>
#include <mutex>
#include <utility>

#include "ego/kernels/simd/isa.hpp"
#include "ego/tensor/views.hpp"

namespace ego {

/// A parameter that feeds a matrix product, with the packed copies that kernels read. A copy is built on
/// first use, by one thread, and again whenever the values have been written to.
///
/// A tensor converts to a Weight, so ops accept either; only a Weight that is kept saves the packing.
template <class T>
class Weight {
 public:
  Weight() = default;
  Weight(Tensor<T> values) : values_(std::move(values)), cache_(pool::make_shared<Cache>()) {}

  const Tensor<T>& values() const { return values_; }
  const Shape& shape() const { return values_.shape(); }
  Index rank() const { return values_.rank(); }
  Index dim(Index axis) const { return values_.dim(axis); }

  /// Whether a gradient is being recorded for it. It is then about to change, and a kept copy would cost
  /// memory and save nothing, so kernels pack it as they go.
  bool learning() const { return needs_grad(values_); }

  /// Some of the output rows, such as the queries' share of a joint projection. Their packed copies are
  /// kept with this Weight's.
  Weight rows(Index first, Index count) const {
    Weight part = *this;
    part.values_ = narrow(values_, 0, first, count);
    return part;
  }

  /// The copy that pack() makes from values(). `layout` tells apart the ways to pack the same values.
  template <class Pack>
  Tensor<T> packed(Index layout, const Pack& pack) const {
    const Key key{values_.raw(), values_.shape(), layout, active_isa()};
    const std::lock_guard guard(cache_->lock);
    if (std::exchange(cache_->version, values_.version()) != values_.version()) cache_->copies.clear();
    for (const auto& [other, copy] : cache_->copies) {
      if (other == key) return copy;
    }
    return cache_->copies.emplace_back(key, pack()).second;
  }

 private:
  struct Key {
    const std::byte* data;
    Shape shape;
    Index layout;
    Isa isa;
    bool operator==(const Key&) const = default;
  };

  struct Cache {
    std::mutex lock;
    std::uint64_t version = 0;
    pool::Vector<std::pair<Key, Tensor<T>>> copies;
  };

  Tensor<T> values_;
  std::shared_ptr<Cache> cache_;
};

/// A Weight argument of an op. T is deduced from the op's input, so a plain tensor converts.
template <class T>
using WeightOf = std::type_identity_t<Weight<T>>;

}  // namespace ego
