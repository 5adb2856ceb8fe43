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

/// The two column sums of a channels-last tensor: [2, channels].
template <class T>
Tensor<T> column_sums(Index rows, Index channels, const kernels::ColumnSums<T>& sums) {
  // Short pieces keep rounding error small, and the result independent of the thread count.
  const Index pieces = ceil_div(rows, std::clamp<Index>(32768 / std::max<Index>(channels, 1), 64, 1024));
  const Tensor<T> partial = empty<T>({pieces, 2, channels});
  const Index cost = rows / std::max<Index>(pieces, 1) * channels;
  parallel_for(pieces, cost, [&, all = partial.mutable_data()](Range some) {
    for (Index piece = some.begin; piece < some.end; ++piece) {
      kernels::ColumnSums<T> own = sums;
      own.first = all + 2 * piece * channels;
      own.second = own.first + channels;
      std::fill_n(own.first, 2 * channels, T{0});
      kernels::norms<T>().column_sums(channels, share_of(rows, piece, pieces), own);
    }
  });
  return raw::sum_to(partial, {2, channels});
}

template <class T>
void column_affine(Index rows, Index channels, const kernels::ColumnAffine<T>& affine) {
  parallel_for(rows, channels + 4,
               [&](Range some) { kernels::norms<T>().column_affine(channels, some, affine); });
}

/// Per channel, y = (x - mean) * scale + shift, and scale = weight * inverse_deviation.
template <class T>
struct ChannelFactors {
  pool::Vector<T> mean, inverse_deviation, scale, shift;

  /// From the running statistics, or else from x [rows, channels], which then updates them.
  ChannelFactors(const char* op, const BatchNormOptions<T>& norm, Index channels, const T* x = nullptr,
                 Index rows = 0)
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
      measure(norm, x, rows);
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
  bool refine(const T* x, Index rows) {
    const Index channels = std::ssize(mean);
    const Tensor<T> sums =
        column_sums<T>(rows, channels, {x, mean.data(), nullptr, nullptr, nullptr, nullptr});
    const auto n = static_cast<T>(rows);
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

  void measure(const BatchNormOptions<T>& norm, const T* x, Index rows) {
    std::copy_n(x, mean.size(), mean.begin());
    if (!refine(x, rows)) refine(x, rows);  // only if the first row has an outlier
    const kernels::Matrix<T> means{norm.running_mean.mutable_data(), 0, norm.running_mean.stride(0)};
    const kernels::Matrix<T> variances{norm.running_var.mutable_data(), 0, norm.running_var.stride(0)};
    const auto n = static_cast<T>(rows), momentum = static_cast<T>(norm.momentum);
    for (Index c = 0; c < std::ssize(mean); ++c) {
      means(0, c) += momentum * (mean[c] - means(0, c));
      variances(0, c) += momentum * (inverse_deviation[c] * n / (n - 1) - variances(0, c));
    }
  }
};

/// `rectified`, if present, is the output of a fused ReLU. x and it are channels-last.
template <class T>
void batch_norm_backward(const ChannelFactors<T>& f, bool training, const Tensor<T>& x, const T* rectified,
                         const Tensor<T>& dy, Grads<T>& grads) {
  const Index channels = x.dim(1), rows = x.shape().without(1).numel();
  const Dims order = channels_last_order(x.rank());
  Tensor<T> dx = dy.is_exclusive() && dy.strides() == x.strides() ? dy : empty<T>(x.shape(), order);
  const Tensor<T> g = raw::dense(dy, order);
  const Tensor<T> sums =
      column_sums<T>(rows, channels, {x.data(), f.mean.data(), g.data(), rectified, nullptr, nullptr});
  const T *of_g = sums.data(), *of_g_times_d = of_g + channels;

  // dx = scale * (g - mean(g) - d * mean(g d) / variance), where d = x - mean. The last two terms come
  // from the batch's own statistics.
  const T per_row = training ? 1 / static_cast<T>(rows) : 0;
  pool::Vector<T> slope(channels), offset(channels);
  for (Index c = 0; c < channels; ++c) {
    slope[c] = -f.scale[c] * f.inverse_deviation[c] * f.inverse_deviation[c] * of_g_times_d[c] * per_row;
    offset[c] = -f.scale[c] * of_g[c] * per_row;
  }
  if (grads.wanted(0)) {
    column_affine<T>(rows, channels,
                     {x.data(), f.mean.data(), slope.data(), offset.data(), g.data(), f.scale.data(),
                      rectified, false, dx.mutable_data()});
  }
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
  const Index channels = x.dim(1), rows = x.shape().without(1).numel();
  if (norm.training && rows < 2) {
    fail<ShapeError>("batch_norm", "training needs more than one value per channel, but x is ", x.shape());
  }
  if (add.defined() && add.shape() != x.shape()) {
    fail<ShapeError>("batch_norm", "add ", add.shape(), " must have the shape of x ", x.shape());
  }
  const OpScope scope("batch_norm", {.bytes = 2 * x.bytes() + add.bytes()});

  const Dims order = channels_last_order(x.rank());
  const Tensor<T> in = raw::dense(x, order), other = raw::dense(add, order), y = empty<T>(x.shape(), order);
  detail::ChannelFactors<T> f("batch_norm", norm, channels, in.data(), rows);
  const bool relu = act == Activation::relu;
  detail::column_affine<T>(rows, channels,
                           {in.data(), f.mean.data(), f.scale.data(), f.shift.data(),
                            raw::data_or_null(other), nullptr, nullptr, relu, y.mutable_data()});

  if (needs_grad(x, norm.weight, norm.bias, add)) {
    const Saved<T> input(in), out(relu ? y : Tensor<T>());
    const bool training = norm.training;
    auto backward = [f = std::move(f), training, input, out](const Tensor<T>& dy, Grads<T>& grads) {
      const T* rectified = raw::data_or_null(out.get());
      if (!grads.wanted(3)) {
        return detail::batch_norm_backward(f, training, input.get(), rectified, dy, grads);
      }
      const Tensor<T> dz = rectified != nullptr ? detail::unary_backward(Unary::relu, dy, out.get()) : dy;
      grads.add(3, dz);
      detail::batch_norm_backward<T>(f, training, input.get(), nullptr, dz, grads);
    };
    record("batch_norm", y, {x, norm.weight, norm.bias, add}, std::move(backward));
  }
  return contiguous(y, x.order());
}

}  // namespace ego
