#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <set>

#include "ego/io/safetensors.hpp"
#include "ego/ops/gradcheck.hpp"
#include "ego/ops/images.hpp"
#include "ego/ops/join.hpp"

#include "support/op_table.hpp"

namespace ego::testing {
namespace {

constexpr Index kUpstreamStream = 40;

enum class Layout { contiguous, channels_last, reversed, padded, stepped };
constexpr std::array kLayoutNames = {"contiguous", "channels-last", "reversed", "padded", "stepped"};
constexpr std::array kViews = {Layout::channels_last, Layout::reversed, Layout::padded, Layout::stepped};

/// Values as a view into a buffer of NaN: a read outside the view spoils the result, and a write shows.
class Guarded {
 public:
  Guarded(const Tensor<double>& values, Layout layout) {
    const Index rank = values.rank(), step = layout == Layout::stepped ? 2 : 1;
    Shape room = values.shape();
    Dims order = all_axes(rank);
    if (layout == Layout::channels_last && rank > 1) order = channels_last_order(rank);
    for (Index axis = 0; axis < rank; ++axis) {
      if (layout == Layout::reversed) order[axis] = rank - 1 - axis;
      if (layout == Layout::padded || layout == Layout::stepped) room[axis] += 1;
    }
    Strides strides = dense_strides(room, order);
    for (Index axis = 0; axis < rank; ++axis) strides[axis] *= step;

    constexpr Index kMargin = 19;  // more than a vector, and off its alignment
    buffer_ = full({room.numel() * step + 2 * kMargin}, std::numeric_limits<float>::quiet_NaN());
    view = buffer_.view(values.shape(), strides, kMargin);
    raw::copy(view, cast<float>(values));
    before_ = clone(buffer_);
  }

  bool intact() const { return std::memcmp(buffer_.raw(), before_.raw(), buffer_.bytes()) == 0; }

  Tensor<float> view;

 private:
  Tensor<float> buffer_, before_;
};

/// Fills waiting blocks with NaN, or a kernel that skips an output would find the last run's answer there.
void poison_pool() {
  for (pool::detail::Arena* arena = pool::detail::arenas; arena != nullptr; arena = arena->next) {
    const std::lock_guard guard(arena->lock);
    for (pool::detail::Block* block : arena->free) {
      for (; block != nullptr; block = block->next) {
        std::memset(static_cast<void*>(block + 1), 0xff, pool::detail::class_bytes(block->size_class));
      }
    }
  }
}

double largest(const Tensor<double>& x) {
  double size = 0;
  for (const double value : to_vector(x)) size = is_finite(value) ? std::max(size, std::abs(value)) : size;
  return size;
}

template <class T>
Tensor<T> gradient_of(const Tensor<T>& x) {
  return x.grad().defined() ? x.grad() : zeros<T>(x.shape());
}

const TensorMap& pytorch_values() {
  static const TensorMap values = load_safetensors(EGO_SOURCE_DIR "/tests/reference/ops.safetensors").tensors;
  return values;
}

/// One way to run a row in float.
struct Run {
  Layout inputs = Layout::contiguous, upstream = Layout::contiguous;
  bool disposable = false;  // the op may overwrite its upstream gradient, as it may inside a network
  unsigned trained = ~0U;   // a bit for each input that requires a gradient
  int passes = 1;           // whose gradients add up
};

/// A row's inputs, and what the double reference makes of them.
class Case {
 public:
  /// With `uniform`, the upstream gradient is one value, broadcast, as it is after a sum.
  Case(const std::vector<Input>& inputs, const Op& op, RowOptions options, bool uniform = false)
      : op_(op), tolerance_(options.tolerance), uniform_(uniform) {
    for (const Input& in : inputs) x.push_back(leaf(sample(in.shape, std::ssize(x), in.low, in.high)));
    y = op(x);
  }

  void differentiate() {
    upstream_ = sample(uniform_ ? Shape{} : y.shape(), kUpstreamStream);
    if (y.requires_grad()) y.backward(expand(upstream_, y.shape()));
    for (const Tensor<double>& input : x) {
      dx.push_back(gradient_of(input));
      gradient_size_ = std::max(gradient_size_, largest(dx.back()));
    }
    if (gradient_size_ < 1e-12) gradient_size_ = largest(upstream_);  // all cancel, as under a summed softmax
  }

  void check_float(const Run& run) const {
    INFO(text(name(active_isa()), ", ", thread_count(), " threads, ", kLayoutNames[int(run.inputs)],
              " inputs, ", kLayoutNames[int(run.upstream)], " upstream, trained bits ",
              run.trained % (1U << x.size()), ", ", run.passes, " passes"));
    std::vector<Guarded> guarded;
    Tensors<float> inputs;
    for (const Tensor<double>& values : x) {
      guarded.emplace_back(values, run.inputs);
      guarded.back().view.set_requires_grad((run.trained >> inputs.size() & 1U) != 0);
      inputs.push_back(guarded.back().view);
    }
    guarded.emplace_back(upstream_, run.upstream);

    Tensors<float> held;
    for (int pass = 1; pass <= run.passes; ++pass) {
      check_pass(inputs, expand(guarded.back().view, y.shape()), run.disposable);
      // The third pass has to leave alone the gradients that a caller still holds.
      for (std::size_t i = 0; pass == 2 && i < x.size(); ++i) held.push_back(gradient_of(inputs[i]));
    }
    for (std::size_t i = 0; i < x.size(); ++i) {
      if (inputs[i].requires_grad()) check_gradient(i, gradient_of(inputs[i]), run.passes);
      if (!held.empty()) check_gradient(i, held[i], 2);
    }
    for (const Guarded& memory : guarded) CHECK(memory.intact());
  }

  void check_pytorch(const std::string& row_name) const {
    INFO("against PyTorch");
    REQUIRE_MESSAGE(pytorch_values().contains(row_name), "run tests/reference/write_references.py");
    const Tensor<double> stored = cast<double>(pytorch_values().at(row_name + "/gradients"));
    CHECK(distance(y, pytorch_values().at(row_name)) <= 1e-6 * largest(y));
    CHECK(distance(joined(dx), stored) <= 1e-6 * gradient_size_);
  }

  Tensors<double> x, dx;
  Tensor<double> y;

 private:
  void check_pass(const Tensors<float>& inputs, const Tensor<float>& upstream, bool disposable) const {
    poison_pool();
    const Tensor<float> result = op_(inputs);
    CHECK(distance(result, y) <= tolerance_ * largest(y));
    if (!result.requires_grad()) return;
    poison_pool();
    if (!disposable) return result.backward(upstream);
    const Tensor<float> loss = zeros({});
    record("loss", loss, {result}, [&](const auto&, auto& grads) { grads.add(0, clone(upstream)); });
    loss.backward();
  }

  void check_gradient(std::size_t input, const Tensor<float>& gradient, int passes) const {
    CAPTURE(input);
    // A gradient that cancels to zero, such as a bias's before a batch norm, has the others' rounding error.
    const double size = largest(dx[input]) > 1e-9 * gradient_size_ ? largest(dx[input]) : gradient_size_;
    CHECK(distance(cast<double>(gradient) / passes, dx[input]) <= tolerance_ * size);
  }

  const Op& op_;
  double tolerance_, gradient_size_ = 0;
  bool uniform_;
  Tensor<double> upstream_;
};

void check_machines(const Case& c) {
  for (const Isa isa : supported_isas()) {
    for (const int threads : {1, 3}) {
      const Machine machine(isa, threads);
      c.check_float({.disposable = threads == 1});
      c.check_float({Layout::channels_last, Layout::channels_last, threads != 1});
    }
    const Machine machine(isa, 1);
    c.check_float({.trained = 0});
    c.check_float({Layout::reversed, Layout::stepped});
    c.check_float({Layout::padded, Layout::padded});
    c.check_float({Layout::stepped, Layout::reversed, true});
  }
  const Machine machine(active_isa(), 3);
  c.check_float({.inputs = Layout::channels_last, .trained = 0});
  c.check_float({.disposable = true, .passes = 3});
  for (std::size_t i = 0; i < c.x.size() && c.x.size() > 1; ++i) c.check_float({.trained = 1U << i});
}

/// Each size in turn becomes 0 wherever it occurs. The op may refuse; if not, backward has to work too.
void check_empty(const std::string& row_name, const std::vector<Input>& inputs, const Op& op) {
  std::set<Index> sizes;
  for (const Input& input : inputs) sizes.insert(input.shape.begin(), input.shape.end());
  // [sizes, rank + 1]: whether PyTorch accepts, then its result's shape.
  const Tensor<Index> stored = cast<Index>(pytorch_values().at(row_name + "/empty"));
  Index attempt = 0;
  for (const Index size : sizes) {
    INFO("with every size of ", size, " set to 0");
    const std::vector<Index> theirs = to_vector(select(stored, 0, attempt++));
    std::vector<Input> emptied = inputs;
    for (Input& input : emptied) {
      for (Index axis = 0; axis < input.shape.rank(); ++axis) input.shape[axis] *= input.shape[axis] != size;
    }
    std::optional<Case> c;
    try {
      c.emplace(emptied, op, RowOptions{.tolerance = 1e-3});
    } catch (const Error&) {
      Tensors<float> x;
      for (const Input& input : emptied) x.push_back(leaf(ones(input.shape)));
      CHECK_THROWS_AS(op(x), Error);
      continue;
    }
    if (theirs[0] != 0) CHECK(c->y.shape() == Shape(theirs.data() + 1, theirs.data() + theirs.size()));
    c->differentiate();
    on_each_isa([&] { c->check_float({}); });
  }
}

}  // namespace

void row(const std::string& name, const std::vector<Input>& inputs, const Op& op, RowOptions options) {
  SUBCASE(name.c_str()) {
    pool::release();  // less to poison
    Case c(inputs, op, options), summed(inputs, op, options, /*uniform=*/true);
    c.differentiate();
    check_machines(c);
    for (const Layout layout : kViews) {
      c.check_float({.inputs = layout});
      c.check_float({.upstream = layout, .disposable = true});
    }
    summed.differentiate();
    on_each_isa([&] { summed.check_float({}); });
    c.check_pytorch(name);
    if (options.differences) CHECK(gradcheck(op.reference, c.x) < 1e-6);
    check_empty(name, inputs, op);
  }
}

void large_row(const std::string& name, const std::vector<Input>& inputs, const Op& op, RowOptions options) {
  SUBCASE(name.c_str()) {
    Case c(inputs, op, options);
    c.differentiate();
    pool::release();
    check_machines(c);
  }
}

Tensor<double> sample(const Shape& shape, Index stream, double low, double high) {
  return generate<double>(shape, [=](Index i) {
    auto hash = static_cast<std::uint32_t>(i + 1 + stream * 0x1000193);
    for (int round = 0; round < 3; ++round) hash = (hash ^ hash >> 15) * 0x2c1b3c6dU;
    return static_cast<float>(low + (high - low) * ((hash >> 9) + 0.5) * 0x1p-23);
  });
}

Tensor<Index> positions(const Shape& shape, Index count) {
  return cast<Index>(sample(shape, 60, 0, 1) * static_cast<double>(count));
}

Tensor<bool> mask(const Shape& shape) { return sample(shape, 70, 0, 3) < 1; }

template <class T>
Tensor<T> joined(const Tensors<T>& parts) {
  Tensors<T> flat;
  for (const Tensor<T>& part : parts) flat.push_back(flatten(part));
  return cat(flat);
}

template Tensor<float> joined(const Tensors<float>&);
template Tensor<double> joined(const Tensors<double>&);

}  // namespace ego::testing
