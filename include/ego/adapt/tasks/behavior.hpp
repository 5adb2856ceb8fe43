#pragma once

#include <numbers>

#include "ego/adapt/glance.hpp"
#include "ego/adapt/model.hpp"
#include "ego/adapt/tasks/behavior_network.hpp"
#include "ego/adapt/tasks/directions.hpp"
#include "ego/adapt/tasks/scores.hpp"

namespace ego::adapt {

/// Behaviour anticipation: where the wearer will look, face and walk in 300, 500 and 700 ms, in the frame of
/// the present head pose.
class Behavior : public Task {
 public:
  NetworkSize teacher{.channels = 16, .width = 96, .blocks = 1, .layers = 1, .features = 384, .dropout = 0.1};
  NetworkSize student{.channels = 8, .width = 48, .blocks = 1, .layers = 1, .features = 192, .dropout = 0};
  bool mirror = true;
  double drift = 0.1;

  std::string name() const override { return "behavior"; }
  std::vector<std::string> targets() const override { return {"future", "present"}; }

  void check(const Set& set) const override {
    Task::check(set);
    check_target(set, "future", DType::f32, {3, 3, 3});
    check_target(set, "present", DType::f32, {3, 3});
  }

  void declare(Settings& s) override {
    s.add("mirror", mirror,
          "swap left and right in half of the batches, if the set has only gaze, head and motion");
    s.add("drift", drift, 0, 1, "deviation in radians of a random offset on each example's gaze");
    teacher.declare(s, "teacher");
    student.declare(s, "student");
  }
  /// A window that moved would see its own future, so there is no jitter.
  Json presets() const override {
    return {{"small",
             {{"budget", 1},
              {"epochs", 15},
              {"teacher.epochs", 8},
              {"batch", 128},
              {"jitter", 0},
              {"teacher.keep", 0.95},
              {"teacher.rate", 2e-3},
              {"joint_rate", 1e-3},
              {"distil.temperature", 1}}},
            {"paper", paper_preset({{"epochs", 50},
                                    {"teacher.epochs", 50},
                                    {"batch", 256},
                                    {"distil.temperature", 10},
                                    {"teacher.width", 192},
                                    {"teacher.layers", 2},
                                    {"teacher.heads", 8},
                                    {"teacher.features", 1024},
                                    {"student.layers", 2},
                                    {"student.heads", 8},
                                    {"student.features", 512}})}};
  }

  std::shared_ptr<Encoder> encoder(Role role, const Sensor& sensor) const override {
    if (sensor.kind != SensorKind::series)
      return role == Role::policy ? std::make_shared<Glance>(sensor) : make_encoder(sensor, size(role));
    if (role == Role::policy) return std::make_shared<HistoryEncoder>(sensor, 16, 8);
    const Index width = size(role).width;
    if (is_gaze(sensor)) return std::make_shared<GazeEncoder>(sensor, 2 * width, width);
    return std::make_shared<HistoryEncoder>(sensor, 2 * width, width);
  }
  std::shared_ptr<Head> head(Role role, const Schema& schema,
                             const std::vector<Shape>& tokens) const override {
    return std::make_shared<DirectionHead>(schema.sensors, tokens, size(role));
  }

  void augment(Batch& batch, const Schema& schema) const override {
    if (mirror) mirror_at_random(batch, schema);
    if (drift > 0 && !batch.contains("teacher.logits") && std::ranges::any_of(schema.sensors, is_gaze))
      offset_gaze(batch);
  }

  /// The direction learns from its error, which is what is scored; the sharpness by likelihood.
  Tensor<float> loss(const Tensor<float>& logits, const Batch& batch) const override {
    const Directions predicted(logits);
    const Tensor<float> future = batch.at("future").as<float>();
    return mean((kPerRadian * predicted.distance_to(future) + 0.1F * predicted.surprise_at(future)) *
                weights(future));
  }
  Tensor<float> distillation(const Tensor<float>& ours, const Tensor<float>& theirs,
                             double temperature) const override {
    const auto t = static_cast<float>(temperature);
    return kPerRadian * t * t * mean(Directions(theirs.detach() / t).divergence_to(Directions(ours / t)));
  }
  Tensor<float> error(const Tensor<float>& logits, const Batch& batch) const override {
    const Tensor<float> future = batch.at("future").as<float>();
    return mean(Directions(logits).distance_to(future) * weights(future), {1, 2});
  }

  Json metrics(const Tensor<float>& logits, const Batch& targets, const Schema& /*schema*/) const override {
    return behavior_scores(logits, targets);
  }
  /// Yaw and pitch in degrees: of gaze at each horizon, then of the head, then of the trajectory.
  std::string prediction_text(const Tensor<float>& logits, const Schema& /*schema*/) const override {
    const std::vector<float> values = to_vector(logits);
    std::vector<std::string> cells;
    for (const float* v = values.data(); v != values.data() + values.size(); v += 3) {
      for (const double angle : angles(v))
        cells.push_back(v[0] == 0 && v[1] == 0 && v[2] == 0 ? "nan" : decimals(angle, 1));
    }
    return join(cells, " ");
  }
  std::string target_text(const Tensor<double>& target, const Schema& schema) const override {
    return prediction_text(cast<float>(target), schema);
  }

  void illustrate(Report& report, const Model& model, const Loader& loader) const override {
    std::vector<Item> items = loader.all();
    const Index recording = items[items.size() / 2].recording;
    std::erase_if(items,
                  [&](const Item& item) { return item.recording != recording || item.condition != 0; });
    items.resize(std::min<std::size_t>(items.size(), 120));
    const Batch batch = loader(items);
    const std::array<Tensor<float>, 3> gazes{select(select(batch.at("future").as<float>(), 1, 0), 1, 0),
                                             select(select(model(batch).logits, 1, 0), 1, 0),
                                             select(batch.at("present").as<float>(), 1, 0)};
    report.heading("Predicted against true gaze");
    report.paragraph("The gaze 300 ms ahead, seen from the present head pose, in " +
                     loader.recordings()[recording].name + ".");
    for (const std::size_t axis : {0, 1}) {
      Chart chart{"seconds",
                  axis == 0 ? "yaw, degrees" : "pitch, degrees",
                  {{"true"}, {"predicted"}, {"last direction"}}};
      for (std::size_t line = 0; line < gazes.size(); ++line) {
        for (Index i = 0; i < std::ssize(items); ++i)
          chart.series[line].points.push_back(
              {items[i].time, angles(to_vector(select(gazes[line], 0, i)).data())[axis]});
      }
      report.chart(chart);
    }
  }

 private:
  static constexpr float kPerRadian = 6;  // ten degrees cost about 1

  const NetworkSize& size(Role role) const { return role == Role::teacher ? teacher : student; }

  static void mirror_at_random(Batch& batch, const Schema& schema) {
    const auto known = [](const Sensor& s) {
      return s.kind == SensorKind::series &&
             (s.name == "head" ? s.shape[0] == 6
                               : (s.name == "gaze" || s.name == "motion") && s.shape[0] == 3);
    };
    if (batch.contains("teacher.features") || !std::ranges::all_of(schema.sensors, known) ||
        default_rng().below(2) == 0)
      return;
    const Tensor<float> vector = tensor({3}, {-1, 1, 1}), turn_and_vector = cat({-vector, vector});
    for (const char* name : {"gaze", "head", "motion", "future", "teacher.logits"}) {
      if (batch.contains(name))
        batch[name] = batch[name].as<float>() * (batch[name].dim(-1) == 6 ? turn_and_vector : vector);
    }
  }

  /// Where the eye rests in the head differs by wearer and by fit. Without this, a model pulls a new wearer's
  /// gaze toward the resting place of those it was trained on.
  void offset_gaze(Batch& batch) const {
    const Tensor<float> gaze = batch.at("gaze").as<float>(), future = clone(batch.at("future").as<float>());
    const Tensor<float> offset =
        randn({gaze.dim(0), 1, 3}) * tensor({3}, {1, 1, 0}) * static_cast<float>(drift);
    const auto moved = [&](const Tensor<float>& x) { return normalize(x + offset) * norm(x, 2, true); };
    assign(select(future, 1, 0), moved(select(future, 1, 0)));
    batch["gaze"] = moved(gaze);
    batch["future"] = future;
  }

  /// [batch, behaviours, horizons]: 0 where there is no direction. The trajectory's errors are several times
  /// the others', and would drown them.
  static Tensor<float> weights(const Tensor<float>& future) {
    return cast<float>(sum(square(future), -1) > 0) * tensor({3, 1}, {1, 1, 0.2F});
  }

  static Point angles(const float* v) {
    constexpr double kDegrees = 180 / std::numbers::pi;
    return {kDegrees * std::atan2(v[0], v[2]), kDegrees * std::atan2(v[1], std::hypot(v[0], v[2]))};
  }
};

}  // namespace ego::adapt
