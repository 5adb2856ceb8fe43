#pragma once

#include <ego/ttm/network.hpp>

#include "networks.hpp"

namespace yardstick {

/// ttm_step.py: one frame through the paper preset, from full caches.
class TtmStep : public Network {
 public:
  Floats operator()(const TensorMap& in) const override {
    pool::Vector<Floats> entries;
    for (const char* name : {"cache0", "cache1", "cache2", "cache3", "cache4", "cache5"})
      entries.push_back(input(in, name));
    nn::Cache cache(entries);
    return network_(in, cache).logits;
  }

  void visit(nn::Visitor& v) override { v("", network_); }

 private:
  static Schema schema() {
    using enum SensorKind;
    return {{{"face", video, 30, {3, 224, 224}, 1},
             {"box", series, 30, {ttm::kBoxValues}, 1},
             {"head", series, 30, {2048}, 1},
             {"audio", audio, 16000, {1}, 1067},
             {"text", series, 30, {384}, 1}}};
  }

  ttm::Network network_{{schema(), "all", "ttm_step"}, ttm::Design::paper()};
};

}  // namespace yardstick
