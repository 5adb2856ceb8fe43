#pragma once

#include <algorithm>
#include <cstring>
#include <optional>
#include <string_view>
#include <vector>

#include "ego/adapt/model.hpp"

namespace ego::adapt {

/// A sensor's latest window, as a batch of one.
class SensorWindow {
 public:
  explicit SensorWindow(const Sensor& sensor) : sensor_(sensor), values_(blank(sensor)) {}

  const Sensor& sensor() const { return sensor_; }
  const AnyTensor& values() const { return values_; }
  bool fed() const { return fed_; }

  /// If it throws, the window is unchanged.
  void feed(AnyTensor x) {
    const bool sound = sensor_.kind == SensorKind::audio;
    if (x.rank() == 0 || x.shape().without(0) != sensor_.shape ||
        (x.dtype() != values_.dtype() && x.dtype() != sensor_.stored_type())) {
      fail<ShapeError>("Stream", "sensor '", sensor_.name, "' got ", name(x.dtype()), " ", x.shape(),
                       ", but takes ", sound ? "I16 or " : "", name(values_.dtype()), " [samples, ",
                       join(sensor_.shape), "]");
    }
    if (x.dtype() == DType::f32 && !all(isfinite(x.as<float>())))
      fail("Stream", "sensor '", sensor_.name, "' holds NaN or infinity");
    const Index count = std::min(x.dim(0), sensor_.window), kept = sensor_.window - count,
                size = values_.bytes() / sensor_.window;
    if (count == 0) return;
    x = x.view(x.shape().with(0, count), x.strides(), (x.dim(0) - count) * x.stride(0));
    std::byte* window = values_.mutable_raw();
    std::memmove(window, window + count * size, kept * size);
    const AnyTensor end = values_.view(x.shape(), values_.strides().without(0), kept * sensor_.shape.numel());
    if (x.dtype() == DType::i16) {
      for_each_value(
          "sound", [](std::int16_t level) { return static_cast<float>(level) / 32768; }, end.as<float>(),
          x.as<std::int16_t>());
    } else {
      raw::copy(end, x);
    }
    // As at the start of a recording: sound was silent, and other sensors held their first sample.
    for (Index i = 0; i < kept && asleep_ && !sound; ++i)
      std::memcpy(window + i * size, window + kept * size, size);
    fed_ = true, asleep_ = false;
  }

  /// Before a step. A sensor that was not fed since the last one forgets what it held.
  void settle() {
    if (!fed_ && !std::exchange(asleep_, true)) std::memset(values_.mutable_raw(), 0, values_.bytes());
  }
  void end_step() { fed_ = false; }

 private:
  Sensor sensor_;
  AnyTensor values_;
  bool fed_ = false, asleep_ = true;
};

/// Runs any task's model on live sensors: feed those that it needs, then step. Each stream belongs to one
/// thread. Any number may share a model, which must outlive them.
class Stream {
 public:
  /// With `threads`, a step uses all cores, which then spin between steps.
  explicit Stream(const Model& model, bool threads = false) : model_(model), threads_(threads) {
    for (const Sensor& sensor : model.schema().sensors) {
      batch_[sensor.name] = windows_.emplace_back(sensor).values();
      if (sensor.lead > 0) batch_[sensor.earlier().name] = heard_.emplace_back(sensor.earlier()).values();
    }
    plans_.reserve(kMostPlans);
    reset();
  }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  /// Whether the sensor should be on now. Only a run of the device preset lets any sleep.
  bool needs(std::string_view sensor) const {
    const Index index = index_of(sensor);
    const Range own = model_.layout().of(index);
    return !ahead() || windows_[index].sensor().lead > 0 ||
           std::ranges::any_of(plans_, [&](const Tensor<float>& gates) {
             return any(slice(gates, 2, own.begin, own.end) != 0);
           });
  }

  /// New samples, any number of them, with any strides: U8 [frames, channels, height, width] for video, and
  /// [samples, channels] for the others, in float or, for sound, 16 bits. They are copied.
  void feed(std::string_view sensor, const AnyTensor& samples) {
    const OneThread alone(!threads_);
    windows_[index_of(sensor)].feed(samples);
    for (SensorWindow& longer : heard_) {
      if (std::string_view(longer.sensor().name).substr(0, longer.sensor().name.rfind('.')) == sensor)
        longer.feed(samples);
    }
  }

  /// Predicts from each sensor's latest window, as a batch of one. A sensor that was not fed since the last
  /// step is absent: its gates stay closed.
  Prediction step() {
    if (std::ranges::none_of(windows_, &SensorWindow::fed))
      fail("Stream", "no sensor was fed since the last step");
    const OneThread alone(!threads_);
    const NoGrad no_grad;
    each_window(&SensorWindow::settle);
    const Tensor<float> present =
        model_.layout().by_gate(generate({std::ssize(windows_)}, [&](Index i) { return windows_[i].fed(); }));
    Tensor<float> gates = (ahead() ? plans_.front() : decide()) * present;
    gates = gates + present * (1 - max(gates, 2, true));  // the student always gets an input
    Prediction prediction{model_.student(batch_, gates).logits, gates};
    each_window(&SensorWindow::end_step);
    if (ahead()) plans_.erase(plans_.begin());
    if (plans_.empty()) plan_ahead();
    if (!all(isfinite(prediction.logits)))
      fail("Stream", "the output is not finite: an input is far too large");
    return prediction;
  }

  /// A step ends by planning the next. If a sensor takes time to wake, call this that long before the step
  /// instead; needs() then also covers the step after it.
  void plan_ahead() {
    if (plans_.size() == kMostPlans) fail("Stream", "it plans at most ", kMostPlans, " steps ahead");
    const OneThread alone(!threads_);
    const NoGrad no_grad;
    if (ahead()) plans_.push_back(decide());
  }

  /// For every decision from now on. It is met on average, on data like the run's validation split.
  void set_budget(double budget) {
    model_.policy->check_budget(budget);
    budget_ = budget;
  }

  /// Forgets what was fed and planned. The first step needs every sensor.
  void reset() {
    each_window(&SensorWindow::end_step), each_window(&SensorWindow::settle);
    plans_.clear();
    if (ahead()) plans_.push_back(ones(model_.layout().shape(batch_)));
  }

  /// Runs every branch once, and then resets. Steps on this thread allocate nothing after that.
  void warm_up() {
    const OneThread alone(!threads_);
    const NoGrad no_grad;
    const Shape shape = model_.layout().shape(batch_);
    decide();
    for (Index open = 0; open <= shape.numel(); ++open)  // sizes depend on how many are open
      model_.student(batch_,
                     generate(shape, [&](Index i) { return i % shape[2] * shape[1] + i / shape[2] < open; }));
    pool::add_headroom();
    reset();
  }

 private:
  static constexpr std::size_t kMostPlans = 16;

  /// Whether the policy decides before a window begins.
  bool ahead() const { return !heard_.empty(); }
  void each_window(void (SensorWindow::*change)()) {
    for (std::vector<SensorWindow>* some : {&windows_, &heard_}) std::ranges::for_each(*some, change);
  }

  Index index_of(std::string_view sensor) const {
    const std::vector<Sensor>& sensors = model_.schema().sensors;
    const auto found = std::ranges::find(sensors, sensor, &Sensor::name);
    if (found == sensors.end())
      fail("Stream", "the run has no sensor '", sensor, "'; it has ",
           join(std::views::transform(sensors, &Sensor::name)));
    return found - sensors.begin();
  }

  Tensor<float> decide() const {
    const Tensor<float> margins = model_.policy->margins(batch_);
    return budget_ ? model_.policy->choose_at(*budget_, margins) : model_.policy->choose(margins);
  }

  const Model& model_;
  bool threads_;
  std::vector<SensorWindow> windows_, heard_;  // for the student; for a policy that decides ahead
  Batch batch_;
  std::vector<Tensor<float>> plans_;  // the gates of the coming steps
  std::optional<double> budget_;
};

}  // namespace ego::adapt
