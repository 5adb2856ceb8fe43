#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ego/data/loader.hpp"
#include "ego/train/optimizer.hpp"
#include "ego/train/settings.hpp"

// What the training loop is given.
namespace ego {

struct LoopOptions {
  Index seed = 0, batch = 32, micro_batch = 256;
  double weight_decay = 0.05, clip = 5, jitter = 0.08;
  Index least_micro_batch = 3;  // no piece of a batch is then a single example, which batch norm refuses

  void declare(Settings& s) {
    s.add("seed", seed, 0, 4294967295, "of weights, order, noise and gates");
    s.add("batch", batch, 2, 65536, "examples in a step");
    s.add("micro_batch", micro_batch, least_micro_batch, 65536,
          "most examples in memory at once; their gradients add up");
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
  /// A mean over the batch. Random choices come from default_rng(), which the loop seeds for each step.
  std::function<Tensor<float>(Batch& batch, Index epoch)> loss;
  /// Numbers by name, after each epoch.
  std::function<Json()> validate;
  /// Runs that would train this stage alike may name one file. The first leaves its result there, which is
  /// the state's tensors that start with one of `changes`, and the others load it.
  Path shared{};
  std::vector<std::string> changes{};
};

inline double& feature_seconds() {
  thread_local double seconds = 0;
  return seconds;
}

/// Runs `extract` and books its time to this thread's feature_seconds(), so that a run can say where its time
/// went.
template <class Extract>
auto as_features(const Extract& extract) {
  const Stopwatch clock;
  auto features = extract();
  feature_seconds() += clock.seconds();
  return features;
}

}  // namespace ego
