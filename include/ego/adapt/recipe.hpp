#pragma once

#include <array>
#include <string>
#include <vector>

#include "ego/adapt/energy.hpp"
#include "ego/adapt/task.hpp"
#include "ego/train/loop.hpp"

namespace ego::adapt {

/// How a task is trained. docs/egoadapt.md gives the equations that these numbers enter.
struct Recipe {
  double budget = 0.5;
  Index epochs = 40, teacher_epochs = 20;
  double rate = 3e-3, teacher_rate = 3e-3, joint_rate = 2e-3;
  LoopOptions loop{};
  std::string teacher{};  // an outside one
  double teacher_keep = 0.8, student_keep = 0.5;
  double alpha = 0.9, beta = 0.85, kd_temperature = 2;
  bool late_fusion = false;
  std::string policy = "gates", inputs = "all", always_on{};
  Index policy_hidden = 48;
  bool policy_video = true;
  double gumbel_start = 5, gumbel_decay = 0.965, gumbel_floor = 0.5;
  bool fixed_lambda = false, soft_gamma = true, linear_penalty = false;
  std::array<double, 3> lambda = {1, 0.05, 0.03};  // by SensorKind
  double lambda_step = 0.1, gamma = 10, eta1 = 0.95, eta2 = 1.2;
  bool joint = true;
  EnergyModel energy{};

  /// The task's defaults and then, if it is another, one of its presets. The task takes on its own share.
  static Recipe preset(Task& task, const std::string& name = "small") {
    Json presets = task.presets();
    if (!presets.contains("device"))
      presets["device"] = {
          {"policy.kind", "gates"}, {"policy.always_on", "audio,series"}, {"energy.wake_delay", "video=0.1"}};
    if (!presets.contains(name)) fail_in("--preset", "the task ", task.name(), " has no preset '", name, "'");
    Recipe recipe;
    for (const std::string& own : {std::string("small"), name})
      recipe.settings(task).read(presets.value(own, Json::object()), own);
    return recipe;
  }

  /// Without the settings that cannot change the teacher (0), or the weights after stage 1 or 2.
  static Json up_to_stage(std::size_t stage, const Json& settings) {
    static const std::array<std::vector<std::string>, 3> kLater{
        {{"epochs", "rate", "student.", "distil.", "late_fusion"},
         {"budget", "policy.", "gumbel.", "penalty."},
         {"joint", "energy."}}};
    Json kept = settings;
    for (const auto& entry : settings.items()) {
      for (std::size_t i = stage; i < kLater.size(); ++i) {
        for (const std::string& prefix : kLater[i]) {
          if (entry.key().starts_with(prefix)) kept.erase(entry.key());
        }
      }
    }
    return kept;
  }

  /// Binds these options, then the task's.
  Settings settings(Task& task) {
    Settings s;
    declare(s);
    task.declare(s);
    return s;
  }

  void declare(Settings& s) {
    s.add("budget", budget, 0, 1, "share of the time that the costliest sensors may be on");
    s.add("epochs", epochs, 3, 100000, "of the three stages together, split 40/20/40%");
    s.add("rate", rate, 0, 1e38, "peak learning rate of stages 1 and 2");
    s.add("joint_rate", joint_rate, 0, 1e38, "the same for stage 3");
    loop.declare(s);
    s.add("teacher.name", teacher, "an outside teacher that the set holds, instead of the built-in one");
    s.add("teacher.epochs", teacher_epochs, 1, 100000, "before the three stages");
    s.add("teacher.rate", teacher_rate, 0, 1e38, "the teacher's peak learning rate");
    s.add("teacher.keep", teacher_keep, 0, 1, "chance that a sensor is on while the teacher trains");
    s.add("distil.alpha", alpha, 0, 1, "weight of the teacher's logits; the labels get the rest");
    s.add("distil.beta", beta, 0, 1000, "weight of the teacher's features");
    s.add("distil.temperature", kd_temperature, 1e-3, 1000, "softens both sets of logits");
    s.add("distil.keep", student_keep, 0, 1, "chance that a gate is open in stage 1");
    s.add("late_fusion", late_fusion, "give each sensor a head of its own, and add up their logits");
    s.add("policy.kind", policy, "gates, vs_vio, heuristic, fixed, random, or one of the task's own");
    s.add("policy.inputs", inputs, "the sensors or gates that a fixed policy opens, with commas between");
    s.add("policy.video", policy_video,
          "let the policy read a video thumbnail, so that the camera never sleeps");
    s.add("policy.always_on", always_on,
          "if it names sensors or kinds, the policy reads only those, ahead of time");
    s.add("policy.hidden", policy_hidden, 1, 2048, "width of the policy's LSTM");
    s.add("gumbel.start", gumbel_start, 1e-3, 1000, "temperature of the gates' samples when stage 2 starts");
    s.add("gumbel.decay", gumbel_decay, 0, 1, "its factor for each epoch");
    s.add("gumbel.floor", gumbel_floor, 1e-3, 1000, "its lowest value");
    s.add("penalty.fixed", fixed_lambda, "keep lambda fixed, as the paper does, and ignore the budget");
    for (std::size_t i = 0; i < lambda.size(); ++i)
      s.add(text("penalty.lambda.", kSensorKinds[i]), lambda[i], 0, 1e6, "price of this kind of sensor");
    s.add("penalty.step", lambda_step, 0, 1000, "how fast lambda follows the budget");
    s.add("penalty.gamma", gamma, 0, 1e6, "price of a wrong prediction");
    s.add("penalty.soft", soft_gamma, "charge gamma by the chance of being wrong, which has a gradient");
    s.add("penalty.linear", linear_penalty, "charge lambda times usage, right or wrong, and no gamma");
    s.add("joint.train", joint, "run stage 3");
    s.add("joint.eta1", eta1, 0, 1000, "weight of the penalty in stage 3");
    s.add("joint.eta2", eta2, 0, 1000, "weight of distillation in stage 3");
    energy.declare(s);
  }

  bool distils() const { return alpha > 0 || beta > 0; }

  /// A sensor that sleeps cannot make up for it afterwards. So with sensors that are always on, the policy
  /// reads a window of them that ends before the example's starts, by as long as the others take to wake.
  Schema with_leads(Schema schema) const {
    energy.check(schema.sensors);
    if (always_on.empty() || (policy != "gates" && policy != "vs_vio")) return schema;
    const std::vector<std::string> words = list_items(always_on);
    for (const std::string& word : words) check_sensor_word("policy.always_on", word, schema.sensors);
    const auto stays_on = [&](const Sensor& s) {
      return std::ranges::any_of(words, [&](const std::string& word) { return s.is(word); });
    };
    if (std::ranges::none_of(schema.sensors, stays_on))
      fail_in("policy.always_on", "the set has no sensor among ", always_on);
    double longest = 0, delay = 0;
    for (const Sensor& s : schema.sensors)
      longest = std::max(longest, s.seconds()), delay = std::max(delay, stays_on(s) ? 0 : energy.delay(s));
    for (Sensor& s : schema.sensors) s.lead = stays_on(s) ? (s.earlier().seconds() + longest) / 2 + delay : 0;
    return schema;
  }

  /// [sensors].
  Tensor<float> prices(const std::vector<Sensor>& sensors) const {
    return generate({std::ssize(sensors)},
                    [&](Index i) { return lambda[static_cast<std::size_t>(sensors[i].kind)]; });
  }

  /// [sensors]: 1 for those of the highest price, whose usage the budget limits.
  Tensor<float> budgeted(const std::vector<Sensor>& sensors) const {
    return cast<float>(prices(sensors) == max(prices(sensors)));
  }
};

}  // namespace ego::adapt
