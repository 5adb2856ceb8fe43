#pragma once

#include <memory>
#include <string>

#include "ego/train/commands.hpp"
#include "ego/ttm/ablate.hpp"

namespace ego::ttm {

/// The commands of ego-ttm. Opt-in, as it needs CLI11.
class Commands : public TrainerCommands {
 public:
  /// For predict on a video: the model, the video, and the files for --segments and --render.
  using Watch = std::function<void(const Model&, const Path&, const Path&, const Path&)>;

  explicit Commands(Watch watch = {})
      : TrainerCommands("Online talking-to-me: for every frame, from the past alone, who is talking to whom.",
                        "Share of frames on which the face encoders may run"),
        watch_(std::move(watch)) {
    CLI::App* predict = app().get_subcommand("predict");
    predict->get_option("INPUT")->description("A video, - for one on standard input, or a set");
    predict->add_option("--segments", segments_,
                        "Also write a video's runs of one state, with their words, as CSV");
    predict->add_option("--render", render_,
                        "Also write the video as MP4, with boxes and states drawn on it");
  }

 private:
  Settings start_from(const std::string& preset) override {
    recipe_ = Recipe::preset(preset);
    return recipe_.settings();
  }
  void check(const Set& set) const override {
    check_labelled(set);
    const nn::SizeLimit limit("settings");
    const Clips trial(set, "train", Model(set.schema(), recipe_, set.place()).inputs(), recipe_.clip);
  }
  std::unique_ptr<Trainer> trainer(const Set& set) override {
    return std::make_unique<Training>(recipe_, set);
  }
  std::unique_ptr<Ablator> ablator(const Set& set, const AblateOptions& options) override {
    return std::make_unique<Ablations>(recipe_, set, options);
  }
  Table summary(const Json& metrics, const Schema& /*schema*/) const override { return comparison(metrics); }

  Json quantized(const Set& set, const nn::QuantizeOptions& options,
                 const run_folder::Writer& folder) override {
    check_front_ends(Model::load(run_).schema(), set.schema(), set.place());
    return quantize_run(run_, set, options, folder);
  }

  void eval() override {
    check_free(predictions_);
    const Model model = Model::load(run_);
    const Set set{Path(data_)};
    check_labelled(set);
    set.check_labels(split_);
    const Clips clips = prepared(model, set);
    const Evaluation evaluation(model, clips);
    Json json = evaluation.results();
    json.update({{"protocol", protocol_of(set.schema())},
                 {"trained_on_protocol", protocol_of(model.schema())},
                 {"causal", model.recipe().design.causal},
                 {"split", split_},
                 {"examples", set.examples(split_)},
                 {"simulated", set.schema().simulated()}});
    if (set.schema().source.contains("ttm_rule")) json["ttm_rule"] = set.schema().source["ttm_rule"];
    if (!predictions_.empty())
      write_file(predictions_, [&](std::ostream& out) { evaluation.write_csv(out, false); });
    std::cout << to_text(json);
  }

  void predict() override {
    const bool from_set = is_directory(Path(data_)) || !watch_;
    if (from_set && !(segments_ + render_).empty())
      throw CLI::ValidationError("--segments and --render", "go with a video, not with a set");
    if (!from_set && budget_)
      throw CLI::ValidationError("--budget", "needs a set to calibrate on, not a single file");
    for (const std::string& file : {segments_, render_}) {
      check_free(file);
      if (!file.empty() &&
          (weakly_canonical(Path(file)) == weakly_canonical(Path(data_)) || segments_ == render_))
        fail_in(file, "is named twice; each result needs a file of its own");
    }
    const Model model = Model::load(run_);
    if (!from_set) return watch_(model, data_, segments_, render_);
    const Set set{Path(data_)};
    Evaluation(model, prepared(model, set)).write_csv(std::cout, true);
    std::cerr << protocol_remark(set.schema()) << '\n';
  }

  /// The chosen split, with the model at the chosen budget.
  Clips prepared(const Model& model, const Set& set) const {
    check_front_ends(model.schema(), set.schema(), set.place());
    const auto clips = [&](const std::string& split) {
      return Clips(set, split, model.inputs(), model.recipe().clip, model.recipe().binary);
    };
    if (budget_) Evaluation::calibrate(model, clips(calibration_split(set)), *budget_);
    return clips(split_);
  }

  Recipe recipe_;
  Watch watch_;
  std::string segments_, render_;
};

}  // namespace ego::ttm
