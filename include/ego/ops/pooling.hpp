#pragma once

#include "ego/kernels/pooling.hpp"
#include "ego/ops/images.hpp"

// Pooling over [batch, channels, length] and [batch, channels, height, width]. It keeps the stride order,
// and is fastest on channels-last.
namespace ego {

struct PoolOptions {
  Size2 stride = 0;  // 0 means the kernel's size
  Size2 padding = 0;
};

namespace detail {

template <class T>
Tensor<T> pool(const char* op, const Tensor<T>& x, const kernels::Pooling& p) {
  const Dims order = channels_last_order(x.rank());
  const Index batch = x.dim(0);
  const Tensor<T> y =
      empty<T>(image_shape(x.rank() - 2, batch, p.channels, p.height.out, p.width.out), order);
  const OpScope scope(op, {.bytes = x.bytes() + y.bytes()});
  const Tensor<T> in = raw::dense(x, order);
  const Tensor<T> winners = p.max && needs_grad(x) ? empty<T>({y.numel()}) : Tensor<T>();
  T* won = raw::mutable_data_or_null(winners);
  parallel_for(batch, p.in_size(), [&, out = y.mutable_data()](Range images) {
    const Index at = images.begin * p.out_size();
    kernels::poolings<T>().forward(p, images.size(), out + at, kernels::advanced(won, at),
                                   in.data() + images.begin * p.in_size());
  });
  if (needs_grad(x)) {
    record(op, y, {x}, [p, order, winners, shape = x.shape()](const Tensor<T>& dy, Grads<T>& grads) {
      const Tensor<T> g = raw::dense(dy, order);
      Tensor<T> dx = empty<T>(shape, order);
      parallel_for(shape[0], p.in_size(), [&, out = dx.mutable_data()](Range images) {
        const Index at = images.begin * p.out_size();
        kernels::poolings<T>().backward(p, images.size(), out + images.begin * p.in_size(), g.data() + at,
                                        kernels::advanced(raw::data_or_null(winners), at));
      });
      grads.add(0, std::move(dx));
    });
  }
  return contiguous(y, x.order());
}

template <class T>
Tensor<T> sliding_pool(const char* op, bool max, Index dims, const Tensor<T>& x, Size2 kernel,
                       const PoolOptions& options) {
  check_images(op, x.shape(), dims);
  const auto window = [&](Index size, Index extent, Index stride, Index pad) {
    if (2 * pad > extent) {
      fail<ShapeError>(op, "padding ", pad, " must be at most half of the kernel ", extent);
    }
    return slide(op, x.shape(),
                 {.size = size, .kernel = extent, .stride = stride == 0 ? extent : stride, .pad = pad}, pad);
  };
  return pool(op, x,
              {max, x.dim(1),
               dims == 1 ? kernels::Window{}
                         : window(x.dim(2), kernel.height, options.stride.height, options.padding.height),
               window(x.dim(-1), kernel.width, options.stride.width, options.padding.width)});
}

template <class T>
Tensor<T> adaptive_pool(const char* op, bool max, Index dims, const Tensor<T>& x, Size2 size) {
  check_images(op, x.shape(), dims);
  const auto window = [&](Index from, Index to) {
    if (from < 1 || to < 1) fail<ShapeError>(op, "cannot pool x ", x.shape(), " to a size of ", to);
    return kernels::Window{from, to, 0};
  };
  return pool(op, x,
              {max, x.dim(1), dims == 1 ? window(1, 1) : window(x.dim(2), size.height),
               window(x.dim(-1), size.width)});
}

}  // namespace detail

// max_pool1d, max_pool2d, avg_pool1d and avg_pool2d take a kernel size; padding counts as zeros in an
// average. adaptive_max_pool1d and the like take the size of the result.
#define EGO_POOLS(name, max, dims)                                                    \
  template <std::floating_point T>                                                    \
  Tensor<T> name(const Tensor<T>& x, Size2 kernel, const PoolOptions& options = {}) { \
    return detail::sliding_pool(#name, max, dims, x, kernel, options);                \
  }                                                                                   \
  template <std::floating_point T>                                                    \
  Tensor<T> adaptive_##name(const Tensor<T>& x, Size2 size) {                         \
    return detail::adaptive_pool("adaptive_" #name, max, dims, x, size);              \
  }
EGO_POOLS(max_pool1d, true, 1)
EGO_POOLS(max_pool2d, true, 2)
EGO_POOLS(avg_pool1d, false, 1)
EGO_POOLS(avg_pool2d, false, 2)
#undef EGO_POOLS

}  // namespace ego
