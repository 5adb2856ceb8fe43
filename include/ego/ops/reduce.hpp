#pragma once

#include <initializer_list>

#include "ego/ops/compare.hpp"
#include "ego/ops/unary.hpp"
#include "ego/tensor/views.hpp"

namespace ego {

/// One axis, a list of them, or by default all.
struct Axes {
  Dims list;

  Axes() = default;
  Axes(Index axis) : list{axis} {}
  Axes(std::initializer_list<Index> axes) : list(axes) {}
};

namespace detail {

/// A reduction's result shape, with its reduced axes kept at size 1 and as the caller gets it.
struct Reduced {
  Shape kept, shape;
  Index count = 1;  // of inputs behind each output

  Reduced(const char* op, const Shape& input, const Axes& axes, bool keep) : kept(input) {
    std::array<bool, kMaxRank> named{};
    for (const Index axis : axes.list.rank() > 0 ? axes.list : all_axes(input.rank())) {
      if (std::exchange(named[checked_axis(op, axis, input)], true)) {
        fail<ShapeError>(op, "axes ", axes.list, " name one axis of ", input, " twice");
      }
      count *= std::exchange(kept[axis], 1);
    }
    for (Index axis = 0; axis < input.rank(); ++axis) {
      if (keep || !named[axis]) shape.push_back(kept[axis]);
    }
  }

  template <class T>
  Tensor<T> run(const char* op, kernels::Reduction r, const Tensor<T>& x, Scalar<T> scale = 1) const {
    const OpScope scope(op, {.bytes = x.bytes()});
    return reshape(raw::reduce(r, x, kept, scale), shape);
  }
};

template <class T>
Tensor<T> scaled_sum(const char* op, const Tensor<T>& x, const Reduced& to, T scale) {
  return recorded(op, to.run(op, kernels::Reduction::sum, x, scale), x,
                  [kept = to.kept, shape = x.shape(), scale](const Tensor<T>& dy, Grads<T>& grads) {
                    grads.add(0, expand(reshape(scale == 1 ? dy : dy * scale, kept), shape));
                  });
}

template <class T>
Tensor<T> extreme(const char* op, kernels::Reduction r, const Tensor<T>& x, const Reduced& to) {
  if (to.count == 0) fail<ShapeError>(op, "x ", x.shape(), " is empty along a reduced axis");
  Tensor<T> y = to.run(op, r, x);
  if (needs_grad(x)) {
    const Saved<T> input(x), out(y);
    record(op, y, {x}, [kept = to.kept, input, out](const Tensor<T>& dy, Grads<T>& grads) {
      const Tensor<T> winners = cast<T>(input.get() == reshape(out.get(), kept));
      grads.add(0, winners * (reshape(dy, kept) / raw::reduce(kernels::Reduction::sum, winners, kept)));
    });
  }
  return y;
}

}  // namespace detail

// With `keep`, reduced axes stay, at size 1.

template <std::floating_point T>
Tensor<T> sum(const Tensor<T>& x, const Axes& axes = {}, bool keep = false) {
  return detail::scaled_sum<T>("sum", x, {"sum", x.shape(), axes, keep}, 1);
}

/// NaN for no values, as in PyTorch.
template <std::floating_point T>
Tensor<T> mean(const Tensor<T>& x, const Axes& axes = {}, bool keep = false) {
  const detail::Reduced to("mean", x.shape(), axes, keep);
  return detail::scaled_sum<T>("mean", x, to, 1 / static_cast<T>(to.count));
}

/// PyTorch's amax: ties share the gradient. Throws for no values.
template <std::floating_point T>
Tensor<T> max(const Tensor<T>& x, const Axes& axes = {}, bool keep = false) {
  return detail::extreme("max", kernels::Reduction::max, x, {"max", x.shape(), axes, keep});
}

template <std::floating_point T>
Tensor<T> min(const Tensor<T>& x, const Axes& axes = {}, bool keep = false) {
  return detail::extreme("min", kernels::Reduction::min, x, {"min", x.shape(), axes, keep});
}

/// The squared deviations over their count less `correction`.
template <class T>
Tensor<T> variance(const Tensor<T>& x, const Axes& axes = {}, bool keep = false, Index correction = 1) {
  const detail::Reduced to("variance", x.shape(), axes, keep);
  return detail::scaled_sum<T>("variance", square(x - mean(x, axes, true)), to,
                               1 / static_cast<T>(std::max<Index>(to.count - correction, 0)));
}

template <class T>
Tensor<T> deviation(const Tensor<T>& x, const Axes& axes = {}, bool keep = false, Index correction = 1) {
  return sqrt(variance(x, axes, keep, correction));
}

/// The Euclidean norm. Its gradient at zero is zero.
template <std::floating_point T>
Tensor<T> norm(const Tensor<T>& x, const Axes& axes = {}, bool keep = false) {
  const detail::Reduced to("norm", x.shape(), axes, keep);
  Tensor<T> y = sqrt(to.run("norm", kernels::Reduction::sum_of_squares, x));
  if (needs_grad(x)) {
    const Saved<T> input(x), out(y);
    record("norm", y, {x}, [kept = to.kept, input, out](const Tensor<T>& dy, Grads<T>& grads) {
      grads.add(0, input.get() * reshape(masked_fill(dy / out.get(), out.get() == 0, 0), kept));
    });
  }
  return y;
}

/// x scaled to unit length along an axis.
template <class T>
Tensor<T> normalize(const Tensor<T>& x, Index axis = -1, Scalar<T> epsilon = 1e-12F) {
  return x / clamp(norm(x, axis, true), epsilon);
}

template <class T>
Tensor<T> logsumexp(const Tensor<T>& x, const Axes& axes = {}, bool keep = false) {
  Tensor<T> top = max(x.detach(), axes, true);
  top = masked_fill(top, !isfinite(top), 0);
  const Tensor<T> y = log(sum(exp(x - top), axes, keep));
  return y + reshape(top, y.shape());
}

}  // namespace ego
