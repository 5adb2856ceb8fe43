#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "ego/nn/coding.hpp"
#include "ego/nn/module.hpp"

// State dicts that keep a quantised module small.
namespace ego::nn {

/// Those of linear, convolution, attention and recurrent layers.
inline std::vector<std::pair<std::string, Weight<float>>> named_weights(const Module& module) {
  std::vector<std::pair<std::string, Weight<float>>> found;
  Visitor v;
  v.on_weight = [&](const std::string& name, const Weight<float>& weight) {
    found.emplace_back(name, weight);
  };
  module.show(v);
  return found;
}

/// state_dict(), with quantised weights as their codes. Other parameters take 16 bits where that is exact.
inline TensorMap quantized_state_dict(const Module& module) {
  TensorMap state = module.state_dict();
  for (const auto& [name, values] : module.named_parameters()) {
    const Tensor<Half> halves = HalfCoding::round(values);
    if (halves.defined() && all(cast<float>(halves) == values.detach())) state[name] = halves;
  }
  for (const auto& [name, weight] : named_weights(module)) {
    if (const auto* coding = dynamic_cast<const IntegerCoding*>(weight.coding())) coding->store(name, state);
  }
  return state;
}

/// load_state_dict() for that, or for a plain one. Throws an Error in `source`, with the module unchanged,
/// if it does not fit or holds values that are not finite.
inline void load_quantized(const Module& module, TensorMap state,
                           const std::string& source = "ego::load_quantized") {
  std::vector<std::pair<Weight<float>, std::shared_ptr<Coding>>> codings;
  for (const auto& [name, weight] : named_weights(module)) {
    if (state.contains(name + ".scales")) {
      const auto coding = std::make_shared<IntegerCoding>(weight.shape(), name, state, source);
      state[name] = coding->values();
      codings.emplace_back(weight, coding);
    } else if (state.contains(name) && state[name].dtype() == DType::f16) {
      codings.emplace_back(weight, std::make_shared<HalfCoding>());
    }
  }
  for (auto& [name, values] : state) {
    if (values.dtype() == DType::f16) values = cast<float>(values);
    if (values.dtype() == DType::f32 && !all(isfinite(values.as<float>())))
      fail_in(source, name, " is damaged: it holds NaN or infinity");
  }
  module.load_state_dict(state, source);
  for (const auto& [weight, coding] : codings) weight.set_coding(coding);
}

}  // namespace ego::nn
