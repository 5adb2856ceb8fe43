#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "ego/data/loader.hpp"
#include "ego/nn/module.hpp"
#include "ego/train/optimizer.hpp"
#include "ego/train/progress.hpp"
#include "ego/train/schedule.hpp"
#include "ego/train/settings.hpp"

namespace ego {

struct LoopOptions {
  Index seed = 0, batch = 32;
  double weight_decay = 0.05, clip = 5, jitter = 0.08;

  void declare(Settings& s) {
    s.add("seed", seed, 0, 4294967295, "of weights, order, noise and gates");
    s.add("batch", batch, 2, 65536, "examples in a step");
    s.add("weight_decay", weight_decay, 0, 10, "AdamW's, on all but biases and norms");
    s.add("clip", clip, 1e-6, 1e9, "largest norm of the gradient");
    s.add("jitter", jitter, 0, 0.5, "training windows move by up to this share of their length");
  }
};

/// A stretch of training with one loss and one set of parameters. The rate warms up, then falls as a cosine.
struct Stage {
  std::string name;
  Index epochs = 0;
  double rate = 1e-3;
  Parameters parameters;
  /// Sets the modules' modes, before each epoch.
  std::function<void()> prepare;
  /// Random choices come from default_rng(), which the loop seeds for each step.
  std::function<Tensor<float>(Batch& batch, Index epoch)> loss;
  /// Numbers by name, after each epoch.
  std::function<Json()> validate;
};

/// The one training loop. After each epoch it writes a checkpoint, from which a run continues bit for bit.
class Loop {
 public:
  /// `state` holds all that training changes. `config` is kept in the checkpoint, for the caller to compare.
  Loop(const nn::Module& state, const Loader& loader, const LoopOptions& options, Path checkpoint,
       Json config)
      : state_(state),
        loader_(loader),
        options_(options),
        checkpoint_(std::move(checkpoint)),
        config_(std::move(config)) {}

  static Json config_in(const TensorFile& checkpoint, const Path& path) {
    return metadata(checkpoint, "config", path);
  }

  void resume(const TensorFile& checkpoint) {
    state_.load_state_dict(under("state.", checkpoint.tensors), checkpoint_);
    history_ = metadata(checkpoint, "history", checkpoint_);
    optimizer_state_ = under("optimizer.", checkpoint.tensors);
  }

  /// Returns a record for each epoch: its stage, number, mean loss and what validate() gave.
  Json run(const std::vector<Stage>& stages, Progress& progress) {
    Index before = 0;  // epochs of earlier stages
    for (const Stage& stage : stages) {
      const Index done = std::ssize(history_) - before;
      if (done < stage.epochs) run_stage(stage, before, done, progress);
      before += stage.epochs;
    }
    return history_;
  }

 private:
  static Json metadata(const TensorFile& checkpoint, const std::string& key, const Path& path) {
    if (!checkpoint.metadata.contains(key)) fail_in(path, "is not a checkpoint: it has no ", key);
    return parse_json(checkpoint.metadata.at(key), path);
  }

  AdamW optimizer_for(const Stage& stage) const {
    Parameters decayed, spared;
    for (const Tensor<float>& values : stage.parameters)
      (values.rank() > 1 ? decayed : spared).push_back(values);
    AdamW optimizer(decayed, {stage.rate, options_.weight_decay});
    optimizer.add_group(spared, {stage.rate, 0});
    return optimizer;
  }

  void run_stage(const Stage& stage, Index before, Index done, Progress& progress) {
    AdamW optimizer = optimizer_for(stage);
    if (done > 0) optimizer.load_state_dict(optimizer_state_);
    progress.start(stage.name, stage.epochs * loader_.examples(), "examples", done * loader_.examples());
    for (Index epoch = done; epoch < stage.epochs; ++epoch) {
      const double loss =
          run_epoch(stage, epoch, Rng(options_.seed).fork(before + epoch), optimizer, progress);
      Json record{{"stage", stage.name}, {"epoch", epoch + 1}, {"loss", rounded(loss, 4)}};
      std::string line = text(stage.name, ' ', epoch + 1, '/', stage.epochs, ": loss ", decimals(loss, 3));
      const Json scores = stage.validate();
      for (auto score = scores.begin(); score != scores.end(); ++score)
        line += text(", ", score.key(), ' ', *score);
      record.update(scores);
      history_.push_back(record);

      TensorMap tensors = prefixed("state.", state_.state_dict());
      tensors.merge(prefixed("optimizer.", optimizer.state_dict()));
      save_safetensors(checkpoint_, tensors, {{"config", to_text(config_)}, {"history", history_.dump()}});
      progress.line(line + ", " + progress.pace());
    }
  }

  double run_epoch(const Stage& stage, Index epoch, const Rng& rng, AdamW& optimizer,
                   Progress& progress) const {
    const std::vector<Item> items = loader_.shuffled(rng, options_.jitter);
    const auto batches = batches_of(items, options_.batch);
    const Index steps = std::ssize(batches), all_steps = steps * stage.epochs;
    stage.prepare();
    double total = 0;
    for (Index i = 0; i < steps; ++i) {
      default_rng() = rng.fork(i);
      Batch batch = loader_(batches[i]);
      const Tensor<float> loss = stage.loss(batch, epoch);
      if (loss.requires_grad()) loss.backward();
      const double norm = clip_grad_norm(stage.parameters, options_.clip);
      if (!is_finite(loss.item()) || !is_finite(norm)) {
        fail_in(text(stage.name, ", epoch ", epoch + 1, ", step ", i + 1), "the ",
                is_finite(loss.item()) ? "gradient of the " : "",
                "loss is not finite. Lower the rate and train again; what the run folder held is unchanged");
      }
      const Index step = epoch * steps + i;
      optimizer.step(schedule::warmup(step, all_steps / 20) * schedule::cosine(step, all_steps, 0.01));
      optimizer.zero_grad();
      total += loss.item();
      progress.advance(std::ssize(batches[i]),
                       text("loss ", decimals(total / static_cast<double>(i + 1), 3)));
    }
    return total / static_cast<double>(steps);
  }

  const nn::Module& state_;
  const Loader& loader_;
  LoopOptions options_;
  Path checkpoint_;
  Json config_, history_ = Json::array();
  TensorMap optimizer_state_;
};

}  // namespace ego
