#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "ego/kernels/gemm.hpp"
#include "ego/tensor/views.hpp"

namespace ego {

/// A weight's form in fewer bits, from nn::quantize(). Ops reach the kernels for it only through this, so a
/// program that never quantises does not compile them.
class Coding {
 public:
  virtual ~Coding() = default;

  /// How to multiply so many rows of so many terms; nothing for plain float.
  virtual std::optional<kernels::Narrow> format(Index /*rows*/, Index /*terms*/) const { return {}; }
  /// Lays out the weight's `values` [outputs, terms], which start at its row `first_row`.
  virtual Tensor<float> pack(const kernels::Narrow& /*format*/, const Tensor<float>& /*values*/,
                             Index /*first_row*/) const {
    return {};
  }
  /// Gets what the weight is about to multiply.
  virtual void observe(const Tensor<float>& /*x*/) const {}
};

/// The right side of a product, as kernels read it.
template <class T>
struct Packed {
  Tensor<T> data{};
  std::optional<kernels::Narrow> format{};

  const kernels::Narrow* narrow() const { return format ? &*format : nullptr; }
  bool integer() const { return format && format->encode != nullptr; }
  /// What a product reads of a weight.
  Index bytes_of(const Tensor<T>& values) const { return format ? data.bytes() : values.bytes(); }
};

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
    part.first_row_ += first;
    return part;
  }

  /// Null unless it is quantised. Any write to the values ends that.
  const Coding* coding() const {
    return cache_->coded_version == values_.version() ? cache_->coding.get() : nullptr;
  }
  /// The values must be those that the coding stands for. Call it only while no op runs.
  void set_coding(std::shared_ptr<const Coding> coding) const {
    cache_->coding = std::move(coding), cache_->coded_version = values_.version();
    cache_->copies.clear();
  }

  void observe(const Tensor<T>& x) const {
    if constexpr (std::is_same_v<T, float>) {
      if (coding() != nullptr) coding()->observe(x);
    }
  }

  /// Its narrow copy for a product of this size, if it has one. Those kernels record no gradient.
  Packed<T> narrow_copy(Index count, Index terms) const {
    if constexpr (std::is_same_v<T, float>) {
      if (const auto format = coding() != nullptr ? coding()->format(count, terms) : std::nullopt) {
        return {packed(-1, [&] { return coding()->pack(*format, flatten(values_.detach(), 1), first_row_); }),
                format};
      }
    }
    return {};
  }

  /// What fold() makes of a norm's tensors and a bias. It is kept until one of them is written to.
  template <class Fold>
  Tensor<T> folded(const std::array<const AnyTensor*, 5>& sources, double epsilon, const Fold& fold) const {
    const std::lock_guard guard(cache_->lock);
    Folded& kept = cache_->folded;
    bool fresh = kept.result.defined() && kept.epsilon == epsilon;
    for (std::size_t i = 0; i < sources.size(); ++i)
      fresh = fresh && kept.sources[i].is(*sources[i]) &&
              (!sources[i]->defined() || kept.versions[i] == sources[i]->version());
    if (fresh) return kept.result;
    kept.result = fold(), kept.epsilon = epsilon;
    for (std::size_t i = 0; i < sources.size(); ++i)
      kept.sources[i] = *sources[i], kept.versions[i] = sources[i]->defined() ? sources[i]->version() : 0;
    return kept.result;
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

  struct Folded {
    std::array<AnyTensor, 5> sources;
    std::array<std::uint64_t, 5> versions{};
    double epsilon = 0;
    Tensor<T> result;
  };

  struct Cache {
    std::mutex lock;
    std::uint64_t version = 0, coded_version = 0;
    std::shared_ptr<const Coding> coding;
    Folded folded;
    pool::Vector<std::pair<Key, Tensor<T>>> copies;
  };

  Tensor<T> values_;
  std::shared_ptr<Cache> cache_;
  Index first_row_ = 0;
};

/// A Weight argument of an op. T is deduced from the op's input, so a plain tensor converts.
template <class T>
using WeightOf = std::type_identity_t<Weight<T>>;

}  // namespace ego
