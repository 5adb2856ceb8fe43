#pragma once

#include <charconv>

#include "ego/adapt/encoders.hpp"
#include "ego/models/fasternet.hpp"

namespace ego::adapt {

/// FasterNet on single frames, with a gate for each.
class FrameEncoder : public Encoder {
 public:
  /// `depths`: blocks in each stage, such as "1,2,8,2". With a `side`, frames are first resized to that
  /// square.
  FrameEncoder(const Sensor& sensor, const NetworkSize& size, const std::string& depths, Index side)
      : side_(side),
        width_(size.width),
        network_(config(sensor, size, depths, side)),
        embed_(size.features, size.width) {}

  /// A token for each frame.
  Tensor<float> operator()(const AnyTensor& windows) const override {
    return reshape(encode(flatten(windows.as<std::uint8_t>(), 0, 1)), {windows.dim(0), -1, width_});
  }

  /// One token: the mean over the open frames.
  Tensor<float> partly(const AnyTensor& windows, const Tensor<float>& gates) const override {
    const AnyTensor frames = flatten(windows.as<std::uint8_t>(), 0, 1);
    const Tensor<float> each =
        where_open(flatten(gates), {width_}, *this, [&](const Rows& rows) { return encode(rows(frames)); });
    return unsqueeze(
        sum(reshape(each, gates.shape() + Dims{width_}), 1) / clamp(sum(gates.detach(), 1, true), 1), 1);
  }

  void visit(nn::Visitor& v) override {
    v("", network_);
    v("embed", embed_);
  }

 private:
  static models::FasterNetConfig config(const Sensor& sensor, const NetworkSize& size,
                                        const std::string& depths, Index side) {
    models::FasterNetConfig config{size.channels, {}, Activation::relu, 0, sensor.shape[0], size.features};
    for (const std::string& item : list_items(depths)) {
      Index& depth = config.depths.emplace_back(-1);
      if (std::from_chars(item.data(), item.data() + item.size(), depth).ptr != item.data() + item.size() ||
          depth < 0 || depth > 64)
        fail_in("depths", "'", depths, "' must be numbers from 0 to 64, such as 1,2,8,2");
    }
    // Small frames have room for fewer stages: the first divides each side by 4, and the others by 2.
    const Index shorter = side > 0 ? side : std::min(sensor.shape[1], sensor.shape[2]);
    while (config.depths.size() > 1 && shorter >> std::min<std::size_t>(config.depths.size() + 1, 32) < 1)
      config.depths.pop_back();
    return config;
  }

  /// [n, channels, height, width] -> [n, width].
  Tensor<float> encode(const AnyTensor& frames) const {
    return embed_(network_(as_features([&] {
      const Tensor<float> x = empty(frames.shape());
      for_each_value(
          "frames", [](std::uint8_t level) { return static_cast<float>(level - 128) / 64; }, x,
          frames.as<std::uint8_t>());
      return side_ > 0 ? resize(x, {side_, side_}) : x;
    })));
  }

  Index side_, width_;
  models::FasterNet network_;
  nn::Linear embed_;
};

}  // namespace ego::adapt
