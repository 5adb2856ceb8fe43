#pragma once

#include <ego/base/profile.hpp>

// What this machine can do at best, measured now, with the active instruction set and all threads.
namespace ego::bench {

/// The mean rate over at least 20 ms of a step that returns how much it did.
template <class Step>
double billions_a_second(const Step& step) {
  const Stopwatch clock;
  double done = 0;
  while (clock.seconds() < 0.02) done += step();
  return done / clock.seconds() / 1e9;
}

double peak_gflops();

/// Of reading, or of adding to in place, a buffer of this size: whichever cache holds it sets the figure.
double peak_gigabytes(Index bytes);

}  // namespace ego::bench
