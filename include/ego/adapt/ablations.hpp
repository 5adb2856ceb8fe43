#pragma once

#include <string>
#include <vector>

#include "ego/adapt/task.hpp"
#include "ego/train/ablator.hpp"

// The paper's baselines and ablations. Each row is a change of settings to the one trainer. Its view is
// the learned policy, "random_gates" or the "teacher". With a condition, it is trained under noise_sweep().
namespace ego::adapt {

/// App. H.
inline std::vector<Condition> noise_sweep() {
  return {{"clean"}, {"-5", -5}, {"-10", -10}, {"-15", -15}, {"-20", -20}};
}

/// The tables that apply to a task and a set.
class Ablations {
 public:
  /// `base`: all settings of the full model.
  Ablations(const Task& task, const Set& set, const Json& base)
      : set_(set),
        base_(base),
        layout_(task.layout(Role::student, set.schema().sensors)),
        video_(layout_.first(Gating::frames)) {}

  std::vector<AblationTable> tables() const {
    return {
        {"baselines", "The full model beside its teacher, and our adaptations of other methods (Tab. 1-3).",
         baselines()},
        {"policies", "Other policies, and the last stage left out (Tab. 6).", policies()},
        {"inputs", "Each set of sensors, always on (Tab. 5).", inputs()},
        {"microphones", "Each set of microphones, with no other sensor (Tab. 13).", microphones()},
        {"frames", "Other choices of frame (Tab. 9).", frames()},
        {"losses",
         "Each distillation loss left out (Tab. 7).",
         {{"no KD", {{"distil.alpha", 0}}}, {"no L1", {{"distil.beta", 0}}}, kFull}},
        {"eta", "The weights of the penalty and of distillation in stage 3 (Tab. 14).",
         sweep("joint.", "eta1", "eta2",
               {{0.1, 0.2}, {0.5, 0.2}, {0.75, 0.2}, {0.95, 0.2}, {0.95, 0.5}, {0.95, 0.8}, {0.95, 1.2}})},
        {"alpha_beta", "The weights of the teacher's logits and features (Tab. 15).",
         sweep("distil.", "alpha", "beta",
               {{0.1, 0.5}, {0.4, 0.5}, {0.7, 0.5}, {0.9, 0.5}, {0.9, 0.75}, {0.9, 0.85}})},
        {"penalty", "Fixed prices for video, sound and other sensors, and for a wrong prediction (Tab. 4).",
         penalties()},
        {"precision", "Weights in fewer bits, and sound without video (Tab. 8). Time and size are measured.",
         precisions()},
        {"teachers", "Other teachers (Tab. 10-12).", teachers()},
        {"noise", "One model under babble of rising strength (App. H).", noise()},
        {"sizes", "Narrower and wider students (Fig. 4).", sizes()}};
  }

 private:
  using Rows = std::vector<Ablation>;
  static inline const Ablation kFull{"EgoAdapt"};

  static Json merged(Json a, const Json& b) { return a.update(b), a; }
  static Json fixed(const std::vector<std::string>& gates) {
    return {{"policy.kind", "fixed"}, {"policy.inputs", join(gates, ",")}};
  }
  bool has_sound() const { return set_.schema().first(SensorKind::audio) >= 0; }

  /// A policy with a gate of its own on everything. Where the full model picks a frame, they get about two.
  Json gating(const char* kind) const {
    Json json{{"policy.kind", kind}};
    if (video_ >= 0) json["budget"] = std::min(1.0, 2.0 / static_cast<double>(layout_.of(video_).size()));
    return json;
  }

  /// The same role with its channels and its width scaled, if the task has those settings.
  Json scaled(const std::string& role, double factor) const {
    Json json = Json::object();
    for (const auto& [key, step] : {std::pair{role + ".channels", 4}, {role + ".width", 8}}) {
      if (base_.contains(key))
        json[key] = factor == 1 ? base_[key].get<Index>()
                                : round_up(std::llround(base_[key].get<double>() * factor), step);
    }
    return json;
  }

  Rows baselines() const {
    const Json untaught{{"distil.alpha", 0}, {"distil.beta", 0}};
    Rows rows{{"No TeMPLe", merged(merged(untaught, fixed({"all"})), {{"distil.keep", 1}})},
              {"AdaMML", merged(merged(untaught, gating("gates")), {{"late_fusion", true}})},
              {"VS-VIO", merged(merged(untaught, gating("vs_vio")), {{"penalty.linear", true}})}};
    if (video_ >= 0) rows.push_back({"ListenToLook", {{"policy.kind", "listen_to_look"}}});
    rows.push_back(kFull);
    rows.push_back({"teacher", {{"teacher.name", ""}}, "teacher"});
    return rows;
  }

  Rows policies() const {
    Rows rows{{"random, at equal usage", Json::object(), "random_gates"}};
    if (has_sound()) rows.push_back({"heuristic", gating("heuristic")});
    rows.insert(rows.end(), {{"stages 1 and 2", {{"joint.train", false}}}, kFull});
    return rows;
  }

  /// A row for every subset of up to four names. Of more, there is one for each alone, and for the first n.
  static Rows subsets(const std::vector<std::string>& names) {
    Rows rows;
    const std::size_t count = names.size();
    for (std::size_t size = 1; size <= count; ++size) {
      const std::size_t choices = count <= 4 ? std::size_t{1} << count : size == 1 ? count : 1;
      for (std::size_t choice = 0; choice < choices; ++choice) {
        std::vector<std::string> own;
        for (std::size_t i = 0; i < count; ++i) {
          if (count <= 4 ? (choice >> i & 1) != 0 : i >= choice && i < choice + size) own.push_back(names[i]);
        }
        if (own.size() == size) rows.push_back({join(own, " + "), fixed(own)});
      }
    }
    return rows;
  }

  Rows inputs() const {
    std::vector<std::string> names;
    for (const Sensor& sensor : layout_.sensors()) names.push_back(sensor.name);
    Rows rows = subsets(names);
    rows.push_back(kFull);
    return rows;
  }

  Rows microphones() const {
    const Index array = layout_.first(Gating::channels);
    if (array < 0) return {};
    return subsets(
        {layout_.names().begin() + layout_.of(array).begin, layout_.names().begin() + layout_.of(array).end});
  }

  Rows frames() const {
    if (video_ < 0) return {};
    const Range own = layout_.of(video_);
    const auto every = [&](Index first, Index stride) {
      std::vector<std::string> open;
      for (Index gate = 0; gate < layout_.count(); ++gate) {
        const Index frame = gate - own.begin;
        if (frame < 0 || frame >= own.size() || frame % stride == first)
          open.push_back(layout_.names()[gate]);
      }
      return fixed(open);
    };
    return {{"fixed stride of 4", every(0, 4)},    {"random frame", {{"policy.kind", "random"}}},
            {"first frame", every(0, own.size())}, {"middle frame", every(own.size() / 2, own.size())},
            {"all frames", every(0, 1)},           kFull};
  }

  static Rows sweep(const std::string& group, const char* first, const char* second,
                    const std::vector<Point>& values) {
    Rows rows;
    for (const auto& [a, b] : values)
      rows.push_back({text(first, ' ', a, ", ", second, ' ', b), {{group + first, a}, {group + second, b}}});
    return rows;
  }

  Rows penalties() const {
    Rows rows;
    for (const auto& [video, audio, series, gamma] :
         {std::array{0.0, 0.0, 0.0, 0.0}, {1, 1, 1, 1}, {1, 0.05, 0.03, 1}, {1, 0.05, 0.03, 10}}) {
      rows.push_back({text("lambda ", video, ' ', audio, ' ', series, ", gamma ", gamma),
                      {{"policy.kind", "gates"},
                       {"penalty.fixed", true},
                       {"penalty.lambda.video", video},
                       {"penalty.lambda.audio", audio},
                       {"penalty.lambda.series", series},
                       {"penalty.gamma", gamma}}});
    }
    return rows;
  }

  Rows precisions() const {
    Rows rows = precision_rows();
    const Schema& schema = set_.schema();
    if (has_sound() && schema.first(SensorKind::video) >= 0)
      rows.append_range(
          precision_rows(", sound alone", fixed({schema.sensors[schema.first(SensorKind::audio)].name})));
    return rows;
  }

  Rows teachers() const {
    Rows rows{{"built-in", {{"teacher.name", ""}}}};
    if (!scaled("teacher", 0.5).empty())
      rows.push_back({"built-in, half as wide", merged(rows[0].settings, scaled("teacher", 0.5))});
    for (const auto& entry : set_.teachers()) rows.push_back({entry.first, {{"teacher.name", entry.first}}});
    return rows;
  }

  Rows noise() const {
    Rows rows;
    for (const Condition& condition : has_sound() ? noise_sweep() : std::vector<Condition>())
      rows.push_back({condition.title(), Json::object(), "", condition.name});
    return rows;
  }

  Rows sizes() const {
    Rows rows;
    for (const double factor : {0.5, 1.0, 1.5, 2.0}) {
      if (!scaled("student", factor).empty())
        rows.push_back({text("width x ", factor), scaled("student", factor)});
    }
    return rows;
  }

  const Set& set_;
  const Json& base_;
  GateLayout layout_;
  Index video_;  // the sensor with a gate on each frame, or -1
};

}  // namespace ego::adapt
