#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "ego/data/schema.hpp"
#include "ego/train/settings.hpp"

namespace ego::adapt {

/// A stretch of time in which a sensor is wanted, or is not.
struct Need {
  double start, end;
  bool wanted;
};

/// Throws an Error in `place` unless the word names a sensor or a kind.
inline void check_sensor_word(const std::string& place, const std::string& word,
                              const std::vector<Sensor>& sensors) {
  if (!std::ranges::contains(kSensorKinds, word) && !std::ranges::contains(sensors, word, &Sensor::name))
    fail_in(place, "'", word, "' is neither a sensor of the set nor one of ", join(kSensorKinds));
}

/// The paper's App. G.2. It gives no constants, so these are assumptions: energy is modelled, not measured.
struct EnergyModel {
  double mac_pj = 4.6, integer_mac_pj = 0.3, byte_pj = 80, wake_seconds = 1;
  std::array<double, 3> sensor_mw = {15, 0.5, 0.5};  // by SensorKind
  std::string power_mw{}, wake_delay{};              // lists such as "video=15, left_eye=2"

  void declare(Settings& s) {
    s.add("energy.mac_pj", mac_pj, 0, 1e9, "picojoules for a multiply-add");
    s.add("energy.byte_pj", byte_pj, 0, 1e9, "picojoules for a byte moved");
    for (std::size_t i = 0; i < sensor_mw.size(); ++i)
      s.add(text("energy.", kSensorKinds[i], "_mw"), sensor_mw[i], 0, 1e9,
            "milliwatts for this kind of sensor");
    s.add("energy.wake_seconds", wake_seconds, 0, 3600, "a sensor that wakes stays on at least this long");
    s.add("energy.integer_mac_pj", integer_mac_pj, 0, 1e9, "picojoules for a multiply-add on bytes");
    s.add("energy.power_mw", power_mw,
          "SENSOR=MILLIWATTS, with commas between, for those that differ from their kind");
    s.add("energy.wake_delay", wake_delay, "SENSOR=SECONDS from switching it on until it gives data");
  }

  double milliwatts(const Sensor& sensor) const {
    return value_for(sensor, entries("energy.power_mw", power_mw),
                     sensor_mw[static_cast<std::size_t>(sensor.kind)]);
  }
  double delay(const Sensor& sensor) const {
    return value_for(sensor, entries("energy.wake_delay", wake_delay), 0);
  }

  void check(const std::vector<Sensor>& sensors) const {
    for (const auto& [key, list] :
         {std::pair{"energy.power_mw", power_mw}, {"energy.wake_delay", wake_delay}}) {
      for (const auto& entry : entries(key, list)) check_sensor_word(key, entry.first, sensors);
    }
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

 private:
  using Entries = std::vector<std::pair<std::string, double>>;

  static Entries entries(const char* key, const std::string& list) {
    Entries all;
    for (const std::string& item : list_items(list)) {
      if (!item.contains('=')) fail_in(key, "'", item, "' must be SENSOR=NUMBER, with a decimal point");
      auto& [name, value] = all.emplace_back(item.substr(0, item.find('=')), 0);
      Settings one;
      one.add(name, value, 0, 1e6, "");
      one.set(item, key);
    }
    return all;
  }

  /// The last entry that fits wins.
  static double value_for(const Sensor& sensor, const Entries& all, double otherwise) {
    for (const auto& [word, value] : all) otherwise = sensor.is(word) ? value : otherwise;
    return otherwise;
  }
};

}  // namespace ego::adapt
