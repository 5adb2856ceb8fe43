#pragma once

#include <cmath>

#include "ego/ops/order.hpp"
#include "ego/ops/softmax.hpp"

namespace ego {

/// A standard Gumbel value from a uniform one. Rng never draws 0 or 1, so it is finite.
inline double to_gumbel(double uniform) { return -std::log(-std::log(uniform)); }

template <class T = float>
Tensor<T> gumbel_noise(const Shape& shape, Rng& rng = default_rng()) {
  return generate<T>(shape, [&](Index) { return to_gumbel(rng.uniform()); });
}

struct GumbelOptions {
  double temperature = 1;
  bool hard = true;
};

/// A sample from softmax(logits) along the last axis, given Gumbel noise of the same shape.
///
/// The soft sample is p = softmax((logits + noise) / temperature). A hard one is exactly one-hot, at p's
/// largest entry, but passes p's gradient straight through. docs/egoadapt.md derives it:
/// dlogits = p * (dy - sum(dy * p)) / temperature.
template <std::floating_point T>
Tensor<T> gumbel_softmax(const Tensor<T>& logits, const Tensor<T>& noise, GumbelOptions options = {}) {
  if (!is_finite(options.temperature) || options.temperature <= 0) {
    fail("gumbel_softmax", "the temperature must be above 0, not ", options.temperature);
  }
  if (logits.rank() == 0 || logits.dim(-1) == 0 || noise.shape() != logits.shape()) {
    fail<ShapeError>("gumbel_softmax", "logits ", logits.shape(), " need a last axis of choices, and noise ",
                     noise.shape(), " of their shape");
  }
  const OpScope scope("gumbel_softmax", {.bytes = 3 * logits.bytes()});
  const kernels::Softmax kind{.scale = 1 / options.temperature};
  const Tensor<T> scores = logits.detach() + noise.detach(), soft = raw::softmax(kind, scores);
  Tensor<T> y = options.hard ? one_hot<T>(argmax(scores), logits.dim(-1)) : soft;
  if (needs_grad(logits)) {
    record("gumbel_softmax", y, {logits}, [kind, p = Saved(soft)](const Tensor<T>& dy, Grads<T>& grads) {
      grads.add(0, raw::softmax_backward(kind, dy, p.get()));
    });
  }
  return y;
}

/// The same, with fresh noise.
template <class T>
Tensor<T> gumbel_softmax(const Tensor<T>& logits, GumbelOptions options = {}) {
  return gumbel_softmax(logits, gumbel_noise<T>(logits.shape()), options);
}

}  // namespace ego
