#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "ego/data/loader.hpp"
#include "ego/ttm/inputs.hpp"
#include "ego/ttm/states.hpp"

namespace ego::ttm {

/// Throws an Error in the set's place unless it can train or score a model.
inline void check_labelled(const Set& set) {
  if (!set.schema().labelled()) fail_in(set.place(), "has no target 'label', which the task ttm needs");
}

/// One split of a set as runs of frames. The set's examples are its labelled frames, and those of training
/// are clips, whose Item::example is the first frame.
class Clips : public Examples {
 public:
  /// With `binary`, every state but TTM reads as BG.
  Clips(const Set& set, const std::string& split, const Inputs& inputs, Index length, bool binary = false)
      : place_(set.place()), inputs_(inputs), length_(length) {
    const Set seen = set.seen_by({.sensors = inputs.sensors(), .classes = state_names()});
    if (std::ssize(seen.schema().classes) > kStates)
      fail_in(place_, "its class '", seen.schema().classes[kStates], "' is not one of ", join(state_names()));
    recordings_ = seen.recordings(split);
    for (const Recording& recording : recordings_) {
      std::vector<Index>& own = labels_.emplace_back(labels_of(recording));
      for (Index& label : own) label = binary && label > kBackground && label < kToMe ? kBackground : label;
      for (Index first = 0; first < std::ssize(own); first += length) {
        const Item clip{std::ssize(labels_) - 1, first};
        if (Clips::terms({&clip, 1}) > 0) clips_.push_back(clip);
      }
    }
  }

  const std::vector<Recording>& recordings() const { return recordings_; }
  double rate() const { return inputs_.rate(); }
  /// For each of a recording's frames.
  const std::vector<Index>& labels(Index recording) const { return labels_[recording]; }

  /// Each input of some frames, as [1, frames, ...].
  Batch frames(Index recording, Range range) const {
    const Item item{recording, range.begin};
    return cut({&item, 1}, range.size());
  }

  Index examples() const override { return std::ssize(clips_); }

  std::vector<Item> shuffled(Rng rng, double jitter) const override {
    std::vector<Item> items = clips_;
    rng.shuffle(items);
    for (Item& item : items) {
      const Index moved =
          item.example + std::llround(rng.uniform(-jitter, jitter) * static_cast<double>(length_));
      item.example = std::max<Index>(std::min(moved, std::ssize(labels_[item.recording]) - length_), 0);
    }
    return items;
  }

  /// The inputs, and "label" [clips, frames].
  Batch operator()(std::span<const Item> items) const override {
    Batch batch = cut(items, length_);
    batch["label"] = generate<Index>({std::ssize(items), length_},
                                     [&](Index i) { return label(items[i / length_], i % length_); });
    return batch;
  }

  Index terms(std::span<const Item> items) const override {
    Index count = 0;
    for (Index i = 0; i < std::ssize(items) * length_; ++i)
      count += label(items[i / length_], i % length_) != kUnlabelled ? 1 : 0;
    return count;
  }

 private:
  Index label(const Item& clip, Index frame) const {
    const std::vector<Index>& own = labels_[clip.recording];
    return clip.example + frame < std::ssize(own) ? own[clip.example + frame] : kUnlabelled;
  }

  std::string within(const Recording& recording) const {
    return text(place_, ": recording '", recording.name, "'");
  }

  std::vector<Index> labels_of(const Recording& recording) const {
    Index frames = -1;
    for (const Sensor& sensor : inputs_.sensors()) {
      const Index own = recording.tensors.at(sensor.name).dim(0);
      if (sensor.kind == SensorKind::audio) continue;
      if (frames >= 0 && own != frames)
        fail_in(within(recording), "'", sensor.name, "' has ", own, " frames, but the inputs before it ",
                frames);
      frames = own;
    }
    const std::vector<double> times = to_vector(recording.tensors.at("time").as<double>());
    const auto frame_at = [&](double time) { return static_cast<Index>(time * rate() + 1e-3); };
    if (frames < 0) {  // sound alone, which is silent past its end
      const double seconds =
          static_cast<double>(recording.tensors.at("audio").dim(0)) / inputs_.find("audio")->rate;
      frames = std::max(frame_at(seconds), times.empty() ? 1 : frame_at(std::ranges::max(times)) + 1);
    }
    std::vector<Index> labels(frames, kUnlabelled);
    const auto given = recording.tensors.find("label");
    for (std::size_t i = 0; i < times.size(); ++i) {
      if (i > 0 && frame_at(times[i]) <= frame_at(times[i - 1])) {
        fail_in(within(recording), "times must rise by a frame or more, but example ", i, " at ", times[i],
                " s follows one at ", times[i - 1], " s");
      }
      if (frame_at(times[i]) >= frames)
        fail_in(within(recording), "example ", i, " at ", times[i], " s lies past its ", frames, " frames");
      if (given != recording.tensors.end() && given->second.as<Index>().data()[i] != kNoLabel)
        labels[frame_at(times[i])] = given->second.as<Index>().data()[i];
    }
    return labels;
  }

  Batch cut(std::span<const Item> items, Index length) const {
    Batch batch;
    for (const Sensor& sensor : inputs_.sensors()) {
      const AnyTensor all = AnyTensor::allocate(
          batch_type(sensor), Dims{std::ssize(items), length} + Inputs::frame_shape(sensor));
      const Index size = all.bytes() / (std::ssize(items) * length);
      parallel_for(std::ssize(items) * length, size / 4, [&, out = all.mutable_raw()](Range some) {
        for (Index i = some.begin; i < some.end; ++i)
          read({out + i * size, out + (i + 1) * size}, sensor, recordings_[items[i / length].recording],
               items[i / length].example + i % length);
      });
      batch.emplace(sensor.name, all);
    }
    return batch;
  }

  /// Outside a recording, all is zero.
  void read(std::span<std::byte> out, const Sensor& sensor, const Recording& recording, Index frame) const {
    const AnyTensor& stored = recording.tensors.at(sensor.name);
    const std::span values(reinterpret_cast<float*>(out.data()), out.size() / sizeof(float));
    std::ranges::fill(out, std::byte{});
    if (sensor.kind == SensorKind::audio) {
      const Index first = (inputs_.samples_through(frame, sensor) - sensor.window) * sensor.shape[0];
      const Index end = std::min(std::ssize(values), stored.numel() - first);
      const auto* samples = reinterpret_cast<const std::int16_t*>(stored.raw());
      for (Index i = std::max<Index>(-first, 0); i < end; ++i)
        values[i] = static_cast<float>(samples[first + i]) / 32768;
    } else if (frame < stored.dim(0)) {
      read_sample(recording.tensors, sensor, frame, out.data(), place_);
      if (sensor.kind == SensorKind::series && !std::ranges::all_of(values, is_finite))
        fail_in(within(recording), "frame ", frame, " of '", sensor.name, "' holds NaN or infinity");
    }
  }

  std::string place_;
  Inputs inputs_;
  Index length_;
  std::vector<Recording> recordings_;
  std::vector<std::vector<Index>> labels_;
  std::vector<Item> clips_;
};

}  // namespace ego::ttm
