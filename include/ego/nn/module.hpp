#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ego/nn/parameter.hpp"
#include "ego/tensor/weight.hpp"

namespace ego::nn {

class Module;

/// What a module's visit() shows its members to. One list of names serves saving, loading and optimisers.
class Visitor {
 public:
  // Each gets the full dotted name. Any may be empty.
  std::function<void(const std::string&, Module&)> on_module;
  std::function<void(const std::string&, const Tensor<float>&)> on_parameter;
  std::function<void(const std::string&, const Weight<float>&)> on_weight;  // which is a parameter too
  std::function<void(const std::string&, const AnyTensor&)> on_buffer;

  /// A child. An empty name adds no level.
  void operator()(std::string_view name, Module& child);

  /// A parameter, unless it is undefined.
  void operator()(std::string_view name, const Tensor<float>& values) const {
    if (on_parameter && values.defined()) on_parameter(path(name), values);
  }
  void operator()(std::string_view name, const Weight<float>& weight) const {
    if (on_weight && weight.values().defined()) on_weight(path(name), weight);
    (*this)(name, weight.values());
  }

  /// State that is saved but not trained.
  void buffer(std::string_view name, const AnyTensor& values) const {
    if (on_buffer) on_buffer(path(name), values);
  }

  /// NAME.0, NAME.1, ...
  template <class Item>
  void operator()(std::string_view name, std::vector<Item>& items) {
    for (std::size_t i = 0; i < items.size(); ++i) (*this)(text(name, name.empty() ? "" : ".", i), items[i]);
  }
  template <class Item>
  void operator()(std::string_view name, std::optional<Item>& item) {
    if (item) (*this)(name, *item);
  }
  template <class Item>
  void operator()(std::string_view name, const std::shared_ptr<Item>& item) {
    if (item) (*this)(name, *item);
  }

 private:
  std::string path(std::string_view name) const {
    return prefix_ + (prefix_.empty() || name.empty() ? "" : ".") + std::string(name);
  }

  std::string prefix_;
};

/// What a partial load left out. Each entry names a tensor and the reason.
using Skipped = std::vector<std::string>;

/// A part of a network: an ordinary class with a const operator() and a visit(). Copies share tensors.
class Module {
 public:
  Module() = default;
  Module(const Module&) = default;
  Module(Module&&) = default;
  Module& operator=(const Module&) = default;
  Module& operator=(Module&&) = default;
  virtual ~Module() = default;

  /// Names each parameter, buffer and child.
  virtual void visit(Visitor& v) = 0;

  /// Modules start in training mode, where dropout drops and batch norm uses the batch's statistics.
  bool training() const { return training_; }
  void train(bool on = true) {
    Visitor v;
    v.on_module = [on](const std::string&, Module& module) { module.training_ = on; };
    v("", *this);
  }
  void eval() { train(false); }

  /// In visiting order. A tensor that two layers share comes once, under its first name.
  std::vector<std::pair<std::string, Tensor<float>>> named_parameters() const {
    std::vector<std::pair<std::string, Tensor<float>>> found;
    Visitor v;
    v.on_parameter = [&](const std::string& name, const Tensor<float>& values) {
      const auto same = [&](const auto& other) { return other.second.is(values); };
      if (std::ranges::none_of(found, same)) found.emplace_back(name, values);
    };
    show(v);
    return found;
  }

  std::vector<Tensor<float>> parameters() const {
    std::vector<Tensor<float>> found;
    for (const auto& [name, values] : named_parameters()) found.push_back(values);
    return found;
  }

  Index parameter_count() const {
    Index count = 0;
    for (const Tensor<float>& values : parameters()) count += values.numel();
    return count;
  }

  /// Frozen parameters get no gradient, and optimisers leave them alone. eval() also freezes batch norm.
  void freeze(bool frozen = true) const {
    for (const Tensor<float>& values : parameters()) values.set_requires_grad(!frozen);
  }

  /// Parameters and buffers under PyTorch's names. They are the module's own tensors, not copies.
  TensorMap state_dict() const {
    TensorMap state;
    Visitor v;
    v.on_parameter = v.on_buffer = [&](const std::string& name, const AnyTensor& values) {
      if (!state.emplace(name, values).second) fail("state_dict", "two tensors have the name ", name);
    };
    show(v);
    return state;
  }

  /// Copies the values in, from floats of any width. If a tensor is missing, unexpected or of another
  /// shape, one Error lists them all and the module is unchanged. `source` names the file in it.
  void load_state_dict(const TensorMap& state, const std::string& source = "ego::load_state_dict") const {
    const Skipped problems = match(state, [](const AnyTensor&, const AnyTensor&) {});
    if (!problems.empty()) fail_in(source, "the weights do not fit the model:\n  ", join(problems, "\n  "));
    load_matching(state);
  }

  /// Loads what fits, as for fine-tuning with a new head.
  Skipped load_matching(const TensorMap& state) const {
    return match(state, [](const AnyTensor& own, const AnyTensor& given) {
      if (own.raw() != given.raw()) raw::copy(own, own.dtype() == given.dtype() ? given : cast<float>(given));
    });
  }

  /// visit() for callers that change no member.
  void show(Visitor& v) const { v("", const_cast<Module&>(*this)); }

 private:
  Skipped match(const TensorMap& state, void (*use)(const AnyTensor& own, const AnyTensor& given)) const {
    const TensorMap own = state_dict();
    Skipped problems;
    for (const auto& [key, values] : own) {
      const auto entry = state.find(key);
      if (entry == state.end()) {
        problems.push_back(key + " is missing");
        continue;
      }
      const AnyTensor& given = entry->second;
      const bool converts =
          given.dtype() == values.dtype() || (values.dtype() == DType::f32 && given.dtype() >= DType::f16);
      if (converts && given.shape() == values.shape()) {
        use(values, given);
      } else {
        problems.push_back(text(key, " is ", name(given.dtype()), " ", given.shape(), ", not ",
                                name(values.dtype()), " ", values.shape()));
      }
    }
    for (const auto& [key, values] : state) {
      if (!own.contains(key)) problems.push_back(key + " is unexpected");
    }
    return problems;
  }

  bool training_ = true;
};

inline void Visitor::operator()(std::string_view name, Module& child) {
  std::string outer = std::exchange(prefix_, path(name));
  if (on_module) on_module(prefix_, child);
  child.visit(*this);
  prefix_ = std::move(outer);
}

}  // namespace ego::nn
