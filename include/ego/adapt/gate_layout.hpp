#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "ego/adapt/gates.hpp"
#include "ego/data/loader.hpp"
#include "ego/ops/linear.hpp"
#include "ego/train/settings.hpp"

namespace ego::adapt {

/// How a sensor is switched: as a whole, or each channel or each frame by itself.
enum class Gating { whole, channels, frames };

/// Which gates belong to which sensor. Those of one sensor lie side by side, named SENSOR_1, SENSOR_2, ...
class GateLayout {
 public:
  GateLayout(std::vector<Sensor> sensors, std::vector<Gating> gatings, Index segments)
      : sensors_(std::move(sensors)), gatings_(std::move(gatings)), segments_(segments) {
    for (Index i = 0; i < std::ssize(sensors_); ++i) {
      const Sensor& sensor = sensors_[i];
      if (segments < 1 || sensor.window % segments != 0)
        fail("gates", "the window of ", sensor.window, " of sensor '", sensor.name, "' must divide into ",
             segments, " segments");
      const Index own = gating(i) == Gating::whole      ? 1
                        : gating(i) == Gating::channels ? sensor.shape[0]
                                                        : sensor.window / segments;
      ranges_.push_back({count(), count() + own});
      for (Index k = 1; k <= own; ++k) names_.push_back(own == 1 ? sensor.name : text(sensor.name, '_', k));
    }
    membership_ = zeros({std::ssize(sensors_), count()});
    for (Index i = 0; i < std::ssize(sensors_); ++i)
      assign(slice(select(membership_, 0, i), 0, of(i).begin, of(i).end), 1);
  }

  const std::vector<Sensor>& sensors() const { return sensors_; }
  const std::vector<std::string>& names() const { return names_; }
  Index count() const { return std::ssize(names_); }
  Index segments() const { return segments_; }
  Range of(Index sensor) const { return ranges_[sensor]; }
  Gating gating(Index sensor) const { return gatings_[sensor]; }
  /// The first sensor that is switched this way, or -1.
  Index first(Gating wanted) const {
    const auto found = std::ranges::find(gatings_, wanted);
    return found == gatings_.end() ? -1 : found - gatings_.begin();
  }

  /// That of the batch's gates.
  Shape shape(const Batch& batch) const { return {windows(batch, 0).dim(0), segments_, count()}; }

  /// A sensor's windows in the batch, checked.
  const AnyTensor& windows(const Batch& batch, Index index) const {
    const Sensor& sensor = sensors_[index];
    const auto entry = batch.find(sensor.name);
    if (entry == batch.end()) fail("Model", "the batch has no sensor '", sensor.name, "'");
    const AnyTensor& x = entry->second;
    const Shape example = Dims{sensor.window} + sensor.shape;
    if (x.rank() == 0 || x.shape().without(0) != example || x.dim(0) == 0 ||
        x.dtype() != batch_type(sensor)) {
      fail<ShapeError>("Model", "sensor '", sensor.name, "' is ", name(x.dtype()), " ", x.shape(),
                       ", but must be ", name(batch_type(sensor)), " [batch, ", join(example), "]");
    }
    return x;
  }

  /// [..., gates] -> [..., sensors]: the share of each sensor's gates that is open.
  Tensor<float> by_sensor(const Tensor<float>& gates) const {
    return count() == std::ssize(sensors_) ? gates : linear(gates, membership_) / sum(membership_, 1);
  }
  /// [sensors] -> [gates].
  Tensor<float> by_gate(const Tensor<float>& values) const {
    return sum(unsqueeze(values, 1) * membership_, 0);
  }

  /// [gates]: 1 for the sensors and gates in a list such as "pose, audio_1", or for "all".
  Tensor<float> named(const std::string& list) const {
    Tensor<float> open = zeros({count()});
    for (const std::string& item : list_items(list)) {
      const Tensor<float> own =
          generate({count()}, [&](Index gate) { return item == "all" || item == names_[gate]; }) +
          by_gate(generate({std::ssize(sensors_)}, [&](Index i) { return item == sensors_[i].name; }));
      if (!any(own != 0))
        fail_in("policy.inputs", "there is no sensor or gate '", item, "'; the gates are ", join(names_));
      open = cast<float>(open + own > 0);
    }
    if (!any(open != 0)) fail_in("policy.inputs", "names no sensor");
    return open;
  }

  /// Each gate is open with probability `chance`, before one is kept open. Of frames, exactly one is.
  Tensor<float> random(const Batch& batch, double chance) const {
    const Tensor<float> margins = static_cast<float>(chance) - rand(shape(batch));
    for (Index i = 0; i < std::ssize(sensors_); ++i) {
      const Tensor<float> own = slice(margins, 2, of(i).begin, of(i).end);
      if (gating(i) == Gating::frames && chance < 1) assign(own, 2 * one_hot(argmax(own), of(i).size()) - 1);
    }
    return decide(margins);
  }

 private:
  std::vector<Sensor> sensors_;
  std::vector<Gating> gatings_;
  Index segments_;
  std::vector<Range> ranges_;
  std::vector<std::string> names_;
  Tensor<float> membership_;  // [sensors, gates]
};

}  // namespace ego::adapt
