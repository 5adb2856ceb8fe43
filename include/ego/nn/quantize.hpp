#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ego/nn/stored.hpp"

// Any module, made ready for inference in place. Only its Weights change, so no model is written twice.
namespace ego::nn {

/// Sets evaluation mode, freezes the parameters, and calls the module once. Its weights are then packed,
/// its batch norms folded, and the memory for inputs of that size is in this thread's pool.
template <class M, class... Inputs>
const M& prepare(M& module, const Inputs&... example) {
  module.eval();
  module.freeze();
  module(example...);
  return module;
}

struct QuantizeOptions {
  Index bits = 8;  // 16, 8 or 4
  /// Layers are widened until the output's error, as a share of its deviation, is below this. 0 picks 0.03
  /// for 16 and 8 bits, and 0.12 for 4.
  double tolerance = 0;
};

struct Quantized {
  struct Layer {
    std::string name;
    Index parameters, bits;
    bool integer;        // whether its inputs are bytes too
    std::string remark;  // why it is wider than was asked, or its inputs are float
  };
  std::vector<Layer> layers;
  double error = 0;  // on the calibration examples, as the tolerance measures it
};

namespace detail {

/// Notes the span of a layer's inputs, and changes nothing.
class Observer : public Coding {
 public:
  void observe(const Tensor<float>& x) const override {
    if (x.numel() == 0) return;
    seen_ = {std::min(seen_.low, min(x).item()), std::max(seen_.high, max(x).item())};
    count_ += x.numel();
  }

  /// The fewer values it saw, the further later ones will lie outside them.
  InputRange range() const {
    const float margin = 1 + 24 / std::sqrt(static_cast<float>(count_ + 1));
    return seen_.high - seen_.low > 1e-20F ? InputRange{seen_.low * margin, seen_.high * margin}
                                           : InputRange();
  }

 private:
  mutable InputRange seen_;
  mutable Index count_ = 0;
};

/// One weight, and how far it has been widened.
class Candidate {
 public:
  Candidate(const std::string& name, const Weight<float>& weight, Index bits)
      : weight_(weight),
        original_(clone(weight.values())),
        layer_{name, original_.numel(), bits, bits < 16, ""} {
    weight.set_coding(observer_);
  }

  const Quantized::Layer& layer() const { return layer_; }
  bool widest() const { return layer_.bits == 32; }

  /// Once the observer has seen the examples.
  void start() {
    constexpr Index kFewest = 256, kLongestSum = 32768;  // 255 * 128 times that still fits 32 bits
    const Index depth = layer_.parameters / std::max<Index>(weight_.dim(0), 1);
    if (layer_.integer && layer_.parameters < kFewest) {
      layer_.bits = 16, layer_.integer = false, layer_.remark = "too small to gain";
    } else if (layer_.integer &&
               (weight_.dim(0) < 8 || depth < 16 || weight_.dim(1) < 3 || depth > kLongestSum)) {
      layer_.integer = false, layer_.remark = "its shape is faster in float";
    } else if (layer_.integer && observer_->range().empty()) {
      layer_.integer = false, layer_.remark = "it is grouped or runs by Winograd, or no example reached it";
    }
    round();
  }

  void widen() {
    if (layer_.bits == 8 && layer_.integer) {
      layer_.integer = false;
    } else {
      layer_.bits *= 2;
    }
    layer_.remark = "for accuracy";
    round();
  }

  void apply(bool rounded = true) const {
    assign(weight_.values().detach(), rounded ? rounded_ : original_);
    weight_.set_coding(rounded ? coding_ : nullptr);
  }

  double squared_error = 0;  // of the output, with only this one rounded

 private:
  void round() {
    rounded_ = original_, coding_ = nullptr;
    if (layer_.bits < 16) {
      const auto own = std::make_shared<IntegerCoding>(original_, layer_.bits,
                                                       layer_.integer ? observer_->range() : InputRange());
      rounded_ = own->values(), coding_ = own;
    } else if (const Tensor<Half> halves = HalfCoding::round(original_);
               layer_.bits == 16 && halves.defined()) {
      rounded_ = cast<float>(halves), coding_ = std::make_shared<HalfCoding>();
    } else {
      layer_.bits = 32, layer_.remark = "for accuracy";
    }
  }

  Weight<float> weight_;
  Tensor<float> original_, rounded_;
  Quantized::Layer layer_;
  std::shared_ptr<Observer> observer_ = std::make_shared<Observer>();
  std::shared_ptr<Coding> coding_;
};

/// Widens the layer that adds the most error for its size, until the output's is within the tolerance.
inline double widen_until(std::vector<Candidate>& all, double tolerance,
                          const std::function<double()>& error) {
  const auto apply_all = [&](bool rounded) {
    for (const Candidate& candidate : all) candidate.apply(rounded);
  };
  const auto measure = [&](Candidate& candidate) {
    candidate.apply();
    candidate.squared_error = candidate.widest() ? -1 : std::pow(error(), 2);
    candidate.apply(false);
  };
  for (bool first = true;; first = false) {
    apply_all(true);
    const double total = error();
    if (total <= tolerance || std::ranges::all_of(all, &Candidate::widest)) return total;
    apply_all(false);
    if (first) std::ranges::for_each(all, measure);
    Candidate& worst = *std::ranges::max_element(all, {}, [](const Candidate& c) {
      return c.squared_error / std::sqrt(static_cast<double>(c.layer().parameters + 1));
    });
    worst.widen();
    measure(worst);
  }
}

}  // namespace detail

/// Rounds the module's weights, and leaves it frozen and in evaluation mode. `run` calls it on a few typical
/// examples, always the same, and returns its output.
inline Quantized quantize(Module& module, const std::function<Tensor<float>()>& run,
                          QuantizeOptions options = {}) {
  if (options.bits != 16 && options.bits != 8 && options.bits != 4)
    fail("quantize", "bits must be 16, 8 or 4, not ", options.bits);
  if (options.tolerance <= 0) options.tolerance = options.bits == 4 ? 0.12 : 0.03;
  const NoGrad no_grad;
  module.eval();
  module.freeze();
  const Tensor<float> expected = run();
  if (expected.numel() == 0 || !all(isfinite(expected)))
    fail("quantize", "the output on the examples is empty or not finite");
  const double size = std::max(norm(expected - mean(expected)).item(), 0.1F * norm(expected).item() + 1e-30F);
  const auto error = [&] {
    const double own = norm(run() - expected).item() / size;
    return is_finite(own) ? own : 1e9;
  };

  std::vector<detail::Candidate> candidates;
  const auto weights = named_weights(module);
  for (const auto& [name, values] : module.named_parameters()) {
    const auto weight = std::ranges::find(weights, name, [](const auto& entry) { return entry.first; });
    if (weight != weights.end()) {
      candidates.emplace_back(name, weight->second, options.bits);
    } else if (const Tensor<Half> halves = HalfCoding::round(values); halves.defined()) {
      assign(values, cast<float>(halves));
    }
  }
  run();
  for (detail::Candidate& candidate : candidates) candidate.start();
  Quantized summary{{}, detail::widen_until(candidates, options.tolerance, error)};
  for (const detail::Candidate& candidate : candidates) summary.layers.push_back(candidate.layer());
  return summary;
}

}  // namespace ego::nn
