#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "ego/kernels/update.hpp"
#include "ego/ops/reduce.hpp"

// Optimisers, with PyTorch's maths and defaults. A parameter with no gradient, because it is frozen or its
// branch was skipped, keeps its values and its state.
namespace ego {

using Parameters = std::vector<Tensor<float>>;

/// What all optimisers share: groups of parameters, their state, and a step in one parallel region.
/// A Rule has the options of a group, and turns them into a kernel call.
template <class Rule>
class Optimizer {
 public:
  explicit Optimizer(const Parameters& parameters, const Rule& options = {}) {
    add_group(parameters, options);
  }

  /// More parameters, with options of their own.
  void add_group(const Parameters& parameters, const Rule& options) {
    if (!(options.rate >= 0) || !(options.weight_decay >= 0))
      fail("optimizer", "the rate and the weight decay must not be negative");
    for (const Tensor<float>& values : parameters) {
      if (!values.is_dense())
        fail("optimizer", "a parameter ", values.shape(), " is a view with gaps; clone it");
      if (std::ranges::any_of(slots_, [&](const Slot& slot) { return slot.values.is(values); })) {
        fail("optimizer", "a parameter ", values.shape(), " was given twice");
      }
      slots_.push_back({values, groups_.size()});
    }
    groups_.push_back(options);
  }

  /// A group's options, which may be changed between steps.
  Rule& group(std::size_t index = 0) { return groups_.at(index); }

  /// Gradients add up over backward passes until this drops them.
  void zero_grad() const {
    for (const Slot& slot : slots_) slot.values.zero_grad();
  }

  /// `rate_factor`, as from a schedule, multiplies every group's rate.
  void step(double rate_factor = 1) {
    const OpScope scope("optimizer");
    pool::Vector<Job> jobs;
    Index total = 0;
    for (Slot& slot : slots_) {
      const Tensor<float> grad = slot.values.grad();
      if (!grad.defined()) continue;
      const Rule& rule = groups_[slot.group];
      Job job{rule.at(++slot.steps, rate_factor), total, grad.numel(), slot.values.mutable_data(),
              grad.data()};
      for (Index i = 0; i < rule.moments(); ++i) {
        if (!slot.moments[i].defined()) slot.moments[i] = zeros_like(slot.values);
        job.moments[i] = slot.moments[i].mutable_data();
      }
      jobs.push_back(job);
      total += round_up(job.size, kLine);
    }
    parallel_for(total / kLine, 4 * kLine, [&](Range lines) {
      for (const Job& job : jobs) {
        const Range own{std::max<Index>(lines.begin * kLine - job.start, 0),
                        std::min(lines.end * kLine - job.start, job.size)};
        if (own.size() > 0) Rule::apply(job.step, own, job.values, job.grad, job.moments);
      }
    });
  }

  /// The step counts and moments, by each parameter's position.
  TensorMap state_dict() const {
    TensorMap state{
        {"steps", generate<Index>({std::ssize(slots_)}, [&](Index i) { return slots_[i].steps; })}};
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      for (std::size_t k = 0; k < 2; ++k) {
        if (slots_[i].moments[k].defined()) state.emplace(text(i, ".moment", k), slots_[i].moments[k]);
      }
    }
    return state;
  }

  /// Throws, and changes nothing, unless the state is of the same parameters.
  void load_state_dict(const TensorMap& state) {
    const auto checked = [&](const std::string& key, const Shape& shape) {
      const auto entry = state.find(key);
      if (entry == state.end() || entry->second.shape() != shape)
        fail("optimizer", "the state has no ", key, " of shape ", shape);
      return entry->second;
    };
    const Tensor<Index> steps = checked("steps", {std::ssize(slots_)}).template as<Index>();
    std::vector<Slot> loaded;
    for (Index i = 0; i < std::ssize(slots_); ++i) {
      Slot& slot = loaded.emplace_back(Slot{slots_[i].values, slots_[i].group, steps.at({i})});
      for (Index k = 0; k < groups_[slot.group].moments() && slot.steps > 0; ++k) {
        slot.moments[k] =
            raw::clone(cast<float>(checked(text(i, ".moment", k), slot.values.shape())), slot.values.order());
      }
    }
    slots_ = std::move(loaded);
  }

 private:
  static constexpr Index kLine = 16;  // threads share no cache line

  struct Slot {
    Tensor<float> values;
    std::size_t group = 0;
    Index steps = 0;
    std::array<Tensor<float>, 2> moments{};
  };

  struct Job {
    decltype(Rule{}.at(0, 0)) step;
    Index start, size;
    float* values;
    const float* grad;
    std::array<float*, 2> moments{};
  };

  std::vector<Rule> groups_;
  std::vector<Slot> slots_;
};

struct SgdOptions {
  double rate = 1e-3, momentum = 0, weight_decay = 0;
  bool nesterov = false;

  Index moments() const { return momentum != 0 ? 1 : 0; }
  kernels::SgdStep<float> at(Index /*step*/, double factor) const {
    return {static_cast<float>(rate * factor), static_cast<float>(momentum), static_cast<float>(weight_decay),
            nesterov};
  }
  static void apply(const kernels::SgdStep<float>& step, Range r, float* values, const float* grad,
                    std::array<float*, 2> state) {
    kernels::updates<float>().sgd(step, r, values, grad, state[0]);
  }
};

/// AdamW shrinks the weights themselves; Adam adds the decay to their gradient.
template <bool Decoupled>
struct AdamOptions {
  double rate = 1e-3, weight_decay = Decoupled ? 0.01 : 0;
  double beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8;

  Index moments() const { return 2; }
  kernels::AdamStep<float> at(Index step, double factor) const {
    const auto f = [](double value) { return static_cast<float>(value); };
    const auto unbiased = [step](double beta) { return 1 - std::pow(beta, static_cast<double>(step)); };
    return {f(beta1),
            f(beta2),
            f(epsilon),
            f(rate * factor / unbiased(beta1)),
            f(1 / std::sqrt(unbiased(beta2))),
            f(Decoupled ? 1 - rate * factor * weight_decay : 1),
            f(Decoupled ? 0 : weight_decay)};
  }
  static void apply(const kernels::AdamStep<float>& step, Range r, float* values, const float* grad,
                    std::array<float*, 2> state) {
    kernels::updates<float>().adam(step, r, values, grad, state[0], state[1]);
  }
};

using Sgd = Optimizer<SgdOptions>;
using Adam = Optimizer<AdamOptions<false>>;
using AdamW = Optimizer<AdamOptions<true>>;

/// Scales all gradients down so that their joint Euclidean norm is at most `limit`. Returns the norm from
/// before, which is not finite if any gradient is not; then nothing is scaled.
inline double clip_grad_norm(const Parameters& parameters, double limit) {
  const NoGrad no_grad;
  double squares = 0;
  for (const Tensor<float>& values : parameters) {
    if (values.grad().defined()) squares += std::pow(double{norm(values.grad()).item()}, 2);
  }
  const double total = std::sqrt(squares);
  if (!is_finite(total) || total <= limit) return total;
  const Tensor<float> factor = raw::scalar(static_cast<float>(limit / (total + 1e-6)));
  for (const Tensor<float>& values : parameters) {
    const Tensor<float> grad = values.grad();
    if (grad.defined()) raw::binary("clip_grad_norm", kernels::Binary::multiply, grad, grad, factor);
  }
  return total;
}

/// Clamps every gradient value to [-limit, limit].
inline void clip_grad_value(const Parameters& parameters, float limit) {
  for (const Tensor<float>& values : parameters) {
    if (values.grad().defined()) raw::copy(values.grad(), clamp(values.grad(), -limit, limit));
  }
}

}  // namespace ego
