#pragma once

#include <cmath>
#include <cstdint>
#include <iterator>
#include <numbers>
#include <string_view>
#include <utility>

#include "ego/base/index.hpp"

namespace ego {

/// SplitMix64. Unlike <random>'s distributions, it draws the same numbers with every standard library.
class Rng {
 public:
  explicit Rng(std::uint64_t seed = 0) : state_(mix(seed)) {}

  /// One that depends only on the name.
  static Rng named(std::string_view name) {
    Rng own;
    for (const char c : name) own = own.fork(static_cast<signed char>(c));
    return own;
  }

  /// An independent generator for the given keys, such as an epoch and an example. Work seeded this way
  /// does not depend on its order, and a resumed run needs no stored random state.
  template <class... Keys>
  Rng fork(Keys... keys) const {
    Rng child = *this;
    ((child.state_ = mix(child.bits() ^ static_cast<std::uint64_t>(keys))), ...);
    return child;
  }

  std::uint64_t bits() { return mix(state_ += 0x9e3779b97f4a7c15); }

  /// Strictly between 0 and 1, also once rounded to float, so that its logarithm is finite.
  static double to_uniform(std::uint64_t bits) { return (static_cast<double>(bits >> 41) + 0.5) * 0x1p-23; }

  double uniform() { return to_uniform(bits()); }
  double uniform(double low, double high) { return low + (high - low) * uniform(); }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

  /// One of 0 to n - 1.
  Index below(Index n) { return static_cast<Index>(bits() % static_cast<std::uint64_t>(n)); }

  template <class Items>
  void shuffle(Items& items) {
    for (Index i = std::ssize(items) - 1; i > 0; --i) std::swap(items[i], items[below(i + 1)]);
  }

 private:
  static std::uint64_t mix(std::uint64_t z) {
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  std::uint64_t state_;
};

/// This thread's generator: random tensors, initial weights, dropout and Gumbel noise draw from it.
inline Rng& default_rng() {
  thread_local Rng rng;
  return rng;
}

inline void seed(std::uint64_t value) { default_rng() = Rng(value); }

}  // namespace ego
