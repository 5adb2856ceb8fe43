#pragma once

#include <algorithm>

#include "ego/adapt/model.hpp"
#include "ego/adapt/tasks/classify.hpp"
#include "ego/adapt/tasks/preview.hpp"
#include "ego/adapt/tasks/skimmer.hpp"

namespace ego::adapt {

/// Action recognition from one frame, which the sound picks. If classes are named "VERB NOUN", the logits of
/// verbs and of nouns follow those of actions.
class Action : public Classify {
 public:
  PreviewSize preview;

  Action() {
    student_depths = "1,1,1";
    teacher = {.channels = 24, .width = 96, .blocks = 2, .layers = 1};
    student = {.channels = 24, .width = 64, .blocks = 1, .layers = 1, .features = 128};
  }

  std::string name() const override { return "action"; }

  void check(const Set& set) const override {
    Task::check(set);
    const Schema& schema = set.schema();
    const Index video = schema.first(SensorKind::video), audio = schema.first(SensorKind::audio);
    if (video < 0 || audio < 0)
      fail_in(set.place(), "has no ", video < 0 ? "video" : "audio", " sensor, which the task action needs");
    const Sensor &seen = schema.sensors[video], &heard = schema.sensors[audio];
    if (std::abs(seen.seconds() - heard.seconds()) * seen.rate > 1)
      fail_in(set.place(), "the windows of '", seen.name, "' and '", heard.name,
              "' must be equally long, not ", seen.seconds(), " and ", heard.seconds(), " s");
    if (schema.has_target("span")) check_target(set, "span", DType::f64, {2});
    if (schema.has_target("unseen")) check_target(set, "unseen", DType::boolean, {});
    if (schema.has_target("tail")) check_target(set, "tail", DType::boolean, {2});
  }

  void declare(Settings& s) override {
    Classify::declare(s);
    preview.declare(s);
  }
  Json presets() const override {
    return {{"small",
             {{"policy.kind", "preview"},
              {"budget", 0},
              {"epochs", 30},
              {"teacher.epochs", 8},
              {"gumbel.start", 2}}},
            {"paper", paper_preset({{"epochs", 150},
                                    {"teacher.epochs", 50},
                                    {"batch", 128},
                                    {"micro_batch", 4},
                                    {"distil.temperature", 1},
                                    {"gumbel.start", 5},
                                    {"side", 224},
                                    {"teacher.channels", 144},
                                    {"teacher.depths", "3,4,18,3"},
                                    {"teacher.width", 512},
                                    {"teacher.layers", 2},
                                    {"teacher.heads", 8},
                                    {"teacher.features", 1280},
                                    {"student.channels", 128},
                                    {"student.depths", "1,2,13,2"},
                                    {"student.width", 256},
                                    {"student.heads", 8},
                                    {"student.features", 1280},
                                    {"policy.preview.width", 256},
                                    {"policy.preview.layers", 3},
                                    {"policy.preview.heads", 8}})}};
  }
  void bind(const Schema& schema) override {
    if (schema.first(SensorKind::video) < 0 || schema.first(SensorKind::audio) < 0)
      fail("Action", "needs video and sound");
    parts_ = ActionParts(schema.classes);
    sizes_ = {std::ssize(schema.classes)};
    if (parts_.present) sizes_ = {sizes_[0], std::ssize(parts_.classes[0]), std::ssize(parts_.classes[1])};
    camera_ = schema.sensors[schema.first(SensorKind::video)].name;
  }

  /// The teacher sees every frame.
  Gating gating(Role role, const Sensor& sensor) const override {
    return role == Role::student && sensor.name == camera_ ? Gating::frames : Gating::whole;
  }
  std::shared_ptr<Head> head(Role role, const Schema& /*schema*/,
                             const std::vector<Shape>& tokens) const override {
    return std::make_shared<AttentionFusion>(tokens, std::reduce(sizes_.begin(), sizes_.end()), size(role));
  }
  std::shared_ptr<Policy> policy(const std::string& kind, const GateLayout& layout) const override {
    if (kind == "preview") return std::make_shared<Preview>(layout, preview);
    return kind == "listen_to_look" ? std::make_shared<Skimmer>(layout, preview.width) : nullptr;
  }

  // The heads' losses are averaged.
  Tensor<float> loss(const Tensor<float>& logits, const Batch& batch) const override {
    const std::vector<Tensor<float>> all = heads(logits);
    Tensor<float> total = Classify::loss(all[0], batch);
    for (std::size_t i = 1; i < all.size(); ++i)
      total = total + cross_entropy(all[i], parts_.labels(i - 1, labels(batch)), {smoothing});
    return total / static_cast<float>(all.size());
  }
  Tensor<float> distillation(const Tensor<float>& ours, const Tensor<float>& theirs,
                             double temperature) const override {
    const std::vector<Tensor<float>> a = heads(ours), b = heads(theirs);
    Tensor<float> total = zeros({});
    for (std::size_t i = 0; i < a.size(); ++i) total = total + kd_loss(a[i], b[i], temperature);
    return total / static_cast<float>(a.size());
  }
  Tensor<float> taught(const Batch& batch) const override {
    if (!batch.contains("teacher.verb") || !batch.contains("teacher.noun")) return Task::taught(batch);
    return cat(
        {Task::taught(batch), batch.at("teacher.verb").as<float>(), batch.at("teacher.noun").as<float>()}, 1);
  }
  Tensor<bool> correct(const Tensor<float>& logits, const Batch& batch) const override {
    return Classify::correct(heads(logits)[0], batch);
  }
  Tensor<float> chance_correct(const Tensor<float>& logits, const Batch& batch) const override {
    return Classify::chance_correct(heads(logits)[0], batch);
  }

  Json metrics(const Tensor<float>& logits, const Batch& targets, const Schema& schema) const override {
    return action_scores(heads(logits), targets, schema);
  }
  std::string prediction_text(const Tensor<float>& logits, const Schema& schema) const override {
    return Classify::prediction_text(heads(logits)[0], schema);
  }

  /// Under the first condition: "events", for whole recordings. Under all: "frames", the same student's
  /// accuracy on other frames than those picked.
  Json more_results(const Model& model, const Loader& loader) const override {
    Json json = Json::object();
    const auto* picker = dynamic_cast<const FramePicker*>(model.policy.get());
    if (picker == nullptr) return json;
    const NoGrad no_grad;
    const std::vector<Item> items = loader.all();
    const Index frames = picker->video().window;
    Rng rng;
    for (const auto& [choice, frame] :
         {std::pair<const char*, Index>{"first", 0}, {"middle", frames / 2}, {"random", -1}}) {
      std::vector<Tensor<float>> logits;
      for (const auto some : batches_of(items, loader.scoring_batch(32))) {
        const Tensor<Index> picks =
            frame < 0 ? randint(0, frames, {std::ssize(some)}, rng) : full<Index>({std::ssize(some)}, frame);
        logits.push_back(
            heads(model.student(loader.inputs(some), picker->gates_for(one_hot(picks, frames))).logits)[0]);
      }
      json["frames"][choice] = class_scores(cat(logits), loader.targets(items));
    }
    const Preview* finder = event_finder(model);
    if (finder == nullptr || !loader.schema().has_target("span")) return json;
    PickTally tally;
    for (Index i = 0; i < std::ssize(loader.recordings()); ++i)
      tally.add(finder->rule()(finder->listen(loader, i, 0)), loader.recordings()[i], finder->video().rate);
    json["events"] = {{"one_pick", rounded(tally.one_pick(), 2)},
                      {"in_silence", rounded(tally.silent(), 2)},
                      {"actions", std::llround(tally.actions)},
                      {"picks", std::llround(tally.picks)}};
    return json;
  }

  /// A row for each event that it finds. Only the picked frames are encoded.
  Table timeline(const Model& model, const Loader& loader) const override {
    const Preview* finder = event_finder(model);
    if (finder == nullptr) return {};
    Table rows{{"recording", "time", "frame", "prediction", "probability", "label"}};
    if (parts_.present) rows[0].append_range(ActionParts::kNames);
    for (Index r = 0; r < std::ssize(loader.recordings()); ++r) {
      const Recording& recording = loader.recordings()[r];
      const auto spans = spans_of(recording);
      for (const Event& event : finder->rule()(finder->listen(loader, r, 0))) {
        const std::vector<Tensor<float>> logits = recognise(model, *finder, loader, r, event);
        const double time = frame_time(event.frame, finder->video().rate);
        const auto span =
            std::ranges::find_if(spans, [&](const auto& s) { return s[0] <= time && time < s[1]; });
        const bool labelled =
            span != spans.end() && loader.schema().labelled() &&
            recording.tensors.at("label").as<Index>().at({span - spans.begin()}) != kNoLabel;
        rows.push_back(
            {recording.name, decimals(time, 3), text(event.frame),
             prediction_text(cat(logits), model.schema()), decimals(max(softmax(logits[0])).item(), 3),
             labelled ? loader.schema()
                            .classes[recording.tensors.at("label").as<Index>().at({span - spans.begin()})]
                      : ""});
        for (std::size_t i = 1; i < logits.size(); ++i)
          rows.back().push_back(parts_.classes[i - 1][argmax(logits[i]).item()]);
      }
    }
    return rows;
  }

  void illustrate(Report& report, const Model& model, const Loader& loader) const override {
    report.heading("Picked frames");
    report.paragraph(
        "Examples picked at random, with their frames from left to right. Only the boxed frames were "
        "encoded.");
    const std::vector<Item> items = loader.sample(6);
    const Batch batch = loader(items);
    const Prediction prediction = model(batch);
    const Tensor<std::uint8_t> clips = batch.at(camera_).as<std::uint8_t>();
    const Index first_gate = model.layout().of(model.layout().first(Gating::frames)).begin;
    const double step = 900 / static_cast<double>(std::max<Index>(clips.dim(1), 8));
    const double height = (step - 4) * static_cast<double>(clips.dim(3)) / static_cast<double>(clips.dim(4));
    for (Index i = 0; i < std::ssize(items); ++i) {
      Drawing d(900, height + 6);
      for (Index frame = 0; frame < clips.dim(1); ++frame) {
        const Drawing::Box box{2 + step * static_cast<double>(frame), 3, step - 4, height};
        if (prediction.gates.at({i, 0, first_gate + frame}) > 0)
          d.fill({box.x - 3, 0, step + 2, height + 6}, Colour::orange);
        d.image(box, select(select(clips, 0, i), 0, frame));
      }
      report.figure(text("true: ", loader.schema().classes[labels(batch).at({i})],
                         "; predicted: ", prediction_text(select(prediction.logits, 0, i), model.schema()),
                         "; ", loader.schema().conditions[items[i].condition].title()),
                    d);
    }
  }

 private:
  bool is_camera(const Sensor& sensor) const override { return sensor.name == camera_; }

  std::vector<Tensor<float>> heads(const Tensor<float>& logits) const {
    std::vector<Tensor<float>> all;
    Index first = 0;
    for (const Index count : sizes_)
      all.push_back(narrow(logits, -1, std::exchange(first, first + count), count));
    return all;
  }

  static const Preview* event_finder(const Model& model) {
    const auto* finder = dynamic_cast<const Preview*>(model.policy.get());
    return finder != nullptr && finder->finds_events() ? finder : nullptr;
  }

  /// Each head's logits, from the sound around an event and its one frame.
  std::vector<Tensor<float>> recognise(const Model& model, const Preview& finder, const Loader& loader,
                                       Index recording, Event event) const {
    const NoGrad no_grad;
    const Index frames = finder.video().window,
                first = std::clamp(event.centre - frames / 2, event.frame - frames + 1, event.frame);
    const Item item = Loader::moment(
        recording, (static_cast<double>(first) + static_cast<double>(frames) / 2) / finder.video().rate);
    const Tensor<float> gates = finder.gates_for(one_hot(full<Index>({1}, event.frame - first), frames));
    return heads(select(model.student(loader.inputs(std::span(&item, 1)), gates).logits, 0, 0));
  }

  ActionParts parts_;
  std::vector<Index> sizes_;  // of the heads
  std::string camera_;
};

}  // namespace ego::adapt
