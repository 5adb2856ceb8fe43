#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "ego/train/ablator.hpp"
#include "ego/ttm/quantize.hpp"
#include "ego/ttm/train.hpp"

// The paper's baselines and ablations (5.2, 5.3). A row's condition names what is spoiled at test time.
namespace ego::ttm {

/// Sets one input to zero. A face goes with its head features; its box stays.
inline Spoil zeroed(const std::string& sensor) {
  return [sensor](Batch& frames, const Recording&, Range) {
    for (const auto& [name, x] : frames) {
      if (name == sensor || (name == "head" && sensor == "face"))
        std::fill_n(x.mutable_raw(), x.bytes(), std::byte{});
    }
  };
}

/// As if the detector had missed this share of faces.
inline Spoil dropped_boxes(double share) {
  return [share](Batch& frames, const Recording& recording, Range range) {
    const Tensor<float> kept = generate({range.size(), 1}, [&](Index i) {
      return Rng(recording.examples()).fork(range.begin + i).uniform() >= share;
    });
    frames["box"] = frames["box"].as<float>() * kept;
  };
}

/// Each frame with text gets that of another stretch of speech in its recording. Silence stays.
inline Spoil shuffled_text() {
  struct Sources {
    std::string recording;
    std::vector<Index> frames;
  };
  return [sources = Sources()](Batch& frames, const Recording& recording, Range range) mutable {
    const Tensor<float> all = recording.tensors.at("text").as<float>();
    if (std::exchange(sources.recording, recording.name) != recording.name) {
      const std::vector<Index> spoken = to_vector(cast<Index>(max(abs(all), 1) > 0));
      std::vector<Range> runs = runs_of(spoken);
      std::erase_if(runs, [&](Range run) { return spoken[run.begin] == 0; });
      Rng().shuffle(runs);
      std::vector<Index> dealt;
      for (const Range run : runs) dealt.append_range(std::views::iota(run.begin, run.end));
      sources.frames.clear();
      for (Index i = 0, next = 0; i < std::ssize(spoken); ++i)
        sources.frames.push_back(spoken[i] != 0 ? dealt[next++] : i);
    }
    frames["text"] = unsqueeze(
        index_select(
            all, 0,
            tensor<Index>({range.size()}, std::span(sources.frames).subspan(range.begin, range.size()))),
        0);
  };
}

/// The tables that apply to a model with these inputs.
inline std::vector<AblationTable> ablation_tables(const Inputs& inputs) {
  const auto with = [](const std::vector<std::string>& branches) {
    return Json{{"branches", join(branches, ",")}};
  };
  std::vector<std::string> mute = inputs.branches();
  const bool reads = std::erase(mute, "text") > 0 && !mute.empty();

  std::vector<Ablation> baselines, without_text, components, robustness{{"all inputs"}};
  for (const auto& [name, kind] : {std::pair{"Ego4D", "ego4d"},
                                   {"Streaming ASD", "streaming_asd"},
                                   {"CMeRT", "cmert"},
                                   {"LoCoNet", "loconet"},
                                   {"ProTAS", "protas"},
                                   {"the paper's model", "transformer"}}) {
    baselines.push_back({name, {{"temporal", kind}}});
    if (reads) without_text.emplace_back(name, with(mute)).settings["temporal"] = kind;
  }

  // Sound stays on. Then come the paper's branches in its order, with a set's own cues before the text.
  std::vector<std::string> order{"vit", "head", "mouth", "geometry"}, so_far;
  for (const Sensor& sensor : inputs.sensors()) {
    if (Inputs::is_cue(sensor)) order.push_back(sensor.name);
    if (sensor.name != "box" && sensor.name != "head")
      robustness.push_back({sensor.name + " zeroed", Json::object(), "", sensor.name});
  }
  order.emplace_back("text");
  if (inputs.has("audio")) so_far.emplace_back("audio");
  for (const std::string& branch : order) {
    if (!inputs.has(branch)) continue;
    so_far.push_back(branch);
    components.push_back({(components.empty() ? "" : "+ ") + branch,
                          so_far.size() < inputs.branches().size() ? with(so_far) : Json::object()});
  }
  if (inputs.find("box") != nullptr) {
    robustness.push_back({"30% of boxes dropped", Json::object(), "dropped", "0.3"});
    robustness.push_back({"50% of boxes dropped", Json::object(), "dropped", "0.5"});
  }
  if (inputs.has("text")) robustness.push_back({"transcripts shuffled", Json::object(), "shuffled"});

  std::vector<Ablation> budgets{{"no gates", {{"budget", 1}}}};
  for (const double budget : {0.5, 0.3, 0.15}) {
    if (inputs.looks()) budgets.push_back({text("budget ", budget), {{"budget", budget}}});
  }
  return {
      {"baselines", "Our adaptations of five other methods, on the same encoders (Tab. 2).", baselines},
      {"baselines_without_text", "The same without text.", without_text},
      {"components", "One more branch in each row; sound is always on (Tab. 3, 4).", components},
      {"formulation",
       "Other labels, and attention that looks ahead (5.2).",
       {{"four states, causal"}, {"binary labels", {{"binary", true}}}, {"offline", {{"causal", false}}}}},
      {"robustness", "One model, with an input spoiled at test time (5.3).", robustness},
      {"precision", "Weights in fewer bits.", precision_rows()},
      {"budgets", "EgoAdapt's gates in front of the face encoders.", budgets}};
}

class Ablations : public Ablator {
 public:
  Ablations(const Recipe& recipe, const Set& set, const AblateOptions& options)
      : Ablator(set, options, Training::config_for(recipe, set),
                ablation_tables({set.schema(), recipe.design.branches, set.place()})) {
    check_labelled(set);
  }

 private:
  Path trained(const Ablation& row, const Json& settings, Progress& progress) override {
    Recipe recipe = Recipe::preset("small");
    recipe.settings().read(settings, row.name);
    if (!Inputs(set().schema(), recipe.design.branches, set().place()).looks()) recipe.stages.budget = 1;
    Path run = run_for(Training::config_for(recipe, set()));
    const run_folder::Writer folder(run, run_folder::Existing::resume);
    if (folder.finished()) return run;
    Training training(recipe, set());
    training.resume(folder);
    training.run(folder, progress);
    return run;
  }

  Json scored(const Ablation& row, const Path& run) override {
    Model model = Model::load(run);
    if (row.bits > 0 && row.bits < 32) quantize(model, set(), {row.bits});
    const Clips clips(set(), options().split, model.inputs(), model.recipe().clip, model.recipe().binary);
    const Spoil spoil = row.view == "dropped"    ? dropped_boxes(Json::parse(row.condition))
                        : row.view == "shuffled" ? shuffled_text()
                        : row.condition.empty()  ? Spoil()
                                                 : zeroed(row.condition);
    Json results = Evaluation(model, clips, spoil).results();
    for (const char* key : {"always_ttm", "confusion"}) results.erase(key);
    if (row.bits > 0)
      results["file_bytes"] =
          stored_bytes(row.bits < 32 ? nn::quantized_state_dict(model) : model.state_dict());
    Json first{{"f1", {{"TTM", 0}}}};  // every row has it
    first.update(results, true);
    return first;
  }

  std::vector<std::array<std::string, 2>> columns(const Json& mean) const override {
    std::vector<std::array<std::string, 2>> all;
    for (const char* key : {"f1.BG", "f1.SELF", "f1.TTO", "f1.mean", "segments.map"})
      all.push_back({key, cell(mean, text('/', key), 2)});
    all.insert(all.end(), {{"MMACs", cell(mean, "/macs", 2, 1e6)},
                           {"parameters", cell(mean, "/parameters", 0)},
                           {"ms/frame", cell(mean, "/latency_ms", 3)}});
    if (mean.contains("file_bytes")) all.push_back({"file, kB", cell(mean, "/file_bytes", 1, 1e3)});
    return all;
  }

  std::string remark() const override {
    return "Costs are for one frame. " + protocol_remark(set().schema());
  }

  void illustrate(Report& report, const std::string& table, const Json& rows) const override {
    if (table != "components") return;
    Table errors{{"frames of TTM"}};
    for (const Json& row : rows) errors.push_back({row["row"]});
    for (const auto& [key, title] :
         {std::pair{"missed_as", "missed as "}, {"false_alarms_on", "false on "}}) {
      for (Index state = 0; state < kToMe; ++state) {
        errors[0].push_back(title + state_names()[state]);
        for (std::size_t i = 0; i < rows.size(); ++i)
          errors[i + 1].push_back(
              cell(rows[i]["mean"], text("/ttm_errors.", key, '.', state_names()[state]), 0));
      }
    }
    report.table(errors);
  }
};

}  // namespace ego::ttm
