#pragma once

#include <optional>

#include "ego/kernels/conv_gemm.hpp"
#include "ego/ops/batch_norm.hpp"
#include "ego/ops/join.hpp"
#include "ego/ops/linear.hpp"
#include "ego/ops/pooling.hpp"

namespace ego {

struct ConvGeometry {
  Size2 stride = 1, padding = 0, dilation = 1;
  Index groups = 1;     // as many as there are channels makes it depthwise
  bool causal = false;  // the last axis is padded before its start only, so that no output sees later input
};

/// What follows a convolution in the same call: act(max_pool(norm(product + bias)) + add).
template <class T>
struct ConvFused {
  Tensor<T> bias{};
  const BatchNormOptions<T>* norm = nullptr;  // costs nothing at inference, where it is folded in
  Activation act = Activation::identity;
  Tensor<T> add{};
  Size2 max_pool = 1;  // without overlap; the full-size result then never reaches memory
};

/// The stride order in which kernels read a convolution's weight: [kernel..., channels, filters]. Weights
/// in any other are copied.
inline Dims conv_weight_order(Index rank) { return all_axes(rank).slice(2, rank) + Dims{1, 0}; }

namespace detail {

inline kernels::Conv describe_conv(const char* op, Index dims, const Shape& x, const Shape& weight,
                                   const ConvGeometry& g, Size2 max_pool) {
  check_images(op, x, dims);
  if (weight.rank() != x.rank() || g.groups < 1 || weight[1] * g.groups != x[1] ||
      weight[0] % g.groups != 0 || weight.numel() == 0) {
    fail<ShapeError>(op, "weight ", weight, " must be [filters, channels / groups, kernel...] for x ", x,
                     " and groups = ", g.groups);
  }
  if (g.causal && g.padding.width != 0) fail(op, "a causal convolution sets its own padding");
  kernels::Conv s{x[0], x[1], weight[0], g.groups, {}, {}, dims == 1 ? 1 : max_pool.height, max_pool.width};
  if (dims == 2) {
    s.height = slide(op, x, {x[2], 0, weight[2], g.stride.height, g.dilation.height, g.padding.height},
                     g.padding.height);
  }
  const Index before = g.causal ? (weight[-1] - 1) * g.dilation.width : g.padding.width;
  s.width = slide(op, x, {x[-1], 0, weight[-1], g.stride.width, g.dilation.width, before}, g.padding.width);
  if (s.pool_height < 1 || s.pool_width < 1 || s.pool_height > s.height.out || s.pool_width > s.width.out) {
    fail<ShapeError>(op, "a pool of ", max_pool.width, " does not fit the result for x ", x, " and weight ",
                     weight);
  }
  return s;
}

template <class T>
kernels::Images<const T> images_of(const Tensor<T>& x) {
  return {x.data(), x.stride(0), x.stride(1), x.rank() == 4 ? x.stride(2) : 0, x.stride(-1)};
}

/// The weights as the kernel will read them: in its order, or else packed.
template <class T>
struct ConvWeights {
  Tensor<T> ordered;
  Packed<T> packed;
  bool winograd = false;

  ConvWeights(const kernels::Conv& s, const Tensor<T>& x, const Weight<T>& weight, bool records) {
    const auto in_order = [&] {
      return raw::dense(weight.values().detach(), conv_weight_order(weight.rank()));
    };
    if constexpr (std::is_same_v<T, float>) {
      // Winograd saves more than bytes would, so its inputs are not calibrated, and stay float.
      winograd = !records && kernels::suits_winograd(s, weight.coding() != nullptr) && x.stride(1) == 1;
      if (!records && !winograd && s.groups == 1) {
        weight.observe(x);
        packed = weight.narrow_copy(2, s.taps() * round_up(s.channels, 4));  // halves serve only a single row
        if (packed.format) packed.format->encoded = true;
      }
      const auto pack = [&] {
        Tensor<T> own = empty({(winograd ? kernels::packed_winograd_size : kernels::packed_conv_size)(s)});
        (winograd ? kernels::pack_winograd_weight : kernels::pack_conv_weight)(s, own.mutable_data(),
                                                                               in_order().data());
        return own;
      };
      if (!packed.format && !weight.learning() && !s.depthwise())
        packed.data = weight.packed(winograd ? -kernels::WinogradTiles::side(s) : s.groups, pack);
    }
    if (!packed.data.defined()) ordered = in_order();
  }
};

/// The convolution with all that its kernel fuses. `scale` [filters] is a folded norm's, for inference.
template <class T>
Tensor<T> convolve(const char* op, const kernels::Conv& s, const Tensor<T>& x, const Weight<T>& weight,
                   const Fused<T>& fused, const T* scale) {
  const kernels::Pooling pooling = s.pooling();
  const Dims order = channels_last_order(x.rank());
  const Shape shape = image_shape(x.rank() - 2, s.batch, s.filters, pooling.height.out, pooling.width.out);

  if (s.taps() == 1 && s.groups == 1 && !s.pooled() && shape.without(1) == x.shape().without(1) &&
      s.height.pad + s.width.pad == 0) {
    Fused<T> by_pixel = fused;  // a linear layer over the channels
    if (fused.add.defined()) {
      by_pixel.add = permute(fused.add.shape() == shape ? fused.add : expand(fused.add, shape), order);
    }
    return permute(affine(op, permute(x, order), weight, by_pixel, scale), inverse_order(order));
  }

  if (s.depthwise() && x.stride(1) != 1 && s.batch > 0)
    return convolve(op, s, channels_last(x), weight, fused, scale);

  const bool records = needs_grad(x, weight.values(), fused.bias, fused.add);
  FusedResult<T> result(op, shape, order, fused, records);
  const auto [values, packed, winograd] = ConvWeights<T>(s, x, weight, records);
  const OpScope scope(
      op, {s.macs(), x.bytes() + packed.bytes_of(weight.values()) + fused.add.bytes() + result.y.bytes(),
           packed.integer()});
  const Tensor<T> winners = records && s.pooled() ? empty<T>({shape.numel()}) : Tensor<T>();
  result.epilogue.scale = scale;
  kernels::conv_forward(
      s, kernels::ConvForward<T>{images_of(x), raw::data_or_null(values), raw::data_or_null(packed.data),
                                 result.epilogue, result.y.mutable_data(), raw::mutable_data_or_null(winners),
                                 packed.narrow(), winograd});
  if (!records) return result.y;

  const Saved<T> input = saved_for(weight.values(), x), saved_weight = saved_for(x, weight.values());
  const Shape x_shape = x.shape(), weight_shape = weight.shape();
  auto backward = [=, start = result.backward()](const Tensor<T>& dy, Grads<T>& grads) {
    const Dims weight_order = conv_weight_order(weight_shape.rank());
    const Tensor<T> dz = start(dy, grads), ordered = raw::dense(saved_weight.get(), weight_order);
    if (!grads.wanted(0) && !grads.wanted(1)) return;
    const auto images = grads.wanted(1) ? images_of(input.get()) : kernels::Images<const T>{};
    Tensor<T> dx = grads.wanted(0) ? raw::dense(grads.take(0), order) : Tensor<T>();
    const bool adds = dx.defined();
    if (adds && !dx.is_exclusive()) dx = raw::clone(dx, order);
    if (!adds && grads.wanted(0)) dx = empty<T>(x_shape, order);
    Tensor<T> dweight = grads.wanted(1) ? empty<T>(weight_shape, weight_order) : Tensor<T>();
    const kernels::ConvBackward<T> arrays{.x = images,
                                          .weight = raw::data_or_null(ordered),
                                          .winners = raw::data_or_null(winners),
                                          .dz = dz.data(),
                                          .dx = raw::mutable_data_or_null(dx),
                                          .dweight = raw::mutable_data_or_null(dweight),
                                          .adds_to_dx = adds};
    kernels::conv_backward(s, arrays);
    grads.add(0, std::move(dx));
    grads.add(1, std::move(dweight));
  };
  record(op, result.y, {x, weight.values(), fused.bias, fused.add}, std::move(backward));
  return result.y;
}

/// Splits what the kernel cannot do in one pass into ops of their own.
template <class T>
Tensor<T> conv(const char* op, Index dims, const Tensor<T>& x, const Weight<T>& weight,
               const ConvGeometry& geometry, const ConvFused<T>& f) {
  const kernels::Conv s = describe_conv(op, dims, x.shape(), weight.shape(), geometry, f.max_pool);
  if (s.pooled() && f.add.defined()) {
    const ConvFused<T> up_to_pool{.bias = f.bias, .norm = f.norm, .max_pool = f.max_pool};
    return ego::apply(f.act, conv(op, dims, x, weight, geometry, up_to_pool) + f.add);
  }
  if (f.norm == nullptr) return convolve<T>(op, s, x, weight, {f.bias, f.act, f.add}, nullptr);

  if (f.norm->training || needs_grad(x, weight.values(), f.bias, f.add, f.norm->weight, f.norm->bias)) {
    const Tensor<T> y = conv(op, dims, x, weight, geometry, {.bias = f.bias});
    const char* pool_op = dims == 1 ? "max_pool1d" : "max_pool2d";
    if (s.pooled()) return ego::apply(f.act, pool(pool_op, batch_norm(y, *f.norm), s.pooling()));
    return batch_norm(y, *f.norm, f.act,
                      f.add.defined() && f.add.shape() != y.shape() ? expand(f.add, y.shape()) : f.add);
  }
  const auto fold = [&] {  // scales, then shifts
    check_per_channel(op, "bias", f.bias, s.filters);
    const ChannelFactors<T> n(op, *f.norm, s.filters);
    const Tensor<T> bias = raw::contiguous(f.bias);
    return generate<T>({2, s.filters}, [&, own = raw::data_or_null(bias)](Index i) {
      const Index c = i % s.filters;
      return i == c ? n.scale[c] : ((own != nullptr ? own[c] : 0) - n.mean[c]) * n.scale[c] + n.shift[c];
    });
  };
  const Tensor<T> folded =
      weight.folded({&f.bias, &f.norm->weight, &f.norm->bias, &f.norm->running_mean, &f.norm->running_var},
                    f.norm->epsilon, fold);
  return convolve<T>(op, s, x, weight, {select(folded, 0, 1), f.act, f.add}, folded.data());
}

}  // namespace detail

/// x [batch, channels, length] and weight [filters, channels / groups, kernel]. The result is channels-last.
template <std::floating_point T>
Tensor<T> conv1d(const Tensor<T>& x, const WeightOf<T>& weight, const ConvGeometry& geometry = {},
                 const ConvFused<Scalar<T>>& fused = {}) {
  return detail::conv("conv1d", 1, x, weight, geometry, fused);
}

/// x [batch, channels, height, width] and weight [filters, channels / groups, height, width], likewise.
template <std::floating_point T>
Tensor<T> conv2d(const Tensor<T>& x, const WeightOf<T>& weight, const ConvGeometry& geometry = {},
                 const ConvFused<Scalar<T>>& fused = {}) {
  return detail::conv("conv2d", 2, x, weight, geometry, fused);
}

/// FasterNet's partial convolution: an odd square kernel [n, n, side, side] on the first n channels of x,
/// while the others pass through.
template <std::floating_point T>
Tensor<T> partial_conv2d(const Tensor<T>& x, const WeightOf<T>& weight) {
  detail::check_images("partial_conv2d", x.shape(), 2);
  const Index convolved = weight.dim(1);
  return cat(
      {conv2d(narrow(x, 1, 0, convolved), weight, {.padding = weight.dim(-1) / 2}), slice(x, 1, convolved)},
      1);
}

}  // namespace ego
