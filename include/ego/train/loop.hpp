#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "ego/data/loader.hpp"
#include "ego/io/run_folder.hpp"
#include "ego/nn/module.hpp"
#include "ego/ops/compare.hpp"
#include "ego/train/interruption.hpp"
#include "ego/train/pieces.hpp"
#include "ego/train/progress.hpp"
#include "ego/train/schedule.hpp"
#include "ego/train/stage.hpp"

namespace ego {

/// The one training loop. It writes a checkpoint at its start, after each epoch and when it is interrupted.
/// From any of them a run continues bit for bit.
class Loop {
 public:
  struct Forecast {
    double seconds = 0;
    std::size_t bytes = 0;
  };

  /// `state` holds all that training changes. `config` is kept in the checkpoint.
  Loop(const nn::Module& state, const Examples& loader, const LoopOptions& options, Json config)
      : state_(state), loader_(loader), options_(options), config_(std::move(config)), buffers_(state) {}

  static Json config_in(const TensorFile& checkpoint, const Path& path) {
    return metadata(checkpoint, "config", path);
  }

  /// Takes up the folder's checkpoint, if it has one. That continues only the very run that wrote it.
  void resume(const run_folder::Writer& folder) {
    if (!folder.checkpoint()) return;
    const TensorFile& checkpoint = *folder.checkpoint();
    const Path path = folder.checkpoint_path();
    const Json stored = config_in(checkpoint, path);
    check_format(path, stored, "ego-run", run_folder::kVersion);
    for (const Json& difference : Json::diff(stored, parse_json(to_text(config_), path))) {
      const std::string key = difference["path"].get<std::string>().substr(1);
      if (difference["op"] == "add" && key.starts_with("settings/")) continue;  // newer than the checkpoint
      fail_in(path, "was written for other settings or data (", key,
              " differs); resume with the same ones, or pass --force to start again");
    }
    state_.load_state_dict(under("state.", checkpoint.tensors), path);
    history_ = metadata(checkpoint, "history", path);
    optimizer_state_ = under("optimizer.", checkpoint.tensors);
    if (checkpoint.metadata.contains("place"))
      reading_json(path, [&] { metadata(checkpoint, "place", path).get_to(place_); });
    if (!history_.is_array() || place_.first < 0)
      fail_in(path, "is damaged: its history is no list, or its step is negative");
  }

  /// What the steps that are left will take, from a few of each stage. The state ends as it was.
  Forecast forecast(const std::vector<Stage>& stages) {
    TensorMap saved = state_.state_dict();
    std::size_t saved_bytes = 0;
    for (auto& entry : saved) {
      const AnyTensor own =
          std::exchange(entry.second, AnyTensor::allocate(entry.second.dtype(), entry.second.shape()));
      raw::copy(entry.second, own);
      saved_bytes += own.bytes();
    }
    const std::vector<Item> items = loader_.shuffled(Rng(), 0);
    const auto micro_batches = batches_of(items, std::min(options_.batch, options_.micro_batch));
    Forecast all;
    Index before = 0;
    for (const Stage& stage : stages) {
      const Index left = std::min((before += stage.epochs) - std::ssize(history_), stage.epochs);
      if (left <= 0) continue;
      AdamW optimizer = optimizer_for(stage);
      stage.prepare();
      std::vector<double> times;
      for (const Stopwatch total; times.size() < 2 || (times.size() < 9 && total.seconds() < 0.5);) {
        const Stopwatch one;
        step(stage, 0, micro_batches[times.size() % micro_batches.size()], optimizer, 0, Team::alone());
        times.push_back(one.seconds());
      }
      std::ranges::sort(times);
      all.seconds += times[(times.size() - 1) / 2] * static_cast<double>(left * std::ssize(micro_batches));
    }
    all.bytes = pool::held_bytes() - std::min(saved_bytes, pool::held_bytes());
    all.seconds /= static_cast<double>(Team::current().size());
    state_.load_state_dict(saved);
    seconds_ = {};
    return all;
  }

  /// Returns a record for each epoch: its stage, number, mean loss and what validate() gave.
  Json run(const std::vector<Stage>& stages, const Path& checkpoint, Progress& progress) {
    check_agreement(checkpoint);
    const bool fresh = history_.empty() && place_.first == 0;
    if (fresh) save(checkpoint, {});  // so that --resume knows the settings
    try {
      run_stages(stages, checkpoint, progress);
    } catch (const Error&) {
      if (fresh && history_.empty() && !stopping_ && Team::current().leads())
        std::filesystem::remove(checkpoint);
      throw;
    }
    return history_;
  }

  /// Where the time of this Loop's steps went, beside the `total` of a run.
  Json seconds(double total) const {
    return {{"total", rounded(total, 1)},
            {"loading", rounded(seconds_.loading, 1)},
            {"features", rounded(seconds_.features, 1)},
            {"model", rounded(seconds_.model, 1)}};
  }

 private:
  /// The model's share is forward, backward and the update.
  struct Seconds {
    double loading = 0, features = 0, model = 0;
  };

  static Json metadata(const TensorFile& checkpoint, const std::string& key, const Path& path) {
    if (!checkpoint.metadata.contains(key)) fail_in(path, "is not a checkpoint: it has no ", key);
    return parse_json(checkpoint.metadata.at(key), path);
  }

  void run_stages(const std::vector<Stage>& stages, const Path& checkpoint, Progress& progress) {
    Index before = 0;  // epochs of earlier stages
    for (const Stage& stage : stages) {
      const Index done = std::ssize(history_) - before;
      if (done == 0 && place_.first == 0 && stage.epochs > 0 && !stage.shared.empty() &&
          exists(stage.shared)) {
        load_shared(stage);
      } else if (done < stage.epochs) {
        run_stage(stage, before, done, checkpoint, progress);
        if (!stage.shared.empty()) save_shared(stage);
      }
      before += stage.epochs;
    }
  }

  void save(const Path& checkpoint, const TensorMap& optimizer) const {
    if (!Team::current().leads()) return;
    TensorMap tensors = prefixed("state.", state_.state_dict());
    tensors.merge(prefixed("optimizer.", optimizer));
    save_safetensors(
        checkpoint, tensors,
        {{"config", to_text(config_)}, {"history", history_.dump()}, {"place", Json(place_).dump()}});
  }

  /// Members that went on from different places would wait for each other for ever.
  void check_agreement(const Path& checkpoint) const {
    const auto own = static_cast<float>(
        Rng::named(text(to_text(config_), history_.size(), ' ', place_.first)).below(4096));
    const Tensor<float> all =
        Team::current().joined(full({1}, own), Team::current().rank(), Team::current().size());
    if (any(all != own))
      fail_in(
          checkpoint,
          "the processes differ in settings, data or checkpoint; all must see the same set and run folder");
  }

  void save_shared(const Stage& stage) const {
    TensorMap result;
    for (const std::string& prefix : stage.changes)
      result.merge(prefixed(prefix, under(prefix, state_.state_dict())));
    const Json records(history_.end() - stage.epochs, history_.end());
    save_safetensors(stage.shared, result, {{"history", records.dump()}});
  }

  void load_shared(const Stage& stage) {
    const TensorFile file = load_safetensors(stage.shared);
    state_.load_matching(file.tensors);
    for (const Json& record : metadata(file, "history", stage.shared)) history_.push_back(record);
  }

  AdamW optimizer_for(const Stage& stage) const {
    Parameters decayed, spared;
    for (const Tensor<float>& values : stage.parameters)
      (values.rank() > 1 ? decayed : spared).push_back(values);
    AdamW optimizer(decayed, {stage.rate, options_.weight_decay});
    optimizer.add_group(spared, {stage.rate, 0});
    return optimizer;
  }

  void run_stage(const Stage& stage, Index before, Index done, const Path& checkpoint, Progress& progress) {
    AdamW optimizer = optimizer_for(stage);
    const Interruption interruption;
    if (done > 0 || place_.first > 0) optimizer.load_state_dict(optimizer_state_);
    progress.start(stage.name, stage.epochs * loader_.examples(), "examples", done * loader_.examples());
    for (Index epoch = done; epoch < stage.epochs; ++epoch) {
      const double loss =
          run_epoch(stage, epoch, Rng(options_.seed).fork(before + epoch), optimizer, progress);
      if (stopping_)
        save(checkpoint, optimizer.state_dict()), throw Interrupted(Interruption::received.exchange(0));
      place_ = {};
      Json record{{"stage", stage.name}, {"epoch", epoch + 1}, {"loss", rounded(loss, 4)}};
      std::string line = text(stage.name, ' ', epoch + 1, '/', stage.epochs, ": loss ", decimals(loss, 3));
      const Json scores = stage.validate();
      for (auto score = scores.begin(); score != scores.end(); ++score)
        line += text(", ", score.key(), ' ', *score);
      record.update(scores);
      history_.push_back(record);

      save(checkpoint, optimizer.state_dict());
      progress.line(line + ", " + progress.pace());
    }
    std::array asked{static_cast<float>(Interruption::received)};
    Team::current().add_up(asked);
    if (asked[0] > 0) throw Interrupted(Interruption::received.exchange(0));
  }

  double run_epoch(const Stage& stage, Index epoch, const Rng& rng, AdamW& optimizer, Progress& progress) {
    const std::vector<Item> items = loader_.shuffled(rng, options_.jitter);
    const auto batches = batches_of(items, options_.batch);
    const Index steps = std::ssize(batches), all_steps = steps * stage.epochs;
    default_rng() = rng;
    stage.prepare();
    auto& [i, total] = place_;
    for (; i < steps && !stopping_; ++i) {
      default_rng() = rng.fork(i);
      const Index at = epoch * steps + i;
      const double pace = schedule::warmup(at, all_steps / 20) * schedule::cosine(at, all_steps, 0.01);
      total += step(stage, epoch, batches[i], optimizer, pace, Team::current());
      if (!is_finite(total)) {
        fail_in(text(stage.name, ", epoch ", epoch + 1, ", step ", i + 1),
                "the loss is not finite, or its gradient. Lower the rate and train again; what the run "
                "folder held is unchanged");
      }
      progress.advance(std::ssize(batches[i]),
                       text("loss ", decimals(total / static_cast<double>(i + 1), 3)));
    }
    return total / static_cast<double>(steps);
  }

  /// One update, at `pace` times the stage's rate. Returns the loss. If that or the gradient is not
  /// finite, then nor is the result, and the weights stay as they were.
  double step(const Stage& stage, Index epoch, std::span<const Item> items, AdamW& optimizer, double pace,
              const Team& team) {
    const Stopwatch clock;
    const double features_before = feature_seconds();
    const auto terms = static_cast<float>(std::max<Index>(loader_.terms(items), 1));
    const auto pieces =
        pieces_of(items, options_.micro_batch, std::min<Index>(options_.least_micro_batch, 2), team.size());
    const bool whole = pieces.size() == 1 && team.size() == 1;
    std::vector<float> shared =
        whole ? std::vector<float>() : buffers_.start();  // and then the loss and a wish to stop
    const Rng rng = default_rng();
    double loading = 0;
    float loss = 0;
    for (auto [i, end] = team.share(std::ssize(pieces)); i < end; ++i) {
      default_rng() = i == 0 ? rng : rng.fork(i);
      const Stopwatch wait;
      Batch batch = loader_(pieces[i]);
      loading += wait.seconds();
      const Tensor<float> part =
          stage.loss(batch, epoch) * (static_cast<float>(loader_.terms(pieces[i])) / terms);
      if (part.requires_grad()) part.backward();
      loss += part.item();
      if (!whole)
        buffers_.take(shared, static_cast<float>(pieces[i].size()) / static_cast<float>(items.size()));
    }
    shared.insert(shared.end(), {loss, static_cast<float>(Interruption::received)});
    team.add_up(shared);
    team.add_up_gradients(stage.parameters);
    if (!whole) buffers_.apply(shared);
    loss = shared.end()[-2], stopping_ = shared.back() > 0;
    const double norm = clip_grad_norm(stage.parameters, options_.clip);
    if (is_finite(loss) && is_finite(norm)) optimizer.step(pace);
    optimizer.zero_grad();
    const double features = feature_seconds() - features_before;
    seconds_ = {seconds_.loading + loading, seconds_.features + features,
                seconds_.model + clock.seconds() - loading - features};
    return is_finite(norm) ? loss : norm;
  }

  const nn::Module& state_;
  const Examples& loader_;
  LoopOptions options_;
  Json config_, history_ = Json::array();
  TensorMap optimizer_state_;
  BufferChanges buffers_;
  std::pair<Index, double> place_;  // in the epoch: the steps that are done, and the sum of their losses
  bool stopping_ = false;
  Seconds seconds_;
};

}  // namespace ego
