#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "ego/nn/module.hpp"
#include "ego/ops/unary.hpp"

namespace ego::nn {

/// Steps that run one after another: modules, activations, or any function of a tensor. As in PyTorch,
/// a module's name is its position. Nothing is fused across steps.
class Sequential : public Module {
 public:
  template <class... Steps>
  explicit Sequential(Steps... steps) {
    (add(std::move(steps)), ...);
  }

  template <class Step>
  void add(Step step) {
    modules_.emplace_back();
    if constexpr (std::is_base_of_v<Module, Step>) {
      auto module = std::make_shared<Step>(std::move(step));
      modules_.back() = module;
      steps_.emplace_back([module](const Tensor<float>& x) { return (*module)(x); });
    } else if constexpr (std::is_same_v<Step, Activation>) {
      steps_.emplace_back([step](const Tensor<float>& x) { return ego::apply(step, x); });
    } else {
      steps_.emplace_back(std::move(step));
    }
  }

  Tensor<float> operator()(Tensor<float> x) const {
    for (const auto& step : steps_) x = step(x);
    return x;
  }

  void visit(Visitor& v) override { v("", modules_); }

 private:
  std::vector<std::shared_ptr<Module>> modules_;  // null for a function
  std::vector<std::function<Tensor<float>(const Tensor<float>&)>> steps_;
};

}  // namespace ego::nn
