#pragma once

#include "ego/adapt/glance.hpp"
#include "ego/adapt/model.hpp"
#include "ego/adapt/tasks/speaker_network.hpp"

namespace ego::adapt {

/// Active speaker localisation: a heat map of who is speaking. Head boxes are targets, never inputs.
class Speaker : public Task {
 public:
  NetworkSize teacher{
      .channels = 32, .width = 128, .blocks = 2, .layers = 2, .features = 2048, .dropout = 0.1};
  NetworkSize student{.channels = 12, .width = 40, .blocks = 0, .layers = 1, .features = 128, .dropout = 0};
  Index pieces = 1, picture_width = 0;

  std::string name() const override { return "speaker"; }
  std::vector<std::string> targets() const override { return {"speaking", "boxes"}; }

  void check(const Set& set) const override {
    Task::check(set);
    check_target(set, "speaking", DType::i64, {-1});
    for (const auto& [split, recordings] : set.splits()) {
      if (!recordings.empty())
        check_target(set, "boxes", DType::f32, {recordings[0].tensors.at("speaking").dim(1), 4});
      for (const Recording& recording : recordings) {
        const Tensor<float> boxes = recording.tensors.at("boxes").as<float>();
        if (!all((boxes >= -1) & (boxes <= 2)))
          fail_in(set.place(), "recording '", recording.name,
                  "': its boxes must be shares of the picture, from 0 to 1, not pixels");
      }
    }
  }

  void declare(Settings& s) override {
    s.add("segments", pieces, 1, 64, "pieces of time in an example, each with gates of its own");
    s.add("picture_width", picture_width, 0, 8192,
          "wider pictures shrink by a whole factor to fit; 0 for no limit");
    teacher.declare(s, "teacher");
    student.declare(s, "student");
  }
  Json presets() const override {
    return {{"small",
             {{"epochs", 20},
              {"teacher.epochs", 10},
              {"teacher.rate", 2e-3},
              {"jitter", 0},
              {"penalty.gamma", 1},
              {"penalty.step", 0.3}}},
            {"paper", paper_preset({{"epochs", 50},
                                    {"teacher.epochs", 50},
                                    {"batch", 256},
                                    {"micro_batch", 32},
                                    {"distil.temperature", 10},
                                    {"teacher.channels", 64},
                                    {"teacher.width", 192},
                                    {"teacher.heads", 8},
                                    {"picture_width", 320},
                                    {"student.channels", 16},
                                    {"student.width", 48},
                                    {"student.layers", 2},
                                    {"student.heads", 8},
                                    {"student.features", 512}})}};
  }

  Index segments() const override { return pieces; }
  Gating gating(Role /*role*/, const Sensor& sensor) const override {
    return sensor.kind == SensorKind::audio ? Gating::channels : Gating::whole;
  }
  std::shared_ptr<Encoder> encoder(Role role, const Sensor& sensor) const override {
    if (role == Role::policy) return std::make_shared<Glance>(sensor);
    if (sensor.kind == SensorKind::video)
      return std::make_shared<GridEncoder>(shrunk(sensor), size(role), factor(sensor));
    if (sensor.kind == SensorKind::audio) return std::make_shared<ArrayEncoder>(sensor, size(role));
    return std::make_shared<HistoryEncoder>(sensor, size(role).width, size(role).width);
  }
  std::shared_ptr<Head> head(Role role, const Schema& schema,
                             const std::vector<Shape>& tokens) const override {
    Schema seen = schema;
    for (Sensor& sensor : seen.sensors) sensor = shrunk(sensor);
    return std::make_shared<HeatMapHead>(seen, tokens, size(role));
  }

  /// Binary for each cell, as several people may speak at once. The target fills speaking heads' boxes.
  Tensor<float> loss(const Tensor<float>& logits, const Batch& batch) const override {
    const Tensor<float> boxes = raw::contiguous(batch.at("boxes").as<float>()),
                        target = zeros(logits.shape());
    const std::vector<Index> speaking = to_vector(batch.at("speaking").as<Index>());
    for (Index i = 0; i < std::ssize(speaking); ++i) {
      const auto [rows, cols] = cells_in(boxes.data() + 4 * i);
      for (Index row = rows.begin; row < rows.end && speaking[i] > 0; ++row)
        std::fill_n(target.mutable_data() + (i / boxes.dim(1) * kMapRows + row) * kMapCols + cols.begin,
                    cols.size(), 1.F);
    }
    return kLossScale * binary_cross_entropy(logits, target);
  }
  /// Each cell's KL divergence is its cross-entropy less the teacher's own entropy.
  Tensor<float> distillation(const Tensor<float>& ours, const Tensor<float>& theirs,
                             double temperature) const override {
    const auto t = static_cast<float>(temperature);
    const Tensor<float> softened = theirs.detach() / t, chance = sigmoid(softened);
    return kLossScale * t * t *
           (binary_cross_entropy(ours / t, chance) - binary_cross_entropy(softened, chance));
  }

  /// Every head is classified rightly.
  Tensor<bool> correct(const Tensor<float>& logits, const Batch& batch) const override {
    return min(agreement(logits, batch), 1) > 0;
  }
  /// 1 + log p, which is p near 1. The product over heads itself is flat where the student is most wrong, and
  /// the policy would give up on the very examples that need video.
  Tensor<float> chance_correct(const Tensor<float>& logits, const Batch& batch) const override {
    return 1 - sum(softplus(-agreement(logits, batch)), 1);
  }

  Json metrics(const Tensor<float>& logits, const Batch& targets, const Schema& /*schema*/) const override {
    return speaker_scores(logits, targets);
  }
  /// The map's peak: x and y as shares of the picture, and its probability.
  std::string prediction_text(const Tensor<float>& logits, const Schema& /*schema*/) const override {
    const Index cell = argmax(flatten(logits)).item(), row = cell / kMapCols;
    return text(decimals((static_cast<double>(cell % kMapCols) + 0.5) / kMapCols, 3), ' ',
                decimals((static_cast<double>(row) + 0.5) / kMapRows, 3), ' ',
                decimals(sigmoid(max(logits)).item(), 3));
  }

  void illustrate(Report& report, const Model& model, const Loader& loader) const override {
    report.heading("Heat maps");
    report.paragraph(
        "Examples picked at random. Orange is the predicted chance of a speaker. A head is boxed in green if "
        "it speaks, and else in white.");
    const std::vector<Item> items = loader.sample(9);
    const Batch batch = loader(items);
    const Prediction prediction = model(batch);
    const Index camera = model.schema().first(SensorKind::video);
    for (Index i = 0; i < std::min<Index>(std::ssize(items), 9); ++i) {
      Drawing d(kWidth, kHeight);
      d.fill({0, 0, kWidth, kHeight}, Colour::grey);
      std::string caption = model.schema().conditions[items[i].condition].title();
      if (camera >= 0) {
        d.image(
            {0, 0, kWidth, kHeight},
            select(select(batch.at(model.schema().sensors[camera].name).as<std::uint8_t>(), 0, i), 0, -1));
        caption += max(select(select(prediction.gates, 0, i), 1, model.layout().of(camera).begin)).item() > 0
                       ? ", video on"
                       : ", video off";
      }
      draw_map(d, sigmoid(select(prediction.logits, 0, i)));
      for (Index head = 0; head < batch.at("boxes").dim(1); ++head) {
        const auto edge = [&](Index k) {
          return batch.at("boxes").as<float>().at({i, head, k}) * (k % 2 == 0 ? kWidth : kHeight);
        };
        const Index speaking = batch.at("speaking").as<Index>().at({i, head});
        if (speaking >= 0)
          d.outline({edge(0), edge(1), edge(2) - edge(0), edge(3) - edge(1)},
                    speaking > 0 ? Colour::green : Colour::white);
      }
      report.figure(caption, d);
    }
  }

 private:
  /// A mean over all cells would be tiny beside the other losses.
  static constexpr float kLossScale = 32;
  static constexpr double kCell = 9, kWidth = kCell * kMapCols, kHeight = kCell * kMapRows;  // in a report

  const NetworkSize& size(Role role) const { return role == Role::teacher ? teacher : student; }

  Index factor(const Sensor& camera) const {
    return picture_width > 0 ? ceil_div(camera.shape[2], picture_width) : 1;
  }
  Sensor shrunk(Sensor s) const {
    if (s.kind == SensorKind::video) s.shape = {s.shape[0], s.shape[1] / factor(s), s.shape[2] / factor(s)};
    return s;
  }

  /// [batch, heads]: each head's score, negated if it is silent. Where there is no head, it is large.
  static Tensor<float> agreement(const Tensor<float>& logits, const Batch& batch) {
    const Tensor<float> speaking = cast<float>(batch.at("speaking"));
    const Tensor<float> scores =
        gather(flatten(logits, 1), 1, peak_cells(logits, batch.at("boxes").as<float>()));
    return masked_fill(scores * (2 * speaking - 1), speaking < 0, kCertain);
  }

  static void draw_map(Drawing& d, const Tensor<float>& chances) {
    for (Index row = 0; row < kMapRows; ++row) {
      for (Index col = 0; col < kMapCols; ++col) {
        const double chance = chances.at({row, col});
        if (chance > 0.05)
          d.fill({kCell * static_cast<double>(col), kCell * static_cast<double>(row), kCell, kCell},
                 Colour::orange, 0.7 * chance);
      }
    }
  }
};

}  // namespace ego::adapt
