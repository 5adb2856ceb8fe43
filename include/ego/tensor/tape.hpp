#pragma once

#include <algorithm>
#include <atomic>
#include <initializer_list>
#include <memory>
#include <span>
#include <utility>

#include "ego/base/profile.hpp"
#include "ego/tensor/raw.hpp"

// Reverse-mode autodiff. An op that needs a gradient calls record() with a function that turns its
// result's gradient into its inputs'. backward() runs those functions from the newest to the oldest.
namespace ego {
namespace detail {

inline bool& grad_mode() {
  thread_local bool enabled = true;
  return enabled;
}

inline std::atomic<std::uint64_t> recorded_ops = 0;

/// Thrown by Saved and caught by backward, which knows the op's name.
struct ChangedInPlace : Error {
  using Error::Error;
};

}  // namespace detail

inline bool grad_enabled() { return detail::grad_mode(); }

/// While it lives, this thread records nothing.
class NoGrad {
 public:
  NoGrad() : before_(std::exchange(detail::grad_mode(), false)) {}
  ~NoGrad() { detail::grad_mode() = before_; }
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;

 private:
  bool before_;
};

/// Whether an op on these inputs has to record itself. Undefined tensors are allowed.
template <class... T>
bool needs_grad(const Tensor<T>&... inputs) {
  return (inputs.requires_grad() || ...) && grad_enabled();
}

/// Values that a backward will read. It holds no node, so an op may save its own result.
template <class T>
class Saved {
 public:
  Saved() = default;
  explicit Saved(const Tensor<T>& x) : values_(x.detach()), version_(x.defined() ? x.version() : 0) {}

  const Tensor<T>& get() const {
    if (values_.defined() && values_.version() != version_) {
      throw detail::ChangedInPlace(text(values_.shape()));
    }
    return values_;
  }

 private:
  Tensor<T> values_;
  std::uint64_t version_ = 0;
};

template <class T>
class Grads;

template <class T>
struct Node {
  const char* op = nullptr;  // null for a leaf
  std::uint64_t serial = 0;  // inputs are always older, so this orders the backward pass
  Shape shape;
  Dims order;  // of the result's axes in memory
  Tensor<T> grad;
  bool queued = false;
  pool::Vector<std::shared_ptr<Node>> inputs;  // null where no gradient is needed
  std::unique_ptr<void, void (*)(void*)> closure{nullptr, nullptr};
  void (*call)(const void* closure, const Tensor<T>& dy, Grads<T>& grads) = nullptr;

  /// Frees its ancestors in a loop: recursion would overflow the stack on a long chain.
  ~Node() {
    while (!inputs.empty()) {
      const std::shared_ptr<Node> input = std::move(inputs.back());
      inputs.pop_back();
      if (input.use_count() != 1) continue;
      std::move(input->inputs.begin(), input->inputs.end(), std::back_inserter(inputs));
      input->inputs.clear();
    }
  }

  void accumulate(Tensor<T> more) {
    if (grad.defined()) {
      if (!grad.is_exclusive()) std::swap(grad, more);
      Tensor<T> sum = grad.is_exclusive() ? grad : empty<T>(shape, order);
      raw::binary("add", kernels::Binary::add, sum, grad, more);
      more = std::move(sum);
      grad = {};
    }
    // A leaf's gradient is its own, and laid out like it, so that optimisers can work on both in place.
    const bool fits = op != nullptr || (more.is_exclusive() &&
                                        same_layout(shape, more.strides(), dense_strides(shape, order)));
    grad = fits ? std::move(more) : raw::clone(more, order);
  }
};

/// Where a backward function puts the gradients of its op's inputs, by their position in record().
template <class T>
class Grads {
 public:
  explicit Grads(const Node<T>& node) : node_(node) {}

  bool wanted(Index input) const { return node_.inputs[input] != nullptr; }

  /// Ignored if the gradient is not wanted.
  void add(Index input, Tensor<T> gradient) {
    if (!wanted(input)) return;
    Node<T>& target = *node_.inputs[input];
    if (gradient.shape() != target.shape) {
      fail<ShapeError>(node_.op, "its backward gave ", gradient.shape(), " for input ", input, " of shape ",
                       target.shape);
    }
    target.accumulate(std::move(gradient));
  }

  /// Hands over what other ops have added so far, if any, for a kernel that can add to it in passing.
  /// The caller then owes add() the total.
  Tensor<T> take(Index input) { return std::exchange(node_.inputs[input]->grad, {}); }

  /// The gradient so far, or zeros, to be added to in place. Ops that read part of their input use it.
  const Tensor<T>& buffer(Index input) {
    Node<T>& target = *node_.inputs[input];
    if (!target.grad.defined()) {
      target.grad = empty<T>(target.shape, target.order);
      raw::fill(target.grad, 0);
    } else if (!target.grad.is_exclusive()) {
      target.grad = raw::clone(target.grad, target.order);
    }
    return target.grad;
  }

 private:
  const Node<T>& node_;
};

namespace detail {

/// The part of record() that does not depend on the closure's type.
template <class T>
[[gnu::noinline]] Node<T>& add_node(const char* op, const Tensor<T>& y, std::span<const Tensor<T>> inputs) {
  auto node = pool::make_shared<Node<T>>();
  node->op = op;
  node->serial = ++recorded_ops;
  node->shape = y.shape();
  node->order = y.order();
  node->inputs.reserve(inputs.size());
  for (const Tensor<T>& input : inputs) node->inputs.push_back(input.node());
  y.set_node(node);
  return *node;
}

}  // namespace detail

/// Notes that `y` came from `inputs`. backward(dy, grads) will run without recording, and should capture
/// tensors only as Saved. `op` must be a string that outlives the graph, such as a literal.
template <class T, class Backward>
void record(const char* op, const Tensor<T>& y, std::type_identity_t<std::span<const Tensor<T>>> inputs,
            Backward backward) {
  Node<T>& node = detail::add_node(op, y, inputs);
  node.closure = {new (pool::allocate(sizeof(Backward))) Backward(std::move(backward)), [](void* closure) {
                    static_cast<Backward*>(closure)->~Backward();
                    pool::deallocate(closure);
                  }};
  node.call = [](const void* closure, const Tensor<T>& dy, Grads<T>& grads) {
    (*static_cast<const Backward*>(closure))(dy, grads);
  };
}

template <class T, class Backward>
void record(const char* op, const Tensor<T>& y, std::initializer_list<Tensor<T>> inputs, Backward backward) {
  record(op, y, std::span(inputs.begin(), inputs.size()), std::move(backward));
}

namespace detail {

/// One backward pass: the nodes that have a gradient and wait for their turn, newest first.
template <class T>
class BackwardPass {
 public:
  BackwardPass() = default;
  BackwardPass(const BackwardPass&) = delete;
  BackwardPass& operator=(const BackwardPass&) = delete;
  ~BackwardPass() {  // nodes are left only after an error
    for (const auto& node : waiting_) node->queued = false, node->grad = {};
  }

  void run(const std::shared_ptr<Node<T>>& root) {
    const NoGrad no_grad;
    enqueue(root);
    while (!waiting_.empty()) {
      std::pop_heap(waiting_.begin(), waiting_.end(), older);
      const std::shared_ptr<Node<T>> node = std::move(waiting_.back());
      waiting_.pop_back();
      node->queued = false;
      step(*node);
    }
  }

 private:
  static bool older(const std::shared_ptr<Node<T>>& a, const std::shared_ptr<Node<T>>& b) {
    return a->serial < b->serial;
  }

  void enqueue(const std::shared_ptr<Node<T>>& node) {
    if (node == nullptr || node->op == nullptr || node->queued) return;
    node->queued = true;
    waiting_.push_back(node);
    std::push_heap(waiting_.begin(), waiting_.end(), older);
  }

  void step(Node<T>& node) {
    const Tensor<T> dy = std::exchange(node.grad, {});
    if (!dy.defined()) return;
    if (node.closure == nullptr) {
      fail("backward", "an earlier backward has already freed the graph at ", node.op,
           "; run the forward pass again");
    }
    for (const auto& input : node.inputs) enqueue(input);
    try {
      const OpScope scope(node.op, {}, /*backward=*/true);
      Grads<T> grads(node);
      node.call(node.closure.get(), dy, grads);
    } catch (const ChangedInPlace& shape) {
      fail(node.op, "a tensor ", shape.what(), " that it saved for backward has since been changed in place");
    }
    node.closure = nullptr;
    node.inputs.clear();
  }

  pool::Vector<std::shared_ptr<Node<T>>> waiting_;
};

}  // namespace detail

template <class T>
void Tensor<T>::set_requires_grad(bool required) const
  requires std::floating_point<T>
{
  if (required == requires_grad()) return;
  auto leaf = required ? pool::make_shared<Node<T>>() : nullptr;
  if (required) leaf->shape = shape(), leaf->order = order();
  set_node(std::move(leaf));
}

template <class T>
Tensor<T> Tensor<T>::grad() const {
  return requires_grad() ? node()->grad : Tensor();
}

template <class T>
void Tensor<T>::zero_grad() const {
  if (requires_grad()) node()->grad = {};
}

template <class T>
void Tensor<T>::backward() const {
  if (numel() != 1) {
    fail<ShapeError>("backward", "the tensor has shape ", shape(),
                     "; reduce it to a scalar or pass its gradient");
  }
  backward(raw::scalar<T>(1).view(shape(), dense_strides(shape())));
}

template <class T>
void Tensor<T>::backward(const Tensor& gradient) const {
  if (!requires_grad()) fail("backward", "the tensor depends on nothing that requires a gradient");
  if (gradient.shape() != shape()) {
    fail<ShapeError>("backward", "the gradient ", gradient.shape(), " must have the tensor's shape ",
                     shape());
  }
  node()->accumulate(gradient.detach());
  detail::BackwardPass<T>().run(node());
}

}  // namespace ego
