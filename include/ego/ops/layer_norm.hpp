#pragma once

#include "ego/kernels/norm.hpp"
#include "ego/ops/fused.hpp"

namespace ego {

template <class T>
struct NormOptions {
  Tensor<T> weight{}, bias{};  // one value per feature or channel; both optional
  double epsilon = 1e-5;
};

/// Normalises the last axis.
template <std::floating_point T>
Tensor<T> layer_norm(const Tensor<T>& x, const NormOptions<Scalar<T>>& options = {}) {
  const Index cols = x.shape()[checked_axis("layer_norm", -1, x.shape())];
  const Index rows = cols > 0 ? x.numel() / cols : 0;
  detail::check_per_channel("layer_norm", "weight", options.weight, cols);
  detail::check_per_channel("layer_norm", "bias", options.bias, cols);
  const OpScope scope("layer_norm", {.bytes = 2 * x.bytes()});
  const bool records = needs_grad(x, options.weight, options.bias);

  const Tensor<T> in = raw::contiguous(x), weight = raw::contiguous(options.weight);
  const Tensor<T> bias = raw::contiguous(options.bias), y = empty<T>(x.shape());
  pool::Scratch<kernels::RowStatistics<T>> statistics(records ? rows : 0);
  const kernels::LayerNorm<T> norm{.x = in.data(),
                                   .weight = raw::data_or_null(weight),
                                   .bias = raw::data_or_null(bias),
                                   .epsilon = static_cast<T>(options.epsilon),
                                   .y = y.mutable_data(),
                                   .statistics = statistics.data()};
  parallel_for(rows, 2 * cols + 32, [&](Range some) { kernels::norms<T>().layer_norm(cols, some, norm); });

  if (!records) return y;
  const Saved<T> input(in), gain(weight);
  auto backward = [=, statistics = std::move(statistics)](const Tensor<T>& dy, Grads<T>& grads) {
    const Tensor<T> pending = grads.wanted(0) ? raw::contiguous(grads.take(0)) : Tensor<T>();
    Tensor<T> dx = dy.is_contiguous() ? raw::recycled(dy) : empty<T>(dy.shape());
    const Tensor<T> g = raw::contiguous(dy);
    const Index parts = parts_for(rows, 4 * cols + 32);
    const Index stride = round_up(cols, 16);  // no line shared by threads
    const Tensor<T> partial = zeros<T>({parts, 2, stride});
    const kernels::LayerNormGradients<T> all{.x = input.get().data(),
                                             .weight = raw::data_or_null(gain.get()),
                                             .dy = g.data(),
                                             .statistics = statistics.data(),
                                             .pending = raw::data_or_null(pending),
                                             .dx = dx.mutable_data(),
                                             .dweight = partial.mutable_data(),
                                             .dbias = nullptr};
    parallel_parts(parts, [&](Index part) {
      kernels::LayerNormGradients<T> own = all;
      own.dweight += 2 * part * stride;
      own.dbias = own.dweight + stride;
      kernels::norms<T>().layer_norm_backward(cols, share_of(rows, part, parts), own);
    });
    const Tensor<T> sums = raw::sum_to(partial, {2, stride});
    grads.add(0, std::move(dx));
    grads.add(1, sums.view({cols}, {1}));
    grads.add(2, sums.view({cols}, {1}, stride));
  };
  record("layer_norm", y, {x, options.weight, options.bias}, std::move(backward));
  return y;
}

/// Normalises each of `groups` runs of channels, with all their positions: x is [batch, channels, ...].
template <class T>
Tensor<T> group_norm(const Tensor<T>& x, Index groups, const NormOptions<Scalar<T>>& options = {}) {
  if (x.rank() < 2 || groups < 1 || x.dim(1) % groups != 0) {
    fail<ShapeError>("group_norm", "the channels of x ", x.shape(), " must divide into ", groups, " groups");
  }
  detail::check_per_channel("group_norm", "weight", options.weight, x.dim(1));
  detail::check_per_channel("group_norm", "bias", options.bias, x.dim(1));
  const Shape grouped{x.dim(0), groups, x.shape().without(0).numel() / groups};
  Tensor<T> y = reshape(layer_norm(reshape(x, grouped), {.epsilon = options.epsilon}), x.shape());
  Shape per_channel{x.dim(1)};
  while (per_channel.rank() < x.rank() - 1) per_channel.push_back(1);
  if (options.weight.defined()) y *= reshape(options.weight, per_channel);
  if (options.bias.defined()) y += reshape(options.bias, per_channel);
  return contiguous(y, x.order());
}

}  // namespace ego
