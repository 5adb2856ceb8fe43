#pragma once

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

#include "ego/tensor/any_tensor.hpp"

namespace ego {

template <class T>
struct Node;

/// A value that meets a Tensor<T>, and so takes no part in deducing T: `x * 2` works for any T.
template <class T>
using Scalar = std::type_identity_t<T>;

/// A shared handle to an array of up to eight axes. float runs the tuned kernels; double runs plain
/// reference loops, for gradient checks. tape.hpp defines the members that concern gradients.
template <class T>
class Tensor : public AnyTensor {
 public:
  using value_type = T;

  Tensor() = default;

  const T* data() const { return reinterpret_cast<const T*>(raw()); }
  /// Counts as a write: packed weights are rebuilt, and a backward that saved the old values throws.
  T* mutable_data() const { return reinterpret_cast<T*>(mutable_raw()); }

  T item() const {
    if (numel() != 1) fail<ShapeError>("item", "the tensor has shape ", shape(), ", not one element");
    return *data();
  }

  T at(const Dims& position) const { return data()[offset_of(position)]; }
  void set(const Dims& position, T value) const { mutable_data()[offset_of(position)] = value; }

  /// See AnyTensor::view(). views.hpp has the checked, differentiable forms.
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): the same, but typed
  Tensor view(const Shape& shape, const Strides& strides, Index offset = 0) const {
    return Tensor(AnyTensor::view(shape, strides, offset));
  }
  /// The same values, cut off from the tape.
  Tensor detach() const { return defined() ? view(shape(), strides()) : Tensor(); }

  bool requires_grad() const { return defined() && state().node != nullptr; }
  /// Makes this a leaf that gathers gradients, or freezes it.
  void set_requires_grad(bool required) const
    requires std::floating_point<T>;
  /// A leaf's gradient; undefined until a backward has reached it.
  Tensor grad() const;
  /// Drops the gradient, so that an optimiser leaves this tensor alone unless a backward reaches it again.
  void zero_grad() const;
  /// Adds this scalar's gradient to every leaf that it depends on, and frees the graph as it goes.
  void backward() const;
  /// The same for any shape, given the gradient of the result.
  void backward(const Tensor& gradient) const;

  std::shared_ptr<Node<T>> node() const {
    return defined() ? std::static_pointer_cast<Node<T>>(state().node) : nullptr;
  }
  void set_node(std::shared_ptr<Node<T>> node) const { state().node = std::move(node); }

 private:
  friend class AnyTensor;
  explicit Tensor(AnyTensor any) : AnyTensor(std::move(any)) {}

  Index offset_of(const Dims& position) const {
    bool inside = position.rank() == rank();
    Index offset = 0;
    for (Index axis = 0; inside && axis < rank(); ++axis) {
      const Index i = position[axis] < 0 ? position[axis] + shape()[axis] : position[axis];
      inside = i >= 0 && i < shape()[axis];
      offset += inside ? i * strides()[axis] : 0;
    }
    if (!inside) fail<ShapeError>("at", "position ", position, " is outside ", shape());
    return offset;
  }
};

/// Uninitialised. `order` lists the axes as they shall lie in memory, outermost first.
template <class T = float>
Tensor<T> empty(const Shape& shape, const Dims& order) {
  return AnyTensor::allocate(kDTypeOf<T>, shape, order).template as<T>();
}

template <class T = float>
Tensor<T> empty(const Shape& shape) {
  return empty<T>(shape, all_axes(shape.rank()));
}

/// With x's shape and stride order.
template <class T>
Tensor<T> empty_like(const Tensor<T>& x) {
  return empty<T>(x.shape(), x.order());
}

}  // namespace ego
