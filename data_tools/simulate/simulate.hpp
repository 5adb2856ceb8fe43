#pragma once

#include <cmath>
#include <numbers>

#include <ego/data/schema.hpp>
#include <ego/data/set.hpp>

// Made-up scenes, which show that the code runs and say nothing of accuracy on real recordings.
namespace ego::simulate {

struct Scene {
  Schema schema;
  /// One recording's tensors.
  TensorMap (*record)(Rng& rng);
};

/// Eight gestures. In each, a spot crosses the picture in its own direction while two notes sound. The
/// notes give the class away until babble drowns them, so video is worth its cost only in noise.
Scene classify();

/// Actions between pauses. Each has one telling moment, anywhere within it: then its sound gives the verb,
/// and the picture shows the noun.
Scene action();

/// Three or four people before a wearer who looks about, and leans towards whoever speaks. Sound reaches
/// EasyCom's four microphones with its true delays. Mouths give the speakers away too, unless a hand hides
/// them.
Scene speaker();

/// A light draws the eye, the head follows the eye, and the wearer at times walks ahead.
Scene behavior();

inline constexpr double kTurn = 2 * std::numbers::pi;

}  // namespace ego::simulate
