#pragma once

#include <functional>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include "ego/adapt/model.hpp"

namespace ego::adapt {

/// Anything that is scored. What it is made from must outlive it.
struct Predictor {
  /// Under its own policy.
  Predictor(const Model& model)
      : layout(model.layout()),
        parameters(model.parameter_count()),
        policy(model.policy.get()),
        predict([&model](const Batch& batch, Range) { return model(batch); }) {}

  /// With every sensor on, or under `gates` [items, segments, gates].
  Predictor(const Network& network, const Tensor<float>& gates = {})
      : layout(network.layout()),
        parameters(network.parameter_count()),
        predict([&network, gates](const Batch& batch, Range rows) {
          const Tensor<float> own =
              gates.defined() ? slice(gates, 0, rows.begin, rows.end) : ones(network.layout().shape(batch));
          return Prediction{network(batch, own).logits, own};
        }) {}

  GateLayout layout;
  Index parameters;
  const Policy* policy = nullptr;
  /// Gets a batch, and which of the items it holds.
  std::function<Prediction(const Batch&, Range)> predict;
};

/// Predictions for a list of items, and what they cost: every op that ran is counted and timed, but not the
/// reading of the data.
class Evaluation {
 public:
  /// A team shares out the items. All get the predictions, but only the cost of their own.
  Evaluation(const Task& task, const Loader& loader, std::vector<Item> items, Predictor predictor,
             const Team& team = Team::alone())
      : task_(task), loader_(loader), items_(std::move(items)), predictor_(std::move(predictor)) {
    default_rng() = Rng();  // for a random policy
    std::vector<Tensor<float>> logits, gates;
    const Team& sharing = std::ssize(items_) >= team.size() ? team : Team::alone();
    const Range own = sharing.share(std::ssize(items_));
    for (const auto some :
         batches_of(std::span(items_).subspan(own.begin, own.size()), loader.scoring_batch(32))) {
      const Index first = some.data() - items_.data();
      const Prediction prediction = run({first, first + std::ssize(some)}, spent_);
      logits.push_back(prediction.logits);
      gates.push_back(prediction.gates);
    }
    all_ = {sharing.joined(cat(logits), own.begin, std::ssize(items_)),
            sharing.joined(cat(gates), own.begin, std::ssize(items_))};
    if (!all(isfinite(all_.logits)))
      fail("evaluate", "the model's output is not finite: its weights hold NaN or have diverged");
  }

  /// The same gates dealt out at random among the items: equal usage, with no regard to the input.
  Evaluation with_random_gates(const Network& student) const {
    std::vector<Index> order(items_.size());
    std::iota(order.begin(), order.end(), 0);
    Rng().shuffle(order);
    return {task_,
            loader_,
            items_,
            {student, index_select(all_.gates, 0, tensor<Index>({std::ssize(order)}, order))}};
  }

  const std::vector<Item>& items() const { return items_; }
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
    Json json = task_.metrics(index_select(all_.logits, 0, chosen), loader_.targets(items), schema());
    const Tensor<float> usage = layout().by_sensor(mean(index_select(all_.gates, 0, chosen), {0, 1}));
    for (Index i = 0; i < usage.numel(); ++i)
      json["usage"][schema().sensors[i].name] = rounded(usage.at({i}), 4);
    return json;
  }

  /// scores(), and the cost of one example.
  Json summary(const EnergyModel& energy) const {
    Json json = scores();
    const Tensor<float> open = mean(all_.gates, {0, 1});
    for (Index i = 0; i < open.numel() && open.numel() > std::ssize(schema().sensors); ++i)
      json["gates"][layout().names()[i]] = rounded(open.at({i}), 4);
    json.update(cost(energy));
    return json;
  }

  /// summary(), and scores() for each condition.
  Json results(const EnergyModel& energy) const {
    Json json = summary(energy);
    for (Index i = 0; i < std::ssize(schema().conditions); ++i)
      json["conditions"][schema().conditions[i].name] = scores(i);
    return json;
  }

  /// A row per item. Without targets the label is empty. `timed` adds the centre of each window.
  Table table(bool timed) const {
    Table rows{{"id", "label", "prediction", "condition"}};
    for (const std::string& gate : layout().names()) rows[0].push_back("gate_" + gate);
    if (timed) rows[0].emplace_back("time");

    const Batch targets = loader_.targets(items_);
    const auto entry = task_.targets().empty() ? targets.end() : targets.find(task_.targets()[0]);
    const Tensor<double> truth = entry != targets.end() ? cast<double>(entry->second) : Tensor<double>();
    const Tensor<float> open = mean(all_.gates, 1);
    for (Index i = 0; i < std::ssize(items_); ++i) {
      rows.push_back({loader_.id(items_[i]),
                      truth.defined() ? task_.target_text(select(truth, 0, i), schema()) : "",
                      task_.prediction_text(select(all_.logits, 0, i), schema()),
                      schema().conditions[items_[i].condition].name});
      for (Index gate = 0; gate < open.dim(1); ++gate) rows.back().push_back(text(open.at({i, gate})));
      if (timed) rows.back().push_back(decimals(items_[i].time, 3));
    }
    return rows;
  }

 private:
  struct Spent {
    double macs = 0, integer_macs = 0, bytes = 0;
    std::vector<double> seconds;  // of each call
  };

  const Schema& schema() const { return loader_.schema(); }
  const GateLayout& layout() const { return predictor_.layout; }

  Prediction run(Range rows, Spent& spent) const {
    const NoGrad no_grad;
    const Batch batch = loader_.inputs(std::span(items_).subspan(rows.begin, rows.size()));
    const Profile profile;
    const Stopwatch clock;
    Prediction prediction = predictor_.predict(batch, rows);
    spent.seconds.push_back(clock.seconds());
    spent.macs += static_cast<double>(profile.macs());
    spent.integer_macs += static_cast<double>(profile.integer_macs());
    spent.bytes += static_cast<double>(profile.bytes());
    return prediction;
  }

  /// A device runs one example at a time, and reads the weights for each. So bytes and latency come from a
  /// sample of single calls.
  Json cost(const EnergyModel& energy) const {
    const auto count = static_cast<double>(items_.size());
    const Index sampled = std::min<Index>(std::ssize(items_), 200);
    Spent single;
    for (Index i = 0; i < sampled; ++i) {
      const Index row = i * std::ssize(items_) / sampled;
      run({row, row + 1}, single);
    }
    const auto mean_ms = [](const Spent& spent, double n) {
      return rounded(1e3 * std::reduce(spent.seconds.begin(), spent.seconds.end()) / n, 4);
    };
    const double macs = spent_.macs / count, bytes = single.bytes / static_cast<double>(sampled);
    Json json{{"macs", std::llround(macs)},
              {"parameters", predictor_.parameters},
              {"bytes", std::llround(bytes)},
              {"ms_per_example", mean_ms(spent_, count)},
              {"latency_ms", mean_ms(single, static_cast<double>(sampled))}};
    double sensing = 0, span = 0;
    for (Index i = 0; i < std::ssize(schema().sensors); ++i) {
      const Sensor& sensor = schema().sensors[i];
      const double covered = seconds_on(i, energy, true) / count;
      const bool always = predictor_.policy != nullptr && predictor_.policy->reads(sensor);
      const double seconds = always ? covered : std::min(seconds_on(i, energy, false) / count, covered);
      json["sensor_seconds"][sensor.name] = rounded(seconds, 4);
      json["sensor_on"][sensor.name] = rounded(seconds / covered, 4);
      sensing += seconds * energy.milliwatts(sensor), span = std::max(span, covered);
    }
    const double integer_macs = spent_.integer_macs / count;
    const double compute =
                     ((macs - integer_macs) * energy.mac_pj + integer_macs * energy.integer_mac_pj) * 1e-9,
                 memory = bytes * energy.byte_pj * 1e-9;
    json["modelled_power_mw"] = rounded((compute + memory + sensing) / span, 4);
    json["modelled_energy_mj"] = {{"total", rounded(compute + memory + sensing, 5)},
                                  {"compute", rounded(compute, 5)},
                                  {"memory", rounded(memory, 5)},
                                  {"sensors", rounded(sensing, 5)}};
    return json;
  }

  /// Over all items. For a sensor with a gate on each channel, it is the channels' mean.
  double seconds_on(Index index, const EnergyModel& energy, bool always) const {
    const Sensor& sensor = schema().sensors[index];
    const double delay = energy.delay(sensor);
    const Range own = layout().of(index);
    const Index frames = layout().gating(index) == Gating::frames ? own.size() : 1,
                channels = own.size() / frames;
    const double step = sensor.seconds() / static_cast<double>(layout().segments() * frames);
    std::map<std::array<Index, 3>, std::vector<Need>> tracks;  // by recording, condition and channel
    for (Index i = 0; i < std::ssize(items_); ++i) {
      for (Index k = 0; k < layout().segments() * own.size(); ++k) {
        const Index piece = k / channels;
        const double start = items_[i].time - sensor.seconds() / 2 + static_cast<double>(piece) * step;
        const bool wanted = always || all_.gates.at({i, k / own.size(), own.begin + k % own.size()}) != 0;
        tracks[{items_[i].recording, items_[i].condition, k % channels}].push_back(
            {start - (wanted ? delay : 0), start + step, wanted});
      }
    }
    double total = 0;
    for (const auto& track : tracks) total += energy.seconds_on(track.second);
    return total / static_cast<double>(channels);
  }

  const Task& task_;
  const Loader& loader_;
  std::vector<Item> items_;
  Predictor predictor_;
  Prediction all_;
  Spent spent_;
};

}  // namespace ego::adapt
