#pragma once

#include <algorithm>
#include <iomanip>
#include <map>
#include <ostream>
#include <string>
#include <vector>

#include "ego/nn/module.hpp"

namespace ego::nn {

/// A model's layers with what one forward pass made of them. It prints as a table.
class Summary {
 public:
  struct Row {
    std::string name;
    std::optional<Shape> output{};  // absent for a module that is fused into another, or did not run
    Index parameters = 0, macs = 0;
  };

  /// Runs forward(), which calls the model, in evaluation mode and without gradients.
  template <class Forward>
  Summary(Module& model, const Forward& forward) : total_{"total", {}, model.parameter_count()} {
    const Watch watch(*this, model);
    const NoGrad no_grad;
    const Profile profile;
    forward();
    total_.macs = profile.macs();
  }

  /// One for each module that has parameters of its own or ran as a layer.
  std::vector<Row> rows() const {
    std::vector<Row> shown;
    std::ranges::copy_if(rows_, std::back_inserter(shown),
                         [](const Row& row) { return row.output || row.parameters > 0; });
    return shown;
  }
  Index parameters() const { return total_.parameters; }
  /// Of all ops, in layers or not.
  Index macs() const { return total_.macs; }

  /// A layer returns its result through this, which is how a summary learns of it.
  template <class Compute>
  static Tensor<float> layer(const Module* module, const Compute& compute) {
    Summary* summary = current();
    if (summary == nullptr || !summary->row_of_.contains(module)) return compute();
    const Profile profile;
    const Index booked = summary->booked_;
    Tensor<float> y = compute();
    Row& row = summary->rows_[summary->row_of_[module]];
    row.output = y.shape();
    row.macs += profile.macs() - (summary->booked_ - booked);  // inner layers have rows of their own
    summary->booked_ = booked + profile.macs();
    return y;
  }

  friend std::ostream& operator<<(std::ostream& stream, const Summary& summary) {
    std::vector<Row> rows = summary.rows();
    rows.push_back(summary.total_);
    int width = 8;
    for (const Row& row : rows) width = std::max(width, static_cast<int>(row.name.size()) + 2);
    const auto line = [&](const auto& name, const auto& output, const auto& parameters, const auto& macs) {
      stream << text(std::left, std::setw(width), name, std::setw(22), output, std::right, std::setw(12),
                     parameters, std::setw(14), macs, '\n');
    };
    line("layer", "output", "parameters", "MACs");
    for (const Row& row : rows) line(row.name, row.output ? text(*row.output) : "", row.parameters, row.macs);
    return stream;
  }

 private:
  /// Lists the modules and puts them in evaluation mode, for a scope.
  class Watch {
   public:
    Watch(Summary& summary, Module& model) : outer_(std::exchange(current(), &summary)) {
      std::vector<Row>& rows = summary.rows_;
      Visitor v;
      v.on_module = [&](const std::string& name, Module& module) {
        modes_.emplace_back(&module, module.training());
        summary.row_of_.emplace(&module, rows.size());
        rows.push_back({name.empty() ? "(model)" : name});
      };
      v.on_parameter = [&](const std::string& name, const Tensor<float>& values) {
        const auto owns = [&](const Row& row) { return name.starts_with(row.name + '.'); };
        std::find_if(rows.rbegin(), rows.rend() - 1, owns)->parameters += values.numel();
      };
      v("", model);
      model.eval();
    }
    ~Watch() {
      current() = outer_;
      for (const auto& [module, training] : modes_) module->train(training);  // parents come first
    }
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;

   private:
    Summary* outer_;
    std::vector<std::pair<Module*, bool>> modes_;
  };

  static Summary*& current() {
    thread_local Summary* summary = nullptr;
    return summary;
  }

  std::vector<Row> rows_;
  std::map<const Module*, std::size_t> row_of_;
  Row total_;
  Index booked_ = 0;
};

/// The summary of model(inputs...).
template <class Model, class... Inputs>
Summary summary(Model& model, const Inputs&... inputs) {
  return Summary(model, [&] { model(inputs...); });
}

}  // namespace ego::nn
