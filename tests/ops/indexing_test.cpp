#include "ego/ops/images.hpp"
#include "ego/ops/resample.hpp"

#include "support/op_table.hpp"

namespace ego::testing {
namespace {

/// Two different columns in each of three rows.
Tensor<Index> distinct() { return tensor<Index>({3, 2}, {4, 0, 1, 2, 6, 3}); }

TEST_CASE("op table: views") {
  row("clone", {{3, 7}}, OP(clone(x[0])));
  row("contiguous", {{3, 5, 2}}, OP(contiguous(x[0], {2, 0, 1})));
  row("channels_last", {{2, 3, 5}}, OP(channels_last(x[0])));
  row("reshape", {{3, 2, 5}}, OP(reshape(x[0], {5, -1})));
  row("flatten", {{2, 3, 1, 5}}, OP(flatten(x[0], 1, 2)));
  row("unsqueeze", {{3, 7}}, OP(unsqueeze(x[0], -2)));
  row("squeeze", {{3, 1, 7}}, OP(squeeze(x[0], 1)));
  row("permute", {{2, 3, 5}}, OP(permute(x[0], {-1, 0, 1})));
  row("transpose", {{2, 3, 5}}, OP(transpose(x[0])));
  row("movedim", {{2, 3, 5}}, OP(movedim(x[0], 0, -1)));
  row("slice", {{3, 11}}, OP(slice(x[0], 1, 1, -1, 3)));
  row("overlapping slices", {{7, 3}}, OP(slice(x[0], 0, 1) * slice(x[0], 0, -99, -1)));
  row("narrow", {{3, 7}}, OP(narrow(x[0], 1, -5, 3)));
  row("select", {{2, 3, 5}}, OP(select(x[0], 1, -1)));
  row("expand", {{3, 1}}, OP(expand(x[0], {2, x[0].dim(0), 5})));
  row("split", {{3, 7}}, OP(joined(split(x[0], {2, 0, 5}, 1))));
  row("chunk", {{5, 9}}, OP(chunk(x[0], 3, -1)[1]));
  large_row("large transposed copy", {{5, 101, 103}}, OP(contiguous(transpose(x[0]))));
}

TEST_CASE("op table: joining") {
  row("cat", {{2, 3, 5}, {2, 1, 5}, {2, 4, 5}}, OP(cat(x, 1)));
  row("cat with itself", {{3, 7}}, OP(cat({x[0], x[0]})));
  row("stack", {{3, 5}, {3, 5}}, OP(stack(x, -1)));
  row("repeat", {{3, 1, 5}}, OP(repeat(x[0], {2, 3, 1})));
  row("pad", {{3, 5}}, OP(pad(x[0], 1, 2, 1, {.value = 0.5})));
  row("pad replicate", {{2, 3, 5}}, OP(pad(x[0], -1, 3, 2, {Padding::replicate})));
  row("pad reflect", {{2, 3, 5}}, OP(pad(x[0], -1, 4, 2, {Padding::reflect})));
  row("resize linear", {{2, 3, 5}}, OP(resize(x[0], {11})));
  row("resize bilinear", {{1, 2, 7, 3}}, OP(resize(x[0], {4, 5})));
  row("resize up and down", {{1, 2, 3, 19}}, OP(resize(x[0], {5, 1})));
  row("resize nearest", {{1, 2, 7, 3}}, OP(resize(x[0], {4, 5}, Interpolation::nearest)));
}

TEST_CASE("op table: indexing") {
  row("index_select", {{2, 5, 3}}, OP(index_select(x[0], 1, positions({7}, 5))));
  row("index_select last", {{3, 5}}, OP(index_select(x[0], -1, positions({7}, 5))));
  row("index_add", {{5, 3}, {7, 3}}, OP(index_add(x[0], 0, positions({x[1].dim(0)}, 5), x[1])));
  row("embedding", {{5, 7}}, OP(embedding(x[0], positions({2, 3}, 5))));
  row("gather", {{3, 5, 4}}, OP(gather(x[0], 1, positions({x[0].dim(0), 7, 2}, 5))));
  row("scatter", {{3, 7}, {3, 2}}, OP(scatter(x[0], 1, distinct(), x[1])));
  row("scatter_add", {{3, 5}, {7, 5}}, OP(scatter_add(x[0], 0, positions(x[1].shape(), 3), x[1])));
  row("one_hot", {{3, 5}}, OP(one_hot<T>(positions(x[0].shape(), 4), 4)));
  row("nonzero", {{3, 7}}, OP(cast<T>(nonzero(cast<bool>(cast<Index>(x[0] * 2))))));
  row("masked_select", {{3, 7}}, OP(masked_select(x[0], mask({x[0].dim(1)}))));
  row("flip", {{2, 3, 5}}, OP(flip(x[0], 1)));
  large_row("large embedding", {{101, 67}}, OP(embedding(x[0], positions({7, 131}, 101))));
  large_row("large index_select", {{37, 53, 29}}, OP(index_select(x[0], 1, positions({61}, 53))));
}

}  // namespace
}  // namespace ego::testing
