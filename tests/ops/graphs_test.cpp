// Random graphs of ops on random shapes and strides, against the double reference.
#include "ego/ops.hpp"

#include "support/checks.hpp"

namespace ego::testing {
namespace {

/// The same seed grows the same graph in either type. Ops with a kink are left out, where rounding would
/// decide the gradient.
template <class T>
class Graph {
 public:
  explicit Graph(std::uint64_t seed) : rng_(seed) {
    Shape shape;
    for (Index axis = 0, rank = 1 + rng_.below(4); axis < rank; ++axis)
      shape.push_back(size(rank < 3 ? 70 : 10));
    nodes_.push_back(input(shape));
    for (Index i = 0; i < 8; ++i) {
      const Tensor<T> y = grown(nodes_[std::max<Index>(std::ssize(nodes_) - 1 - rng_.below(2), 0)]);
      if (y.rank() > 0 && y.rank() < 6 && y.numel() < 40'000) nodes_.push_back(y);
    }
  }

  /// The last node, then each input's gradient.
  std::vector<Tensor<T>> results() {
    Tensor<T> loss = zeros<T>({});
    for (const Tensor<T>& node : nodes_) loss += sum(node * values(node.shape()));
    loss.backward();
    std::vector<Tensor<T>> all{nodes_.back().detach()};
    for (const Tensor<T>& x : leaves_) all.push_back(x.grad().defined() ? x.grad() : zeros<T>(x.shape()));
    return all;
  }

 private:
  Index size(Index most) { return 1 + rng_.below(most); }
  Tensor<T> values(const Shape& shape) { return cast<T>(rand<float>(shape, rng_) * 2 - 1); }

  /// A view with its axes in any order, and perhaps gaps.
  Tensor<T> input(const Shape& shape) {
    Dims order = all_axes(shape.rank());
    for (Index i = shape.rank() - 1; i > 0; --i) std::swap(order[i], order[rng_.below(i + 1)]);
    const Index axis = rng_.below(shape.rank()), step = size(2), first = rng_.below(3);
    leaves_.push_back(leaf(raw::clone(values(shape.with(axis, first + shape[axis] * step)), order)));
    return slice(leaves_.back(), axis, first, kEnd, step);
  }

  Tensor<T> other_than(const Tensor<T>& x) {
    for (const Tensor<T>& node : nodes_) {
      if (node.shape() == x.shape() && rng_.below(2) == 0) return node;
    }
    const Index axis = rng_.below(x.rank());
    return input(rng_.below(2) == 0 ? x.shape() : x.shape().with(axis, 1));
  }

  Tensor<T> product(const Tensor<T>& x) {
    const Index outputs = size(50);
    const T scale = 1 / std::sqrt(static_cast<T>(x.dim(-1)));
    if (rng_.below(2) == 0) return matmul(x, input({x.dim(-1), outputs})) * scale;
    const Tensor<T> weight = input({outputs, x.dim(-1)}) * scale;
    return linear(x, weight, {input({outputs}), Activation::gelu});
  }

  Tensor<T> convolved(const Tensor<T>& x) {
    const Index groups = rng_.below(3) == 0 ? x.dim(1) : 1, side = 2 * rng_.below(2) + 1,
                filters = groups > 1 ? groups : size(20);
    const Tensor<T> weight = input({filters, x.dim(1) / groups, side, side}) / static_cast<T>(side * 2);
    return conv2d(x, weight, {.stride = size(2), .padding = side / 2, .groups = groups});
  }

  Tensor<T> grown(const Tensor<T>& x) {
    const Index axis = rng_.below(x.rank()), some = rng_.below(x.dim(axis));
    switch (rng_.below(16)) {
      case 0: return x + other_than(x);
      case 1: return x * tanh(other_than(x));
      case 2: return x / (2 + sin(other_than(x)));
      case 3: return some % 2 == 0 ? gelu(x) : sigmoid(x);
      case 4: return softmax(x, axis);
      case 5: return mean(x, axis, some % 2 == 0);
      case 6: return logsumexp(x, axis, true);
      case 7: return movedim(x, axis, -1);
      case 8: return slice(x, axis, some, kEnd, size(3));
      case 9: return cat({x, flip(x, axis)}, axis);
      case 10: return reshape(x, {x.dim(axis), -1});
      case 11: return index_select(x, axis, randint(0, x.dim(axis), {1 + some}, rng_));
      case 12: return x.dim(-1) < 4 ? pad(x, -1, 2, 1) : layer_norm(x, {input({x.dim(-1)}), {}, 0.1});
      case 13:
        return x.rank() == 3 ? attention(x, tanh(x), x, 1, {some % 2 == 0, some % 3}) : cumsum(x, axis) / 8;
      case 14: return x.rank() == 4 ? convolved(x) : unsqueeze(x, axis);
      default: return product(x);
    }
  }

  Rng rng_;
  std::vector<Tensor<T>> nodes_, leaves_;
};

TEST_CASE("random graphs agree with the double reference, forward and backward") {
  for (std::uint64_t seed = 0; seed < 150; ++seed) {
    INFO("seed ", seed);
    const std::vector<Tensor<double>> expected = Graph<double>(seed).results();
    const std::vector<Isa> isas = supported_isas();
    const Machine machine(isas[seed % isas.size()], seed % 3 == 0 ? 3 : 1);
    const std::vector<Tensor<float>> got = Graph<float>(seed).results();
    REQUIRE(got.size() == expected.size());
    for (std::size_t i = 0; i < got.size(); ++i)
      CHECK(distance(got[i], expected[i]) < 2e-4 * (1 + max(abs(expected[i])).item()));
  }
}

}  // namespace
}  // namespace ego::testing
