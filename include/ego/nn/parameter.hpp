#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "ego/tensor/create.hpp"
#include "ego/tensor/tape.hpp"

// How modules make their parameters.
namespace ego::nn {

/// Marks a tensor as trainable.
inline Tensor<float> parameter(Tensor<float> values) {
  values.set_requires_grad(true);
  return values;
}

/// While it lives, this thread's new modules draw no random weights. It is for those that are loaded next.
class Unfilled {
 public:
  Unfilled() : before_(std::exchange(on, true)) {}
  ~Unfilled() { on = before_; }
  Unfilled(const Unfilled&) = delete;
  Unfilled& operator=(const Unfilled&) = delete;

  static inline thread_local bool on = false;

 private:
  bool before_;
};

/// While it lives, this thread's new modules may have so many parameters in all. Sizes from a file or a
/// command line are then refused before they fill the memory.
class SizeLimit {
 public:
  static constexpr Index kMost = Index{1} << 27;

  explicit SizeLimit(std::string place, Index most = kMost)
      : place_(std::move(place)), most_(most), outer_(std::exchange(active, this)) {}
  ~SizeLimit() { active = outer_; }
  SizeLimit(const SizeLimit&) = delete;
  SizeLimit& operator=(const SizeLimit&) = delete;

  /// For a model that is to load these tensors. It may be a little larger, so that loading can name what
  /// differs.
  static Index to_load(const TensorMap& stored) {
    Index count = 1 << 20;
    for (const auto& entry : stored) count += 3 * entry.second.numel();
    return count;
  }

  static void count(const Shape& shape) {
    if (active == nullptr) return;
    active->count_ += checked_numel("parameter", shape);
    if (active->count_ > active->most_)
      fail_in(active->place_, "the model would have more than the limit of ", active->most_, " parameters");
  }

 private:
  static inline thread_local SizeLimit* active = nullptr;

  std::string place_;
  Index most_, count_ = 0;
  SizeLimit* outer_;
};

/// A parameter drawn evenly from [-bound, bound].
inline Tensor<float> uniform_parameter(const Shape& shape, double bound) {
  SizeLimit::count(shape);
  if (Unfilled::on) return parameter(empty(shape));
  return parameter(
      generate(shape, [&rng = default_rng(), bound](Index) { return rng.uniform(-bound, bound); }));
}

/// PyTorch's default for a layer whose outputs each read `inputs` values.
inline Tensor<float> default_parameter(const Shape& shape, Index inputs) {
  return uniform_parameter(shape, 1 / std::sqrt(static_cast<double>(std::max<Index>(inputs, 1))));
}

inline Tensor<float> normal_parameter(const Shape& shape, double deviation) {
  SizeLimit::count(shape);
  if (Unfilled::on) return parameter(empty(shape));
  return parameter(
      generate(shape, [&rng = default_rng(), deviation](Index) { return deviation * rng.normal(); }));
}

}  // namespace ego::nn
