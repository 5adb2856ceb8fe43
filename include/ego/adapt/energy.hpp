#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "ego/data/schema.hpp"
#include "ego/train/settings.hpp"

namespace ego::adapt {

/// A stretch of time in which a sensor is wanted, or is not.
struct Need {
  double start, end;
  bool wanted;
};

/// The paper's App. G.2. It gives no constants, so these are assumptions: energy is modelled, not measured.
struct EnergyModel {
  double mac_pj = 4.6, byte_pj = 80, wake_seconds = 1;
  std::array<double, 3> sensor_mw = {15, 0.5, 0.5};  // by SensorKind

  void declare(Settings& s) {
    s.add("energy.mac_pj", mac_pj, 0, 1e9, "picojoules for a multiply-add");
    s.add("energy.byte_pj", byte_pj, 0, 1e9, "picojoules for a byte moved");
    for (std::size_t i = 0; i < sensor_mw.size(); ++i)
      s.add(text("energy.", kSensorKinds[i], "_mw"), sensor_mw[i], 0, 1e9,
            "milliwatts for this kind of sensor");
    s.add("energy.wake_seconds", wake_seconds, 0, 3600, "a sensor that wakes stays on at least this long");
  }

  /// For how much of one recording's stretches the sensor is on. Where they overlap, time counts once.
  double seconds_on(std::vector<Need> needs) const {
    std::ranges::sort(needs, [](const Need& a, const Need& b) { return a.start < b.start; });
    double total = 0, counted_until = -1e300, on_until = -1e300;
    for (const Need& need : needs) {
      if (need.wanted)
        on_until = std::max(
            {on_until, need.end, need.start > on_until + 1e-6 ? need.start + wake_seconds : on_until});
      const double from = std::max(need.start, counted_until), to = std::min(need.end, on_until);
      if (to > from) total += to - from, counted_until = to;
    }
    return total;
  }
};

}  // namespace ego::adapt
