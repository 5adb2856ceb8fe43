#pragma once

#include "ego/nn/module.hpp"
#include "ego/ops/reduce.hpp"

#include "support/files.hpp"

namespace ego::testing {

/// Loads PyTorch's state dict unchanged, then compares the output, all gradients, and the output in
/// evaluation mode. call(x) runs the module.
template <class Call>
void check_stored(const std::string& group, nn::Module& module, const Call& call) {
  INFO(group);
  const TensorMap expected = stored(group);
  const auto check = [&](const std::string& key, const Tensor<float>& ours) {
    INFO(key);
    CHECK(distance(ours, expected.at(key)) <
          2e-4 * std::max(1.F, max(abs(expected.at(key).as<float>())).item()));
  };
  module.load_state_dict(under("state.", expected));
  const Tensor<float> x = leaf(clone(expected.at("x").as<float>())), y = call(x);
  (sum(square(y)) / 2).backward();
  check("y", y);
  check("dx", x.grad());
  for (const auto& [name, values] : module.named_parameters()) check("grad." + name, values.grad());
  module.eval();
  const NoGrad no_grad;
  check("y_eval", call(x));
}

template <class Module>
void check_stored(const std::string& group, Module module) {
  check_stored(group, module, [&](const Tensor<float>& x) { return module(x); });
}

}  // namespace ego::testing
