#include "ego/ops/attention.hpp"
#include "ego/ops/recurrent.hpp"

#include "support/op_table.hpp"

// The ops that are built on matrix products.
namespace ego::testing {
namespace {

using enum Unary;

/// x, weight, bias and, if there is a fourth input, a residual.
Op layer(Activation act) { return OP(linear(x[0], x[1], {x[2], act, x.size() > 3 ? x[3] : Tensor<T>()})); }

/// q, k, v and perhaps a bias, or the three in one input. With `padded`, a third of the keys are hidden.
Op attend(Index heads, const AttentionMask& visible = {}, bool padded = false) {
  return Op::of([=]<class T>(const Tensors<T>& x) {
    AttentionMask hidden = visible;
    if (padded) hidden.padding = mask(x[x.size() > 1 ? 1 : 0].shape().without(2));
    if (x.size() == 1) return self_attention(x[0], heads, hidden);
    return attention(x[0], x[1], x[2], heads, hidden, x.size() > 3 ? x[3] : Tensor<T>());
  });
}

/// x, four tensors for each direction, and perhaps h and c. Gives the outputs and the last state.
Op recur(Cell cell) {
  return Op::of([=]<class T>(const Tensors<T>& x) {
    std::vector<RecurrentWeights<T>> weights;
    std::size_t i = 1;
    for (; i + 4 <= x.size(); i += 4) weights.push_back({x[i], x[i + 1], x[i + 2], x[i + 3]});
    RecurrentState<T> state;
    if (i < x.size()) state.h = x[i];
    if (i + 1 < x.size()) state.c = x[i + 1];
    const Tensor<T> y = recurrent(cell, x[0], weights, state);
    return cell == Cell::lstm ? joined<T>({y, state.h, state.c}) : joined<T>({y, state.h});
  });
}

/// recur()'s inputs for x [batch, steps, inputs], with weights small enough that rounding errors die away.
std::vector<Input> recurrent_inputs(Cell cell, const Input& x, Index hidden, Index directions) {
  const Index wide = kernels::gate_count(cell) * hidden;
  std::vector<Input> inputs{x};
  for (Index direction = 0; direction < directions; ++direction) {
    inputs.insert(inputs.end(), {within(-0.2, 0.2, {wide, x.shape[2]}), within(-0.2, 0.2, {wide, hidden}),
                                 Input{wide}, Input{wide}});
  }
  inputs.push_back({directions, x.shape[0], hidden});
  return inputs;
}

TEST_CASE("op table: linear") {
  row("linear", {{3, 7}, {5, 7}}, OP(linear(x[0], x[1])));
  row("linear of a vector", {{7}, {5, 7}, {5}}, layer(identity));
  row("linear relu", {{2, 3, 7}, {5, 7}, {5}}, layer(relu));
  row("linear gelu add", {{2, 3, 7}, {5, 7}, {5}, {2, 3, 5}}, layer(gelu));
  row("linear tanh broadcast add", {{2, 3, 7}, {5, 7}, {5}, {3, 1}}, layer(tanh));
  row("linear adds its input", {{3, 5}, {5, 5}}, OP(linear(x[0], x[1], {.add = x[0]})));
  row("linear on rows of a weight", {{3, 7}, {9, 7}}, OP(linear(x[0], Weight(x[1]).rows(2, 5))));
  large_row("linear in blocks", {{21, 401}, {397, 401}, {397}, {21, 397}}, layer(silu));
  large_row("linear relu in depth", {{53, 787}, {67, 787}, {67}, {53, 67}}, layer(relu));
  large_row("linear of many rows", {{3, 701, 33}, {17, 33}, {17}}, layer(gelu));
  large_row("linear of one row", {{1, 301}, {419, 301}, {419}}, layer(identity));
  large_row("linear of whole tiles", {{96, 128}, {192, 128}, {192}}, layer(identity));
}

TEST_CASE("op table: matmul") {
  const Op product = OP(matmul(x[0], x[1]));
  row("matmul", {{3, 7}, {7, 5}}, product);
  row("matmul of vectors", {{7}, {7}}, product);
  row("matmul vector left", {{7}, {2, 7, 5}}, product);
  row("matmul vector right", {{2, 3, 7}, {7}}, product);
  row("matmul shared right", {{2, 3, 7}, {7, 5}}, product);
  row("matmul shared left", {{3, 7}, {2, 7, 5}}, product);
  row("matmul broadcast", {{2, 1, 3, 5}, {4, 5, 3}}, product);
  large_row("matmul threads by rows", {{401, 67}, {67, 35}}, product);
  large_row("matmul threads by columns", {{7, 131}, {131, 811}}, product);
  large_row("matmul threads by depth", {{19, 3001}, {3001, 23}}, product);
  large_row("matmul threads by batch", {{13, 37, 41}, {13, 41, 43}}, product);
  large_row("matmul of a few large", {{2, 101, 97}, {2, 97, 103}}, product);
  large_row("matmul reads b in place", {{17, 401}, {401, 64}}, product);
  large_row("matmul in blocks of packed rows", {{57, 259}, {259, 1069}}, product);
}

TEST_CASE("op table: attention") {
  row("attention", {{2, 3, 6}, {2, 5, 6}, {2, 5, 6}}, attend(2));
  row("attention padding", {{2, 3, 6}, {2, 5, 6}, {2, 5, 6}}, attend(2, {}, true));
  row("attention causal cache", {{2, 3, 6}, {2, 5, 6}, {2, 5, 6}}, attend(2, {.causal = true}));
  row("attention causal few keys", {{2, 5, 6}, {2, 3, 6}, {2, 3, 6}}, attend(2, {.causal = true}));
  row("attention window", {{1, 7, 6}, {1, 7, 6}, {1, 7, 6}}, attend(2, {.window = 2}));
  row("attention causal bias", {{2, 5, 6}, {2, 7, 6}, {2, 7, 6}, {2, 3}}, attend(2, {true, 3}));
  row("attention bias of a long window", {{2, 2, 6}, {2, 2, 6}, {2, 2, 6}, {2, 11}},
      attend(2, {.window = 6}));
  large_row("long bias", {{2, 77, 10}, {2, 108, 10}, {2, 108, 10}, {2, 32}}, attend(2, {true, 32}, true));
  large_row("long bias, both ways", {{1, 99, 10}, {1, 99, 10}, {1, 99, 10}, {2, 13}},
            attend(2, {.window = 7}));
  row("self_attention", {{2, 5, 18}}, attend(2));
  row("self_attention all masks", {{2, 7, 18}}, attend(2, {true, 2}, true));
  large_row("long attention", {within(-3, 3, {1, 401, 42})}, attend(2));
  large_row("attention of one query", {{2, 1, 288}, {2, 77, 288}, {2, 77, 288}}, attend(2));
  large_row("the same with a bias", {{2, 1, 32}, {2, 9, 32}, {2, 9, 32}, {2, 5}}, attend(2, {true, 5}));
  large_row("long causal attention", {{2, 131, 102}}, attend(2, {.causal = true}, true));
  large_row("long window", {{1, 211, 48}}, attend(1, {.window = 19}));
  large_row("long cache", {{1, 71, 10}, {1, 203, 10}, {1, 203, 10}}, attend(2, {true, 37}, true));
  large_row("many queries", {{1, 203, 10}, {1, 41, 10}, {1, 41, 10}}, attend(2, {true, 9}));
  large_row("wide heads", {{3, 17, 384}}, attend(2));
}

TEST_CASE("op table: recurrent") {
  using enum Cell;
  row("lstm", {{2, 5, 4}, {12, 4}, {12, 3}, {12}, {12}}, recur(lstm));
  row("lstm with state", {{2, 5, 4}, {12, 4}, {12, 3}, {12}, {12}, {1, 2, 3}, {1, 2, 3}}, recur(lstm));
  row("lstm bidirectional",
      {{3, 5, 1}, {8, 1}, {8, 2}, {8}, {8}, {8, 1}, {8, 2}, {8}, {8}, {2, 3, 2}, {2, 3, 2}}, recur(lstm));
  row("gru", {{2, 5, 4}, {9, 4}, {9, 3}, {9}, {9}}, recur(gru));
  row("gru bidirectional", {{3, 5, 1}, {6, 1}, {6, 2}, {6}, {6}, {6, 1}, {6, 2}, {6}, {6}, {2, 3, 2}},
      recur(gru));
  large_row("wide lstm", recurrent_inputs(lstm, {7, 23, 19}, 37, 1), recur(lstm));
  large_row("wide lstm, both ways", recurrent_inputs(lstm, {5, 17, 16}, 32, 2), recur(lstm));
  large_row("wide gru, both ways", recurrent_inputs(gru, {5, 17, 19}, 37, 2), recur(gru));
  large_row("long gru", recurrent_inputs(gru, {1, 201, 5}, 17, 1), recur(gru));
}

}  // namespace
}  // namespace ego::testing
