#pragma once

#include <functional>
#include <numeric>
#include <ostream>
#include <utility>
#include <vector>

#include "ego/adapt/model.hpp"
#include "ego/io/csv.hpp"

namespace ego::adapt {

/// A model's predictions for a list of items, and what they cost: every op that ran is counted and timed,
/// but not the reading of the data.
class Evaluation {
 public:
  /// Gets a batch, and which of the items it holds.
  using Predictor = std::function<Prediction(const Batch&, Range)>;

  Evaluation(const Task& task, const Loader& loader, std::vector<Item> items, const Predictor& predict)
      : task_(task), loader_(loader), items_(std::move(items)) {
    const NoGrad no_grad;
    std::vector<Tensor<float>> logits, gates;
    for (const auto some : batches_of(items_, 32)) {
      const Batch batch = loader(some);
      const Index first = some.data() - items_.data();
      const Profile profile;
      const Stopwatch clock;
      const Prediction prediction = predict(batch, {first, first + std::ssize(some)});
      seconds_ += clock.seconds();
      macs_ += profile.macs();
      logits.push_back(prediction.logits);
      gates.push_back(prediction.gates);
    }
    all_ = {cat(logits), cat(gates)};
    if (!all(isfinite(all_.logits)))
      fail("evaluate", "the model's output is not finite: its weights hold NaN or have diverged");
  }

  /// Under the learned policy.
  Evaluation(const Task& task, const Loader& loader, std::vector<Item> items, const Model& model)
      : Evaluation(task, loader, std::move(items),
                   Predictor([&](const Batch& batch, Range) { return model(batch); })) {}

  /// With every sensor on.
  Evaluation(const Task& task, const Loader& loader, std::vector<Item> items, const Network& network)
      : Evaluation(task, loader, std::move(items), Predictor([&](const Batch& batch, Range) {
                     return Prediction{network(batch).logits, ones(network.gate_shape(batch))};
                   })) {}

  /// The same gates dealt out at random among the items: equal usage, with no regard to the input.
  Evaluation with_random_gates(const Network& student) const {
    std::vector<Index> order(items_.size());
    std::iota(order.begin(), order.end(), 0);
    Rng().shuffle(order);
    const Tensor<float> dealt = index_select(all_.gates, 0, tensor<Index>({std::ssize(order)}, order));
    return {task_, loader_, items_, Predictor([&](const Batch& batch, Range rows) {
              const Tensor<float> gates = slice(dealt, 0, rows.begin, rows.end);
              return Prediction{student(batch, gates).logits, gates};
            })};
  }

  const Prediction& predictions() const { return all_; }

  /// The task's metrics, and each sensor's usage, over one condition or all.
  Json scores(std::optional<Index> condition = {}) const {
    std::vector<Index> rows;
    std::vector<Item> items;
    for (Index i = 0; i < std::ssize(items_); ++i) {
      if (condition.value_or(items_[i].condition) == items_[i].condition)
        rows.push_back(i), items.push_back(items_[i]);
    }
    const Tensor<Index> chosen = tensor<Index>({std::ssize(rows)}, rows);
    Json json = task_.metrics(index_select(all_.logits, 0, chosen), loader_.targets(items));
    const Tensor<float> usage = mean(index_select(all_.gates, 0, chosen), {0, 1});
    for (Index i = 0; i < usage.numel(); ++i)
      json["usage"][schema().sensors[i].name] = rounded(usage.at({i}), 4);
    return json;
  }

  /// scores(), the cost of one example, and scores() for each condition.
  Json results() const {
    Json json = scores();
    json["macs"] = macs_ / std::ssize(items_);
    json["ms_per_example"] = rounded(1e3 * seconds_ / static_cast<double>(items_.size()), 4);
    for (Index i = 0; i < std::ssize(schema().conditions); ++i)
      json["conditions"][schema().conditions[i].name] = scores(i);
    return json;
  }

  /// A row per item. Without targets the label is empty. `timed` adds the centre of each window.
  void write_csv(std::ostream& out, bool timed) const {
    std::vector<std::string> cells{"id", "label", "prediction", "condition"};
    for (const Sensor& sensor : schema().sensors) cells.push_back("gate_" + sensor.name);
    if (timed) cells.emplace_back("time");
    write_csv_row(out, cells);

    const Batch targets = loader_.targets(items_);
    const auto entry = task_.targets().empty() ? targets.end() : targets.find(task_.targets()[0]);
    const Tensor<double> truth = entry != targets.end() ? cast<double>(entry->second) : Tensor<double>();
    const Tensor<float> open = mean(all_.gates, 1);
    for (Index i = 0; i < std::ssize(items_); ++i) {
      cells = {loader_.id(items_[i]), truth.defined() ? task_.target_text(select(truth, 0, i), schema()) : "",
               task_.prediction_text(select(all_.logits, 0, i), schema()),
               schema().conditions[items_[i].condition].name};
      for (Index sensor = 0; sensor < open.dim(1); ++sensor) cells.push_back(text(open.at({i, sensor})));
      if (timed) cells.push_back(decimals(loader_.time(items_[i]), 3));
      write_csv_row(out, cells);
    }
  }

 private:
  const Schema& schema() const { return loader_.schema(); }

  const Task& task_;
  const Loader& loader_;
  std::vector<Item> items_;
  Prediction all_;
  Index macs_ = 0;
  double seconds_ = 0;
};

}  // namespace ego::adapt
