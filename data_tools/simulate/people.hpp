#pragma once

#include <array>
#include <cmath>

#include "simulate/simulate.hpp"

// The people of the simulated conversations, and the wearer before whom they sit.
namespace ego::simulate {

inline constexpr double kField = 120;  // degrees across the picture

/// In degrees to the left, for person i of `count`.
inline double seat(Index i, Index count, Rng& rng) {
  const auto n = static_cast<double>(count);
  return 104 * ((static_cast<double>(i) + 0.5) / n - 0.5) + rng.uniform(-1, 1) * (52 / n - 12);
}

/// A steady buzz of harmonics.
class Voice {
 public:
  Voice() = default;
  Voice(double pitch, Rng& rng) : pitch_(pitch) {
    for (Index harmonic = 1; static_cast<double>(harmonic) * pitch < 3700; ++harmonic) {
      const double phase = rng.uniform(), size = rng.uniform(0.3, 1);
      for (std::size_t i = 0; i < kSteps; ++i)
        wave_[i] +=
            static_cast<float>(size * std::sin(kTurn * (phase + static_cast<double>(harmonic * i) / kSteps)));
    }
  }

  float operator()(double seconds) const {
    return wave_[static_cast<std::size_t>(pitch_ * seconds * kSteps) % kSteps];
  }

 private:
  static constexpr std::size_t kSteps = 1024;

  double pitch_ = 0;
  std::array<float, kSteps> wave_{};  // one period
};

struct Expression {
  double skin, mouth;   // a grey level; how open, from 0 to 1
  bool hidden = false;  // by a hand over the mouth
  double turn = 0;      // away from the wearer, from -1 to 1
};

/// The grey level at (x, y) of a head that fills the unit circle, or `behind` outside it.
inline double shade(double x, double y, const Expression& face, double behind) {
  if (x * x + y * y > 1) return behind;
  const double across = std::abs(x - 0.5 * face.turn);
  const bool mouth = across < 0.5 && std::abs(y - 0.45) < 0.08 + 0.25 * face.mouth;
  const bool eye = std::abs(across - 0.4) < 0.15 && std::abs(y + 0.3) < 0.1;
  return face.hidden && y > 0 ? 120 : mouth || eye ? 40 : face.skin;
}

/// The wearer's yaw, in degrees to the left. It wanders, and is drawn towards a bearing.
class Wearer {
 public:
  explicit Wearer(Rng& rng) : rng_(rng), yaw_(rng.uniform(-5, 5)) {}

  double next(double drawn_to) {
    if (frame_++ % 8 == 0) whim_ = rng_.uniform(-12, 12);
    return yaw_ += 0.08 * (whim_ + drawn_to - yaw_);
  }

 private:
  Rng& rng_;
  double yaw_, whim_ = 0;
  Index frame_ = 0;
};

}  // namespace ego::simulate
