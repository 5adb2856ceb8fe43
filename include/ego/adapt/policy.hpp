#pragma once

#include <span>
#include <utility>
#include <vector>

#include "ego/adapt/gate_layout.hpp"
#include "ego/nn/module.hpp"
#include "ego/ops/join.hpp"

namespace ego::adapt {

/// Decides which sensors the student gets. By default a gate opens if its margin is above 0.
class Policy : public nn::Module {
 public:
  /// `budgeted` [gates]: 1 for those whose usage a budget limits. A policy that trades nothing has none.
  Policy(GateLayout layout, Tensor<float> budgeted = {})
      : layout_(std::move(layout)), budgeted_(std::move(budgeted)), shift_(zeros({layout_.count()})) {}

  const GateLayout& layout() const { return layout_; }
  const Tensor<float>& budgeted() const { return budgeted_; }

  /// The gates [batch, segments, gates], at the present operating point.
  Tensor<float> operator()(const Batch& batch) const { return choose(margins(batch)); }

  /// Whether it needs this sensor for every example, which then can never sleep.
  virtual bool reads(const Sensor& sensor) const = 0;
  /// How much it wants each gate open.
  virtual Tensor<float> margins(const Batch& batch) const = 0;
  /// The gates at inference.
  virtual Tensor<float> choose(const Tensor<float>& margins) const { return decide(margins + shift_); }
  /// The gates while it learns.
  virtual Tensor<float> draw(const Tensor<float>& margins, double temperature) const {
    return sample(margins, temperature);
  }
  /// What it learns from whole training recordings besides the examples, if anything.
  virtual Tensor<float> own_loss(const Loader& /*training*/) const { return {}; }
  /// Sets what it takes from validation data, once it has learned.
  virtual void tune(const Loader& /*validation*/) {}

  /// Moves the operating point so that these items keep to the budget. It reads no labels.
  virtual void calibrate(const Loader& loader, std::span<const Item> items, double budget) {
    if (!budgeted_.defined()) return;
    assign(shift_, budgeted_ * adapt::calibrate(margins_of(loader, items), budgeted_, budget));
  }

  /// The shifts that keep a sample of these examples to budgets of 0, 0.05, ... 1.
  std::vector<float> find_operating_points(const Loader& loader) const {
    if (!budgeted_.defined()) return {};
    const Tensor<float> all = margins_of(loader, loader.sample(4096));
    std::vector<float> points;
    for (int step = 0; step <= 20; ++step) points.push_back(adapt::calibrate(all, budgeted_, step / 20.0));
    return points;
  }
  /// Throws unless choose_at() can keep to it.
  void check_budget(double budget) const {
    if (!(budget >= 0 && budget <= 1))
      fail("set_budget", "the budget must be a share from 0 to 1, not ", budget);
    if (budgeted_.defined() && operating_points.empty())
      fail("set_budget", "this run's config.json has no operating_points; the command quantize adds them");
  }
  /// choose() under another budget, from the operating point at or below it.
  virtual Tensor<float> choose_at(double budget, const Tensor<float>& margins) const {
    if (!budgeted_.defined()) return choose(margins);
    const auto step =
        static_cast<std::size_t>(budget * static_cast<double>(operating_points.size() - 1) + 1e-9);
    return decide(margins + budgeted_ * operating_points[step]);
  }

  void visit(nn::Visitor& v) override { v.buffer("shift", shift_); }

  std::vector<float> operating_points;  // a run keeps them in its config.json

 protected:
  /// [gates]: the operating point, which is added to the margins.
  const Tensor<float>& shift() const { return shift_; }

 private:
  Tensor<float> margins_of(const Loader& loader, std::span<const Item> items) const {
    const NoGrad no_grad;
    std::vector<Tensor<float>> all;
    for (const auto some : batches_of(items, loader.scoring_batch(64)))
      all.push_back(margins(loader.inputs(some)));
    return cat(all);
  }

  GateLayout layout_;
  Tensor<float> budgeted_, shift_;
};

}  // namespace ego::adapt
