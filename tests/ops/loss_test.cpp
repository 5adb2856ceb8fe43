#include "ego/ops/gumbel.hpp"
#include "ego/ops/loss.hpp"

#include "support/op_table.hpp"

// Softmax, and the losses and samplers that build on it.
namespace ego::testing {
namespace {

/// Against arbitrary labels, of which a third are ignored if `ignoring`.
Op classify(CrossEntropyOptions options = {}, bool ignoring = false) {
  return Op::of([=]<class T>(const Tensors<T>& x) {
    const Shape rows = x[0].shape().without(x[0].rank() - 1);
    const Tensor<Index> labels = positions(rows, x[0].dim(-1));
    return cross_entropy(x[0], ignoring ? masked_fill(labels, mask(rows), options.ignore) : labels, options);
  });
}

Op sampled(GumbelOptions options) { return OP(gumbel_softmax(x[0], constant<T>(x[0].shape()), options)); }

TEST_CASE("op table: softmax") {
  row("softmax", {within(-4, 4, {3, 19})}, OP(softmax(x[0])));
  row("softmax of a middle axis", {{2, 5, 3}}, OP(softmax(x[0], 1)));
  row("log_softmax", {within(-40, 40, {3, 19})}, OP(log_softmax(x[0])));
  row("log_softmax of the first axis", {{5, 3}}, OP(log_softmax(x[0], 0)));
  row("gumbel_softmax soft", {{3, 2, 5}}, sampled({0.7, false}));
  row("gumbel_softmax hard", {{3, 2, 5}}, sampled({0.7, true}), {.differences = false});
  large_row("long softmax", {within(-9, 9, {5, 4099})}, OP(softmax(x[0])));
  large_row("many log_softmax", {{1009, 10}}, OP(log_softmax(x[0])));
}

TEST_CASE("op table: losses") {
  row("mse_loss", {{3, 19}, {3, 19}}, OP(mse_loss(x[0], x[1])));
  row("mse_loss ignoring", {{3, 7}, {3, 7}}, OP(mse_loss(x[0], x[1], mask({x[0].dim(1)}))));
  row("l1_loss", {{3, 19}, {3, 19}}, OP(l1_loss(x[0], x[1])));
  row("l1_loss ignoring", {{3, 7}, {3, 7}}, OP(l1_loss(x[0], x[1], mask(x[0].shape()))));
  row("binary_cross_entropy", {within(-30, 30, {3, 7})},
      OP(binary_cross_entropy(x[0], constant<T>(x[0].shape(), 0, 1))));
  row("binary_cross_entropy ignoring", {{3, 7}},
      OP(binary_cross_entropy(x[0], constant<T>(x[0].shape(), 0, 1), mask(x[0].shape()))));
  row("cross_entropy", {within(-4, 4, {3, 19})}, classify());
  row("cross_entropy of one", {{7}}, classify());
  row("cross_entropy smoothed ignoring", {{3, 5, 7}}, classify({.smoothing = 0.1}, true));
  row("cross_entropy ignoring a class", {{9, 5}}, classify({.ignore = 2}, true));
  row("kd_loss", {within(-4, 4, {2, 3, 7})}, OP(kd_loss(x[0], constant<T>(x[0].shape(), -4, 4), 2.5)));
  row("efficiency_penalty", {within(0, 1, {7, 5, 3})},
      OP(efficiency_penalty(x[0], !mask({x[0].dim(0)}), constant<T>({x[0].dim(2)}, 0, 1), 0.75)));
  large_row("large cross_entropy", {within(-9, 9, {67, 523})}, classify({.smoothing = 0.1}, true));
  large_row("large l1_loss", {{131, 401}, {131, 401}}, OP(l1_loss(x[0], x[1])));
}

}  // namespace
}  // namespace ego::testing
