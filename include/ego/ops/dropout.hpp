#pragma once

#include "ego/base/random.hpp"
#include "ego/tensor/views.hpp"

namespace ego {

/// Zeroes each value with probability `rate`, and scales the others to keep the mean. For training only.
template <std::floating_point T>
Tensor<T> dropout(const Tensor<T>& x, double rate, Rng& rng = default_rng()) {
  if (!(rate >= 0 && rate < 1)) fail("dropout", "the rate must be at least 0 and below 1, not ", rate);
  if (rate == 0) return x;
  const OpScope scope("dropout", {.bytes = 2 * x.bytes()});
  const kernels::Dropout mask{static_cast<std::uint32_t>(rng.bits()), static_cast<float>(rate)};
  const auto drop = [mask, order = x.order()](const Tensor<T>& values) {
    const Tensor<T> in = raw::dense(values, order), out = empty<T>(values.shape(), order);
    parallel_for(in.numel(), 2, [&, to = out.mutable_data()](Range r) {
      kernels::elementwise<T>().dropout(mask, r, to, in.data());
    });
    return out;
  };
  return detail::recorded("dropout", drop(x), x,
                          [drop](const Tensor<T>& dy, Grads<T>& grads) { grads.add(0, drop(dy)); });
}

}  // namespace ego
