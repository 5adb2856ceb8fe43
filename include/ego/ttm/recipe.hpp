#pragma once

#include <string>

#include "ego/adapt/recipe.hpp"
#include "ego/nn/causal.hpp"

namespace ego::ttm {

/// The network's parts and sizes.
struct Design {
  std::string temporal = "transformer", branches = "all";
  Index face_side = 32, patch = 8, vit_width = 48, vit_layers = 2;
  Index head_width = 32, mouth_width = 32, geometry_width = 16, cue_width = 96, channels = 8;
  Index width = 64, layers = 2, heads = 4, window = 32;
  double dropout = 0.1;
  bool causal = true;

  static Design paper() { return {"transformer", "all", 224, 16, 192, 4, 128, 128, 32, 128, 32, 256, 3}; }

  nn::WindowOptions attention() const { return {width, heads, window, causal, dropout}; }

  void declare(Settings& s) {
    s.add("temporal", temporal, "transformer, or a baseline: ego4d, streaming_asd, cmert, loconet, protas");
    s.add("branches", branches, "all, or some of vit, mouth, head, geometry, audio, text and the set's cues");
    s.add("causal", causal, "if false, attention also looks ahead, and the model cannot stream");
    s.add("width", width, 8, 2048, "of the fused features; a multiple of the heads");
    s.add("layers", layers, 1, 16, "of the temporal Transformer");
    s.add("heads", heads, 1, 64, "of every attention");
    s.add("window", window, 1, 1024, "frames that each attention sees, the present one included");
    s.add("dropout", dropout, 0, 0.9, "on features and on each residual branch");
    s.add("channels", channels, 1, 512, "of the first convolution on the mouth, and on sound");
    s.add("face.side", face_side, 8, 1024, "crops are scaled to this many pixels");
    s.add("vit.patch", patch, 1, 64, "pixels along a patch");
    s.add("vit.width", vit_width, 8, 2048, "a multiple of the heads");
    s.add("vit.layers", vit_layers, 1, 24, "of the ViT");
    s.add("head.width", head_width, 1, 2048, "of the head features, after a layer twice as wide");
    s.add("mouth.width", mouth_width, 1, 2048, "of the mouth's features");
    s.add("geometry.width", geometry_width, 1, 2048, "of the box's features");
    s.add("cues.width", cue_width, 1, 2048, "of the other cues' features, after a layer twice as wide");
  }
};

/// How a talking-to-me model is built and trained.
struct Recipe {
  static constexpr const char* kTask = "ttm";

  Design design{};
  /// Without gates, only its epochs, rate and loop count. An example is a clip.
  adapt::Recipe stages{.budget = 1,
                       .epochs = 6,
                       .teacher_epochs = 6,
                       .rate = 2e-3,
                       .teacher_rate = 2e-3,
                       .joint_rate = 2e-3,
                       .loop = {.batch = 8, .micro_batch = 8, .jitter = 0.5, .least_micro_batch = 1},
                       .teacher_keep = 1,
                       .student_keep = 0.35,
                       .policy_hidden = 32,
                       .gumbel_start = 2,
                       .gumbel_decay = 0.8,
                       .linear_penalty = true,
                       .lambda = {0.1, 0, 0},
                       .lambda_step = 0.01};
  Index clip = 128;
  double smoothing = 0.1;
  bool binary = false, balance = true;

  static Recipe preset(const std::string& name) {
    Recipe recipe;
    if (name == "small") return recipe;
    if (name != "paper") fail_in("--preset", "the task ttm has no preset '", name, "'");
    adapt::Recipe& own = recipe.stages;
    own.epochs = own.teacher_epochs = 60;
    own.rate = own.teacher_rate = own.joint_rate = 3e-4;
    own.loop.batch = 512, own.loop.micro_batch = 1;
    recipe.design = Design::paper();
    recipe.balance = false;
    return recipe;
  }

  /// Whether a policy decides when to look at the face.
  bool gated() const { return stages.budget < 1 || stages.fixed_lambda; }

  Settings settings() {
    Settings s;
    s.add("budget", stages.budget, 0, 1, "share of frames on which the face encoders may run");
    s.add("epochs", stages.epochs, 1, 100000, "under a budget, of the three stages together");
    s.add("rate", stages.rate, 0, 1e38, "peak learning rate");
    s.add("clip_frames", clip, 2, 4096, "length of a training example");
    s.add("smoothing", smoothing, 0, 1, "share of each label that is spread over all states");
    s.add("binary", binary, "learn and score only TTM against the rest");
    s.add("balance", balance, "shift each state's logit for the best mean F1 on the validation split");
    design.declare(s);
    Settings shared;
    stages.declare(shared);
    s.adopt(shared, {"seed", "batch", "micro_batch", "weight_decay", "clip", "jitter", "joint",
                     "teacher.epochs", "teacher.rate", "distil.", "policy.hidden", "gumbel.", "penalty.fixed",
                     "penalty.lambda.video", "penalty.step"});
    return s;
  }
};

}  // namespace ego::ttm
