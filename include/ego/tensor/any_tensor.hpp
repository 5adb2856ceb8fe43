#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "ego/base/pool.hpp"
#include "ego/tensor/dtype.hpp"
#include "ego/tensor/shape.hpp"

namespace ego {

template <class T>
class Tensor;

namespace detail {

/// The memory that a tensor shares with its views.
struct Storage {
  pool::Scratch<std::byte> own;
  std::shared_ptr<const void> keeper;  // keeps borrowed memory alive, if the lender gave one
  std::uint64_t version = 0;           // every write access bumps it
};

struct TensorState {
  std::shared_ptr<Storage> storage;
  std::byte* data = nullptr;
  DType dtype{};
  Shape shape;
  Strides strides;
  std::shared_ptr<void> node;  // the tape's Node<T>, if the tensor requires a gradient
};

}  // namespace detail

/// A tensor whose element type is known at run time, as in files and batches. Like Tensor<T>, which
/// derives from it, it is a handle: copies name the same tensor.
class AnyTensor {
 public:
  AnyTensor() = default;
  // Inlined at every temporary, the counting of references would slow users' builds.
  [[gnu::noinline]] AnyTensor(const AnyTensor&) = default;
  AnyTensor(AnyTensor&&) noexcept = default;
  [[gnu::noinline]] AnyTensor& operator=(const AnyTensor&) = default;
  [[gnu::noinline]] AnyTensor& operator=(AnyTensor&&) noexcept = default;
  [[gnu::noinline]] ~AnyTensor() {}

  /// Uninitialised. `order` lists the axes as they shall lie in memory, outermost first.
  [[gnu::noinline]] static AnyTensor allocate(DType dtype, const Shape& shape, const Dims& order) {
    auto storage = pool::make_shared<detail::Storage>();
    storage->own =
        pool::Scratch<std::byte>(std::max<Index>(checked_numel("empty", shape) * element_size(dtype), 1));
    std::byte* data = storage->own.data();
    return AnyTensor({std::move(storage), data, dtype, shape, dense_strides(shape, order), nullptr});
  }
  static AnyTensor allocate(DType dtype, const Shape& shape) {
    return allocate(dtype, shape, all_axes(shape.rank()));
  }

  /// Wraps memory without a copy. It must outlive the tensor and its views, unless `keeper` owns it.
  static AnyTensor borrow(DType dtype, void* data, const Shape& shape, const Strides& strides,
                          std::shared_ptr<const void> keeper = nullptr) {
    checked_numel("borrow", shape);
    if (strides.rank() != shape.rank() || std::ranges::any_of(strides, [](Index s) { return s < 0; })) {
      fail<ShapeError>("borrow", "strides ", strides, " must give a step of 0 or more for each axis of ",
                       shape);
    }
    auto storage = pool::make_shared<detail::Storage>();
    storage->keeper = std::move(keeper);
    return AnyTensor({std::move(storage), static_cast<std::byte*>(data), dtype, shape, strides, nullptr});
  }

  bool defined() const { return state_ != nullptr; }
  DType dtype() const { return state().dtype; }
  const Shape& shape() const { return state().shape; }
  const Strides& strides() const { return state().strides; }
  Index rank() const { return shape().rank(); }
  Index dim(Index axis) const { return shape()[checked_axis("dim", axis, shape())]; }
  Index stride(Index axis) const { return strides()[checked_axis("stride", axis, shape())]; }
  Index numel() const { return shape().numel(); }
  Index bytes() const { return defined() ? numel() * element_size(dtype()) : 0; }

  /// The axes as they lie in memory, outermost first.
  Dims order() const { return memory_order(shape(), strides()); }
  /// Row-major with no gaps.
  [[gnu::noinline]] bool is_contiguous() const {
    return same_layout(shape(), strides(), dense_strides(shape()));
  }
  /// No gaps or repeats, in any order of the axes.
  [[gnu::noinline]] bool is_dense() const {
    return same_layout(shape(), strides(), dense_strides(shape(), order()));
  }

  const std::byte* raw() const { return state().data; }
  /// Counts as a write. Ask again for each write, rather than keeping the pointer.
  std::byte* mutable_raw() const {
    ++state().storage->version;
    return state().data;
  }
  std::uint64_t version() const { return state().storage->version; }

  /// Whether both handles name the same tensor.
  bool is(const AnyTensor& other) const { return state_ == other.state_; }
  bool shares_memory_with(const AnyTensor& other) const { return state().storage == other.state().storage; }
  /// Whether nothing else can see this memory, so that an op may overwrite it.
  [[gnu::noinline]] bool is_exclusive() const {
    return state_.use_count() == 1 && state().storage.use_count() == 1 &&
           state().storage->own.data() != nullptr && is_dense();
  }

  /// The same memory under another shape, from `offset` elements on. Unchecked, and outside the tape.
  [[gnu::noinline]] AnyTensor view(const Shape& shape, const Strides& strides, Index offset = 0) const {
    const Index skipped = shape.numel() > 0 ? offset * element_size(dtype()) : 0;
    return AnyTensor({state().storage, state().data + skipped, dtype(), shape, strides, nullptr});
  }

  /// The same tensor, typed. Throws if it holds another type; cast() converts.
  template <class T>
  Tensor<T> as() const {
    if (dtype() != kDTypeOf<T>) fail("as", "the tensor holds ", name(dtype()), ", not ", name(kDTypeOf<T>));
    return Tensor<T>(*this);
  }

 protected:
  detail::TensorState& state() const {
    if (state_ == nullptr) fail_undefined();
    return *state_;
  }

 private:
  [[noreturn, gnu::cold, gnu::noinline]] static void fail_undefined() {
    fail("tensor", "the tensor is undefined");
  }

  explicit AnyTensor(detail::TensorState state)
      : state_(pool::make_shared<detail::TensorState>(std::move(state))) {}

  std::shared_ptr<detail::TensorState> state_;
};

/// Tensors by name: a state dict, a file's contents, a batch.
using TensorMap = std::map<std::string, AnyTensor, std::less<>>;

}  // namespace ego
