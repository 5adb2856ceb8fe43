#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "ego/data/babble.hpp"

namespace ego {

/// Each sensor's windows [batch, window, ...] and each target [batch, ...], by name. Video is U8; sound and
/// series are float.
using Batch = TensorMap;

/// The type of a sensor's windows in a batch.
inline DType batch_type(const Sensor& sensor) {
  return sensor.kind == SensorKind::video ? DType::u8 : DType::f32;
}

/// A batch of one window of zeros.
inline AnyTensor blank(const Sensor& sensor) {
  AnyTensor window = AnyTensor::allocate(batch_type(sensor), Dims{1, sensor.window} + sensor.shape);
  std::memset(window.mutable_raw(), 0, window.bytes());
  return window;
}

/// One example under one condition.
struct Item {
  Index recording = 0, example = 0, condition = 0;
  std::uint64_t seed = 0;  // picks the babble
  double time = 0;         // the window's centre, in seconds
};

/// What a training loop draws batches from. A list of items decides all that is random.
class Examples {
 public:
  virtual ~Examples() = default;

  virtual Index examples() const = 0;
  /// For an epoch: every example once, in random order, and moved by up to `jitter` of its length.
  virtual std::vector<Item> shuffled(Rng rng, double jitter) const = 0;
  virtual Batch operator()(std::span<const Item> items) const = 0;
  /// How many terms the items add to a mean loss.
  virtual Index terms(std::span<const Item> items) const { return std::ssize(items); }
};

/// Cuts batches from one split of a set.
class Loader : public Examples {
 public:
  Loader(const Set& set, const std::string& split)
      : place_(set.place()), schema_(set.schema()), recordings_(set.recordings(split)) {
    const auto& conditions = schema_.conditions;
    const bool noisy =
        std::ranges::any_of(conditions, [](const Condition& c) { return c.snr_db.has_value(); });
    for (const Sensor& sensor : schema_.sensors) {
      if (sensor.kind != SensorKind::audio) continue;
      if (noisy && recordings_.size() < 2)
        fail_in(place_, "babble is made of other recordings, but the split '", split, "' has only one");
      sounds_.try_emplace(sensor.name, recordings_, sensor, noisy);
    }
    for (Index r = 0; r < std::ssize(recordings_); ++r) {
      const Tensor<double> times = recordings_[r].tensors.at("time").as<double>();
      for (Index e = 0; e < times.numel(); ++e) examples_.push_back({r, e, 0, 0, times.data()[e]});
    }
  }

  const Schema& schema() const { return schema_; }
  const std::vector<Recording>& recordings() const { return recordings_; }
  Index examples() const override { return std::ssize(examples_); }

  /// How many to score at once: `most`, or fewer where windows are large.
  Index scoring_batch(Index most) const {
    Index values = 0;
    for (const Sensor& sensor : schema_.sensors) values += sensor.window * sensor.shape.numel();
    return std::clamp<Index>((Index{1} << 23) / values, 1, most);
  }

  /// For scoring: every example under every condition, with babble that is the same in every run.
  std::vector<Item> all() const {
    std::vector<Item> items;
    for (Index condition = 0; condition < std::ssize(schema_.conditions); ++condition) {
      for (const Item& item : examples_) {
        items.push_back(moment(item.recording, item.time, condition));
        items.back().example = item.example;
      }
    }
    return items;
  }

  /// At most `count` of all(), picked at random but the same in every run.
  std::vector<Item> sample(Index count) const {
    std::vector<Item> items = all();
    if (std::ssize(items) <= count) return items;
    Rng().shuffle(items);
    items.resize(count);
    return items;
  }

  /// Any moment of a recording, with the babble that all() gives it. It has no targets.
  static Item moment(Index recording, double time, Index condition = 0) {
    return {recording, -1, condition, Rng().fork(recording, condition).bits(), time};
  }

  /// Each also gets a random condition. Its length is the first sensor's window, and it moves by up to
  /// its target "reach" more, if the set has that.
  std::vector<Item> shuffled(Rng rng, double jitter = 0) const override {
    const double reach = jitter * schema_.sensors[0].seconds();
    const bool roams = schema_.has_target("reach") && recordings_[0].tensors.at("reach").rank() == 1;
    std::vector<Item> items = examples_;
    rng.shuffle(items);
    for (Item& item : items) {
      item.condition = rng.below(std::ssize(schema_.conditions));
      item.seed = rng.bits();
      const double own =
          roams ? cast<double>(recordings_[item.recording].tensors.at("reach").view({}, {}, item.example))
                      .item()
                : 0;
      item.time += rng.uniform(-reach - own, reach + own);
    }
    return items;
  }

  std::string id(const Item& item) const { return text(recordings_[item.recording].name, ':', item.example); }

  Batch targets(std::span<const Item> items) const {
    Batch batch;
    for (const std::string& key : schema_.targets) {
      const AnyTensor& like = recordings_[0].tensors.at(key);
      const AnyTensor rows = AnyTensor::allocate(like.dtype(), like.shape().with(0, std::ssize(items)));
      const Index size = like.shape().without(0).numel() * element_size(like.dtype());
      for (std::byte* to = rows.mutable_raw(); const Item& item : items) {
        to = std::copy_n(recordings_[item.recording].tensors.at(key).raw() + item.example * size, size, to);
      }
      batch.emplace(key, rows);
    }
    return batch;
  }

  /// One of the set's sensors, with a window of any length.
  AnyTensor windows(const Sensor& sensor, std::span<const Item> items) const {
    AnyTensor all =
        AnyTensor::allocate(batch_type(sensor), Dims{std::ssize(items), sensor.window} + sensor.shape);
    const Index size = sensor.window * sensor.shape.numel() * element_size(all.dtype());
    parallel_for(std::ssize(items), size / 4, [&, out = all.mutable_raw()](Range some) {
      for (Index i = some.begin; i < some.end; ++i) cut(out + i * size, sensor, items[i]);
    });
    return all;
  }

  Batch inputs(std::span<const Item> items) const {
    Batch batch;
    for (const Sensor& sensor : schema_.sensors) {
      batch.emplace(sensor.name, windows(sensor, items));
      if (sensor.lead == 0) continue;
      std::vector<Item> earlier(items.begin(), items.end());
      for (Item& item : earlier) item.time -= sensor.lead;
      Sensor longer = sensor;
      longer.window = sensor.earlier().window;
      batch.emplace(sensor.earlier().name, windows(longer, earlier));
    }
    return batch;
  }

  Batch operator()(std::span<const Item> items) const override {
    Batch batch = inputs(items);
    batch.merge(targets(items));
    return batch;
  }

 private:
  /// Past the ends of a recording, sound is silent and other sensors hold their nearest sample.
  void cut(std::byte* out, const Sensor& sensor, const Item& item) const {
    const Index first = sensor.first_sample(item.time);
    const std::span values(reinterpret_cast<float*>(out), sensor.window * sensor.shape.numel());
    if (sensor.kind == SensorKind::audio) {
      return sounds_.at(sensor.name)
          .mix(values, item.recording, first, schema_.conditions[item.condition], Rng(item.seed));
    }
    const TensorMap& tensors = recordings_[item.recording].tensors;
    const Index size = sensor.shape.numel() * element_size(sensor.stored_type()),
                last = tensors.at(sensor.name).dim(0) - 1;
    for (Index i = 0; i < sensor.window; ++i)
      read_sample(tensors, sensor, std::clamp<Index>(first + i, 0, last), out + i * size, place_);
    if (sensor.kind == SensorKind::series && !std::ranges::all_of(values, is_finite))
      fail_in(place_, "example '", id(item), "': sensor '", sensor.name, "' holds NaN or infinity");
  }

  std::string place_;
  Schema schema_;
  std::vector<Recording> recordings_;
  std::map<std::string, Babble> sounds_;
  std::vector<Item> examples_;
};

/// `items` in batches of at most `size`, as even as can be, so that none is a remnant of one.
inline std::vector<std::span<const Item>> batches_of(std::span<const Item> items, Index size) {
  std::vector<std::span<const Item>> batches;
  for (Index i = 0, count = ceil_div(std::ssize(items), size); i < count; ++i) {
    const Range own = share_of(std::ssize(items), i, count);
    batches.emplace_back(items.data() + own.begin, own.size());
  }
  return batches;
}

}  // namespace ego
