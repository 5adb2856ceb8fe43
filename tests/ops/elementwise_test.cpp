#include "ego/ops/dropout.hpp"
#include "ego/ops/order.hpp"
#include "ego/ops/reduce.hpp"

#include "support/op_table.hpp"

namespace ego::testing {
namespace {

template <class T>
Tensor<T> seeded_dropout(const Tensor<T>& x) {
  Rng rng(3);
  return dropout(contiguous(x), 0.3, rng);  // the mask follows the order in memory
}

template <class T>
Tensor<T> compound(Tensor<T> a, const Tensor<T>& b) {
  a += b;
  a *= b;
  a -= 2;
  return a /= 3;
}

/// Values in steps of a half, so that many are equal.
template <class T>
Tensor<T> coarse(const Tensor<T>& x) {
  return cast<T>(cast<Index>(x * 2)) / 2 + (x - x.detach());
}

TEST_CASE("op table: arithmetic") {
  row("add", {{3, 19}, {3, 19}}, OP(x[0] + x[1]));
  row("add broadcast", {{3, 1, 5}, {2, 1}}, OP(x[0] + x[1]));
  row("add to itself", {{3, 7}}, OP(x[0] + x[0]));
  row("subtract", {{7}, {3, 7}}, OP(x[0] - x[1]));
  row("multiply", {{2, 3, 5}, {3, 1}}, OP(x[0] * x[1]));
  row("multiply by rank 0", {{3, 7}, {}}, OP(x[0] * x[1]));
  row("divide", {{3, 7}, within(0.5, 2, {7})}, OP(x[0] / x[1]));
  row("negate", {{3, 7}}, OP(-x[0]));
  row("with numbers", {within(0.5, 2, {3, 7})}, OP((2 - x[0]) * 3 + 1 / x[0]));
  row("compound assignment", {{3, 7}, {7}}, OP(compound(x[0], x[1])));
  row("maximum", {{3, 7}, {7}}, OP(maximum(x[0], x[1])));
  row("minimum", {{3, 1}, {3, 7}}, OP(minimum(x[0], x[1])));
  row("maximum with ties", {{3, 7}, {3, 7}}, OP(maximum(coarse(x[0]), coarse(x[1]))), {.differences = false});
  large_row("long add", {{50021}, {50021}}, OP(x[0] + x[1]));
  large_row("multiply by channel", {{5, 19, 23, 25}, {19, 1, 1}}, OP(x[0] * x[1]));
  large_row("subtract transposed", {{211, 253}, {253, 211}}, OP(x[0] - transpose(x[1])));
}

TEST_CASE("op table: functions of one value") {
  row("relu", {{3, 19}}, OP(relu(x[0])));
  row("gelu", {within(-4, 4, {3, 19})}, OP(gelu(x[0])));
  row("silu", {within(-4, 4, {3, 19})}, OP(silu(x[0])));
  row("sigmoid", {within(-4, 4, {3, 19})}, OP(sigmoid(x[0])));
  row("tanh", {within(-4, 4, {3, 19})}, OP(tanh(x[0])));
  row("softplus", {within(-4, 4, {3, 19})}, OP(softplus(x[0])));
  row("exp", {{3, 19}}, OP(exp(x[0])));
  row("log", {within(0.1, 4, {3, 19})}, OP(log(x[0])));
  row("sqrt", {within(0.1, 4, {3, 19})}, OP(sqrt(x[0])));
  row("rsqrt", {within(0.1, 4, {3, 19})}, OP(rsqrt(x[0])));
  row("abs", {{3, 19}}, OP(abs(x[0])));
  row("square", {{3, 19}}, OP(square(x[0])));
  row("sin", {within(-4, 4, {3, 7})}, OP(sin(x[0])));
  row("cos", {within(-4, 4, {3, 7})}, OP(cos(x[0])));
  row("pow", {within(0.1, 2, {3, 7})}, OP(pow(x[0], 1.5) + pow(x[0], 2) + pow(x[0], 0)));
  row("clamp", {{3, 19}}, OP(clamp(x[0], -0.5, 0.25)));
  row("leaky_relu", {{3, 19}}, OP(leaky_relu(x[0], 0.25)));
  row("elu", {within(-4, 4, {3, 7})}, OP(elu(x[0], 0.5)));
  row("hardswish", {within(-4, 4, {3, 7})}, OP(hardswish(x[0])));
  large_row("long gelu", {within(-6, 6, {3, 17, 23, 29})}, OP(gelu(x[0])));
  large_row("dropout", {{131, 257}}, OP(seeded_dropout(x[0])));
}

TEST_CASE("op table: masks") {
  row("less and greater", {{3, 19}, {19}}, OP(cast<T>((x[0] < x[1]) | (x[0] > 0.5))));
  row("at most and at least", {{3, 19}}, OP(cast<T>((coarse(x[0]) <= 0) & !(coarse(x[0]) >= 0))));
  row("equal and unequal", {{3, 19}, {3, 1}}, OP(cast<T>((coarse(x[0]) == coarse(x[1])) & (x[0] != 0))));
  row("isfinite", {{3, 7}}, OP(cast<T>(isfinite(log(x[0].detach())))));
  row("where", {{3, 19}, {19}}, OP(where(mask(x[0].shape()), x[0], x[1])));
  row("where broadcast", {{3, 1}, {}}, OP(where(mask({7}), x[0], x[1])));
  row("masked_fill", {{3, 19}}, OP(masked_fill(x[0], mask({x[0].dim(1)}), 2)));
}

TEST_CASE("op table: reductions") {
  row("sum", {{3, 19}}, OP(sum(x[0])));
  row("sum over axes", {{3, 2, 5, 7}}, OP(sum(x[0], {0, -2})));
  row("sum of rank 0", {{}}, OP(sum(x[0])));
  row("mean", {{3, 5, 7}}, OP(mean(x[0], 1, true)));
  row("max", {{3, 19}}, OP(max(x[0], -1)));
  row("max with ties", {{3, 7}}, OP(max(coarse(x[0]), 1)), {.differences = false});
  row("min", {{3, 5, 7}}, OP(min(x[0], {0, 2}, true)));
  row("variance", {{3, 19}}, OP(variance(x[0], 1)));
  row("deviation", {{5, 7}}, OP(deviation(x[0], 0, true, 0)));
  row("norm", {{3, 19}}, OP(norm(x[0], 1)));
  row("normalize", {{5, 7}}, OP(normalize(x[0], 0)));
  row("logsumexp", {within(-9, 9, {3, 19})}, OP(logsumexp(x[0], 1)));
  large_row("long sum", {within(0, 1, {100003})}, OP(sum(x[0])));
  large_row("long column means", {{2003, 37}}, OP(mean(x[0], 0)));
  large_row("many short sums", {{2003, 37}}, OP(sum(x[0], 1)));
  large_row("long norms", {{3, 20011}}, OP(norm(x[0], 1)));
  large_row("long max", {{3, 20011}}, OP(max(x[0], 1)));
  large_row("long min by channel", {{7, 19, 301}}, OP(min(x[0], {0, 2})));
}

TEST_CASE("op table: order") {
  row("argmax", {{3, 19}}, OP(cast<T>(argmax(x[0]))));
  row("argmin with ties", {{7, 5}}, OP(cast<T>(argmin(coarse(x[0]), 0))));
  row("topk", {{3, 19}}, OP(topk(x[0], 4).values));
  row("topk smallest indices", {{7, 5}}, OP(cast<T>(topk(x[0], 2, 0, false).indices)));
  row("sort", {{3, 7}}, OP(sort(x[0]).values));
  row("sort is stable", {{3, 19}}, OP(cast<T>(sort(coarse(x[0]), 1, true).indices)));
  row("cumsum", {{3, 7}}, OP(cumsum(x[0])));
  row("cumsum from the end", {{3, 5, 2}}, OP(cumsum(x[0], 1, true)));
  large_row("long topk", {{37, 401}}, OP(topk(x[0], 9).values));
}

}  // namespace
}  // namespace ego::testing
