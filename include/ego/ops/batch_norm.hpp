#pragma once

#include <cmath>

#include "ego/kernels/norm.hpp"
#include "ego/ops/fused.hpp"
#include "ego/ops/images.hpp"

namespace ego {

template <class T>
struct BatchNormOptions {
  Tensor<T> weight, bias, running_mean, running_var;  // [channels]
  bool training = false;  // normalise by the batch's statistics, and move the running ones towards them
  double momentum = 0.1, epsilon = 1e-5;
};

namespace detail {

/// A tensor [batch, channels, ...] as the kernels see it: in planes if it is row-major and they are long
/// enough to fill vectors, else channels-last.
struct ChannelLayout {
  kernels::Channels channels;
  Dims order;
  Index rows, per_channel;

  explicit ChannelLayout(const AnyTensor& x) : per_channel(x.shape().without(1).numel()) {
    const Index plane = x.shape().slice(2, x.rank()).numel();
    const bool planes = plane >= 16 && x.is_contiguous();
    channels = {x.dim(1), planes ? plane : x.dim(1), planes};
    order = planes ? all_axes(x.rank()) : channels_last_order(x.rank());
    rows = planes ? x.dim(0) * x.dim(1) : per_channel;
  }

  /// [2, channels].
  template <class T>
  Tensor<T> sums(const kernels::ChannelInputs<T>& inputs) const {
    // Short pieces keep rounding error small, and the result independent of the thread count.
    const Index pieces = ceil_div(
        rows, std::clamp<Index>(32768 / std::max<Index>(channels.cols, 1), channels.planes ? 1 : 64, 1024));
    const Index stride = round_up(2 * channels.count, 16);
    const Tensor<T> partial = zeros<T>({pieces, stride});
    parallel_for(pieces, rows / std::max<Index>(pieces, 1) * channels.cols,
                 [&, all = partial.mutable_data()](Range some) {
                   for (Index piece = some.begin; piece < some.end; ++piece) {
                     kernels::norms<T>().channel_sums(channels, share_of(rows, piece, pieces), inputs,
                                                      all + piece * stride);
                   }
                 });
    return raw::sum_to(partial, {stride}).view({2, channels.count}, {channels.count, 1});
  }

  template <class T>
  void affine(const kernels::ChannelInputs<T>& inputs, const kernels::ChannelAffine<T>& to) const {
    parallel_for(rows, channels.cols + 4,
                 [&](Range some) { kernels::norms<T>().channel_affine(channels, some, inputs, to); });
  }
};

/// Per channel, y = (x - mean) * scale + shift, and scale = weight * inverse_deviation.
template <class T>
struct ChannelFactors {
  pool::Vector<T> mean, inverse_deviation, scale, shift;

  /// From the running statistics, or else from x, which then updates them.
  ChannelFactors(const char* op, const BatchNormOptions<T>& norm, Index channels, const Tensor<T>& x = {})
      : mean(channels), inverse_deviation(channels), scale(channels), shift(channels) {
    for (const Tensor<T>* values : {&norm.weight, &norm.bias, &norm.running_mean, &norm.running_var}) {
      if (values->shape() != Shape{channels}) {
        fail<ShapeError>(op, "the batch norm's tensors ", values->shape(), " must have shape [", channels,
                         "]");
      }
    }
    const auto strided = [](const Tensor<T>& v) {
      return kernels::Matrix<const T>{v.data(), 0, v.stride(0)};
    };
    const auto weight = strided(norm.weight), bias = strided(norm.bias);
    const auto means = strided(norm.running_mean), variances = strided(norm.running_var);
    if (norm.training) {
      measure(norm, x);
    } else {
      for (Index c = 0; c < channels; ++c) mean[c] = means(0, c), inverse_deviation[c] = variances(0, c);
    }
    for (Index c = 0; c < channels; ++c) {
      inverse_deviation[c] = 1 / std::sqrt(inverse_deviation[c] + static_cast<T>(norm.epsilon));
      scale[c] = weight(0, c) * inverse_deviation[c];
      shift[c] = bias(0, c);
    }
  }

 private:
  /// Moves `mean` from a guess to the batch's, and leaves the variance in inverse_deviation. False if a
  /// guess was so far off that the variance has lost digits.
  bool refine(const ChannelLayout& layout, const T* x) {
    const Index channels = std::ssize(mean);
    const Tensor<T> sums = layout.sums<T>({x, mean.data()});
    const auto n = static_cast<T>(layout.per_channel);
    bool accurate = true;
    for (Index c = 0; c < channels; ++c) {
      const T offset = sums.data()[c] / n;
      const T variance = std::max<T>(sums.data()[channels + c] / n - offset * offset, 0);
      accurate = accurate && offset * offset <= 100 * variance;
      mean[c] += offset;
      inverse_deviation[c] = variance;
    }
    return accurate;
  }

  void measure(const BatchNormOptions<T>& norm, const Tensor<T>& x) {
    const ChannelLayout layout(x);
    for (Index c = 0; c < std::ssize(mean); ++c) mean[c] = x.data()[c * x.stride(1)];
    if (!refine(layout, x.data())) refine(layout, x.data());  // only if a first value is an outlier
    const kernels::Matrix<T> means{norm.running_mean.mutable_data(), 0, norm.running_mean.stride(0)};
    const kernels::Matrix<T> variances{norm.running_var.mutable_data(), 0, norm.running_var.stride(0)};
    const auto n = static_cast<T>(layout.per_channel), momentum = static_cast<T>(norm.momentum);
    for (Index c = 0; c < std::ssize(mean); ++c) {
      means(0, c) += momentum * (mean[c] - means(0, c));
      variances(0, c) += momentum * (inverse_deviation[c] * n / (n - 1) - variances(0, c));
    }
  }
};

/// `rectified`: dy is that of a ReLU after the norm.
template <class T>
void batch_norm_backward(const ChannelFactors<T>& f, bool training, const Tensor<T>& x, bool rectified,
                         const Tensor<T>& dy, Grads<T>& grads) {
  const ChannelLayout layout(x);
  const Index channels = x.dim(1);
  Tensor<T> dx = dy.is_exclusive() && dy.strides() == x.strides() ? dy : empty<T>(x.shape(), layout.order);
  const Tensor<T> g = raw::dense(dy, layout.order);
  const kernels::ChannelInputs<T> inputs{x.data(), f.mean.data(), g.data(),
                                         rectified ? f.scale.data() : nullptr, f.shift.data()};
  const Tensor<T> sums = layout.sums(inputs);
  const T *of_g = sums.data(), *of_g_times_d = of_g + channels;

  // dx = scale * (g - mean(g) - d * mean(g d) / variance), where d = x - mean. The last two terms come
  // from the batch's own statistics.
  const T per_row = training ? 1 / static_cast<T>(layout.per_channel) : 0;
  pool::Vector<T> slope(channels), offset(channels);
  for (Index c = 0; c < channels; ++c) {
    slope[c] = -f.scale[c] * f.inverse_deviation[c] * f.inverse_deviation[c] * of_g_times_d[c] * per_row;
    offset[c] = -f.scale[c] * of_g[c] * per_row;
  }
  if (grads.wanted(0))
    layout.affine(inputs, {slope.data(), offset.data(), f.scale.data(), false, dx.mutable_data()});
  grads.add(0, std::move(dx));
  grads.add(1, generate<T>({channels}, [&](Index c) { return of_g_times_d[c] * f.inverse_deviation[c]; }));
  grads.add(2, generate<T>({channels}, [&](Index c) { return of_g[c]; }));
}

}  // namespace detail

/// act(norm(x) + add) for x [batch, channels, ...], with statistics per channel. `add` has x's shape.
/// Training on one value per channel throws, and leaves the running statistics alone.
template <std::floating_point T>
Tensor<T> batch_norm(const Tensor<T>& x, const BatchNormOptions<Scalar<T>>& norm,
                     Activation act = Activation::identity, const Tensor<Scalar<T>>& add = {}) {
  if (act != Activation::identity && act != Activation::relu) {
    return ego::apply(act, batch_norm(x, norm, Activation::identity, add));
  }
  if (x.rank() < 2) fail<ShapeError>("batch_norm", "x ", x.shape(), " must be [batch, channels, ...]");
  const detail::ChannelLayout layout(x);
  if (norm.training && layout.per_channel < 2) {
    fail<ShapeError>("batch_norm", "training needs more than one value per channel, but x is ", x.shape());
  }
  if (add.defined() && add.shape() != x.shape()) {
    fail<ShapeError>("batch_norm", "add ", add.shape(), " must have the shape of x ", x.shape());
  }
  const OpScope scope("batch_norm", {.bytes = 2 * x.bytes() + add.bytes()});

  const Tensor<T> in = raw::dense(x, layout.order), other = raw::dense(add, layout.order),
                  y = empty<T>(x.shape(), layout.order);
  detail::ChannelFactors<T> f("batch_norm", norm, x.dim(1), in);
  const bool relu = act == Activation::relu;
  layout.affine<T>({in.data(), f.mean.data(), raw::data_or_null(other)},
                   {f.scale.data(), f.shift.data(), nullptr, relu, y.mutable_data()});

  if (needs_grad(x, norm.weight, norm.bias, add)) {
    const Saved<T> input(in), out(relu && add.defined() ? y : Tensor<T>());  // else x gives the ReLU's mask
    const bool training = norm.training;
    auto backward = [f = std::move(f), training, relu, input, out](const Tensor<T>& dy, Grads<T>& grads) {
      if (out.get().defined()) {
        const Tensor<T> dz = detail::unary_backward(Unary::relu, dy, out.get());
        grads.add(3, dz);
        return detail::batch_norm_backward(f, training, input.get(), false, dz, grads);
      }
      grads.add(3, dy);
      detail::batch_norm_backward(f, training, input.get(), relu, dy, grads);
    };
    record("batch_norm", y, {x, norm.weight, norm.bias, add}, std::move(backward));
  }
  return contiguous(y, x.order());
}

}  // namespace ego
