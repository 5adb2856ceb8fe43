#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "ego/train/optimizer.hpp"

namespace ego {

/// The processes that train one run together. This one is alone; train/mpi.hpp has a larger one.
class Team {
 public:
  Team() = default;
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  virtual ~Team() = default;

  virtual Index rank() const { return 0; }
  virtual Index size() const { return 1; }
  /// Every member calls it in the same order, and gets the sum of all their values.
  virtual void add_up(std::span<float> /*values*/) const {}

  /// The one that writes the run.
  bool leads() const { return rank() == 0; }
  /// This member's share of so many things.
  Range share(Index count) const { return share_of(count, rank(), size()); }

  /// All members' rows [count, ...], from this one's, which start at `first`.
  Tensor<float> joined(const Tensor<float>& own, Index first, Index count) const {
    if (size() == 1) return own;
    const Tensor<float> all = zeros(own.shape().with(0, count));
    assign(narrow(all, 0, first, own.dim(0)), own);
    add_up({all.mutable_data(), static_cast<std::size_t>(all.numel())});
    return all;
  }

  /// Sums the gradients, a few megabytes at a time. A parameter that no member used keeps having none.
  void add_up_gradients(const Parameters& parameters) const {
    constexpr Index kBucket = Index{1} << 20;
    if (size() == 1) return;
    pool::Vector<float> users, bucket;
    for (const Tensor<float>& values : parameters) users.push_back(values.grad().defined() ? 1 : 0);
    add_up(users);
    pool::Vector<Tensor<float>> waiting;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      if (users[i] > 0) {
        if (!parameters[i].grad().defined()) parameters[i].backward(zeros_like(parameters[i]));
        const Tensor<float>& grad =
            waiting.emplace_back(parameters[i].grad());  // dense, in the parameter's order
        bucket.insert(bucket.end(), grad.data(), grad.data() + grad.numel());
      }
      if (std::ssize(bucket) < kBucket && i + 1 < parameters.size()) continue;
      add_up(bucket);
      for (const float* sums = bucket.data(); const Tensor<float>& grad : waiting)
        std::copy_n(std::exchange(sums, sums + grad.numel()), grad.numel(), grad.mutable_data());
      bucket.clear(), waiting.clear();
    }
  }

  static const Team& alone() {
    static const Team one;
    return one;
  }
  /// The one that this process trains in.
  static const Team& current() { return joined_team != nullptr ? *joined_team : alone(); }

 protected:
  static inline const Team* joined_team = nullptr;
};

}  // namespace ego
