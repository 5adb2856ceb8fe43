#pragma once

#include <algorithm>
#include <cmath>

#include "ego/ops/reduce.hpp"
#include "ego/ops/softmax.hpp"

// Losses. Each is one op on the tape and gives a mean, as a scalar; with nothing to average it gives 0.
namespace ego {

/// The label that cross_entropy() leaves out, as in PyTorch.
inline constexpr Index kIgnored = -100;

namespace detail {

/// The positions that a loss counts, and the share of each in its mean.
template <class T>
struct Counted {
  Tensor<bool> ignored;
  T share;

  Counted(const char* op, const Shape& x, const Shape& target, const Tensor<bool>& ignore) : ignored(ignore) {
    if (x != target) fail<ShapeError>(op, "x ", x, " and the target ", target, " must have the same shape");
    if (ignore.defined()) {
      ignored = ignore.view(x, broadcast_strides(op, ignore.shape(), ignore.strides(), x));
    }
    share = 1 / static_cast<T>(std::max<Index>(x.numel() - (ignore.defined() ? count_true(ignored) : 0), 1));
  }

  Tensor<T> kept(const Tensor<T>& terms) const {
    return ignored.defined() ? masked_fill(terms, ignored, 0) : terms;
  }
  Tensor<T> mean(const char* op, kernels::Reduction r, const Tensor<T>& terms) const {
    return Reduced(op, terms.shape(), {}, false).run(op, r, terms, share);
  }
};

/// The mean of f(x - target), for f = abs or square.
template <class T>
Tensor<T> distance(const char* op, Unary f, const Tensor<T>& x, const Tensor<T>& target,
                   const Tensor<bool>& ignore) {
  const Counted<T> counted(op, x.shape(), target.shape(), ignore);
  const Tensor<T> error = counted.kept(x.detach() - target.detach());
  Tensor<T> y = counted.mean(
      op, f == Unary::abs ? kernels::Reduction::sum_of_abs : kernels::Reduction::sum_of_squares, error);
  if (needs_grad(x, target)) {
    record(op, y, {x, target}, [f, error, share = counted.share](const Tensor<T>& dy, Grads<T>& grads) {
      Tensor<T> dx = f == Unary::square ? error * (dy * (2 * share))
                                        : unary_backward(f, expand(dy * share, error.shape()), error);
      if (grads.wanted(1)) grads.add(1, -dx);
      grads.add(0, std::move(dx));
    });
  }
  return y;
}

}  // namespace detail

// `ignore`, which broadcasts to x, marks positions that count for nothing.

template <std::floating_point T>
Tensor<T> mse_loss(const Tensor<T>& x, const Tensor<T>& target, const Tensor<bool>& ignore = {}) {
  return detail::distance("mse_loss", Unary::square, x, target, ignore);
}

/// EgoAdapt's loss on features (Eq. 3).
template <std::floating_point T>
Tensor<T> l1_loss(const Tensor<T>& x, const Tensor<T>& target, const Tensor<bool>& ignore = {}) {
  return detail::distance("l1_loss", Unary::abs, x, target, ignore);
}

/// From logits, against targets between 0 and 1. The targets get no gradient.
template <std::floating_point T>
Tensor<T> binary_cross_entropy(const Tensor<T>& logits, const Tensor<T>& target,
                               const Tensor<bool>& ignore = {}) {
  constexpr const char* kOp = "binary_cross_entropy";
  const detail::Counted<T> counted(kOp, logits.shape(), target.shape(), ignore);
  const Tensor<T> x = logits.detach(), t = target.detach();
  Tensor<T> y = counted.mean(kOp, kernels::Reduction::sum, counted.kept(softplus(x) - x * t));
  if (needs_grad(logits)) {
    const Tensor<T> slope = counted.kept(sigmoid(x) - t);
    record(kOp, y, {logits}, [slope, share = counted.share](const Tensor<T>& dy, Grads<T>& grads) {
      grads.add(0, slope * (dy * share));
    });
  }
  return y;
}

struct CrossEntropyOptions {
  double smoothing = 0;  // this share of the target is spread over all classes
  Index ignore = kIgnored;
};

/// logits [..., classes] against labels [...] (Eq. 5). Unlike in PyTorch, classes are the last axis.
template <std::floating_point T>
Tensor<T> cross_entropy(const Tensor<T>& logits, const Tensor<Index>& labels,
                        CrossEntropyOptions options = {}) {
  if (logits.rank() == 0 || logits.shape().without(logits.rank() - 1) != labels.shape()) {
    fail<ShapeError>("cross_entropy", "labels ", labels.shape(), " must have the shape of logits ",
                     logits.shape(), " without its last axis");
  }
  if (!(options.smoothing >= 0 && options.smoothing <= 1)) {
    fail("cross_entropy", "smoothing must be from 0 to 1, not ", options.smoothing);
  }
  const OpScope scope("cross_entropy", {.bytes = logits.bytes() + labels.bytes()});
  const Index classes = logits.dim(-1), rows = labels.numel();
  const Tensor<Index> targets = raw::clone(labels, all_axes(labels.rank()));
  const Tensor<T> log_p = raw::softmax({.log = true}, logits).view({rows, classes}, {classes, 1});
  const Tensor<T> row_sums = options.smoothing > 0 ? raw::sum_to(log_p, {rows, 1}) : Tensor<T>();
  const double on = 1 - options.smoothing;
  const double spread = options.smoothing / static_cast<double>(std::max<Index>(classes, 1));

  double total = 0, count = 0;
  for (Index i = 0; i < rows; ++i) {
    const Index label = targets.data()[i];
    if (label == options.ignore) continue;
    if (label < 0 || label >= classes) {
      fail("cross_entropy", "label ", label, " is not one of the ", classes, " classes");
    }
    total -= on * log_p.data()[i * classes + label] + (row_sums.defined() ? spread * row_sums.data()[i] : 0);
    ++count;
  }
  count = std::max(count, 1.0);

  auto backward = [=, shape = logits.shape()](const Tensor<T>& dy, Grads<T>& grads) {
    // dx = (p - target) / count, written over log p row by row.
    const T scale = dy.item() / static_cast<T>(count), floor = static_cast<T>(spread);
    raw::for_rows(log_p, [&, dx = log_p.mutable_data()](kernels::Extent e, Index at) {
      const auto& kernel = kernels::elementwise<T>();
      for (Index i = at / classes; i < at / classes + e.rows; ++i) {
        const kernels::Matrix<T> row{dx + i * classes};
        const Index label = targets.data()[i];
        if (label == options.ignore) {
          std::fill_n(row.data, classes, T{0});
          continue;
        }
        kernel.unary(Unary::exp, {1, classes}, row, row);
        row.data[label] -= static_cast<T>(on);
        if (floor > 0) kernel.binary(kernels::Binary::subtract, {1, classes}, row, row, {&floor, 0, 0});
        kernel.binary(kernels::Binary::multiply, {1, classes}, row, row, {&scale, 0, 0});
      }
    });
    grads.add(0, log_p.view(shape, dense_strides(shape)));
  };
  const Tensor<T> y = raw::scalar(static_cast<T>(total / count));
  return detail::recorded("cross_entropy", y, logits, std::move(backward));
}

/// Knowledge distillation (Eq. 4): KL(teacher || student) between both softened by the temperature, times
/// its square, which keeps the gradient's scale. Logits are [..., classes]; the teacher's get no gradient.
template <std::floating_point T>
Tensor<T> kd_loss(const Tensor<T>& student, const Tensor<T>& teacher, double temperature = 1) {
  if (student.rank() == 0 || student.shape() != teacher.shape()) {
    fail<ShapeError>("kd_loss", "the student's logits ", student.shape(), " and the teacher's ",
                     teacher.shape(), " must be [..., classes] alike");
  }
  if (!is_finite(temperature) || temperature <= 0) {
    fail("kd_loss", "the temperature must be above 0, not ", temperature);
  }
  const OpScope scope("kd_loss", {.bytes = 2 * student.bytes()});
  const kernels::Softmax softened{1 / temperature, true};
  const Tensor<T> log_q = raw::softmax(softened, student), log_p = raw::softmax(softened, teacher);
  const Tensor<T> p = exp(log_p);
  const Index rows = std::max<Index>(student.shape().without(student.rank() - 1).numel(), 1);
  const auto scale = static_cast<T>(temperature / static_cast<double>(rows));
  const Tensor<T> y =
      sum(masked_fill(p * (log_p - log_q), p == 0, 0)) * (scale * static_cast<T>(temperature));
  return detail::recorded("kd_loss", y, student, [=](const Tensor<T>& dy, Grads<T>& grads) {
    grads.add(0, (exp(log_q) - p) * (dy * scale));
  });
}

/// EgoAdapt's efficiency penalty (Eq. 12) on gates [batch, segments, choices]. An example that was
/// `correct` [batch] pays the sum of lambda[k] * usage[k]^2, where usage is the mean gate over segments.
/// A wrong one pays gamma, which has no gradient.
template <std::floating_point T>
Tensor<T> efficiency_penalty(const Tensor<T>& gates, const Tensor<bool>& correct, const Tensor<T>& lambda,
                             double gamma) {
  if (gates.rank() != 3 || gates.dim(1) == 0 || correct.shape() != Shape{gates.dim(0)} ||
      lambda.shape() != Shape{gates.dim(2)}) {
    fail<ShapeError>("efficiency_penalty", "gates ", gates.shape(), ", correct ", correct.shape(),
                     " and lambda ", lambda.shape(),
                     " must be [batch, segments, choices], [batch] and [choices]");
  }
  const OpScope scope("efficiency_penalty", {.bytes = gates.bytes()});
  const Index batch = gates.dim(0), choices = gates.dim(2);
  const double share = 1 / static_cast<double>(std::max<Index>(batch, 1));
  const Tensor<T> usage = mean(gates.detach(), 1, true);
  double total = gamma * static_cast<double>(batch - count_true(correct));
  const Tensor<T> slope = generate<T>(usage.shape(), [&](Index i) {
    const double used = usage.at({i / choices, 0, i % choices});
    const double price = correct.at({i / choices}) ? lambda.at({i % choices}) : 0;
    total += price * used * used;
    return 2 * price * used * share / static_cast<double>(gates.dim(1));
  });
  const Tensor<T> y = raw::scalar(static_cast<T>(total * share));
  const Shape shape = gates.shape();
  return detail::recorded("efficiency_penalty", y, gates, [=](const Tensor<T>& dy, Grads<T>& grads) {
    grads.add(0, expand(slope * dy, shape));
  });
}

}  // namespace ego
