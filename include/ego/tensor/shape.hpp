#pragma once

#include <algorithm>
#include <array>
#include <initializer_list>
#include <ostream>

#include "ego/base/error.hpp"
#include "ego/base/index.hpp"

// Loops over axes stay out of line: unrolled into every op, they would slow users' builds.
namespace ego {

inline constexpr Index kMaxRank = 8;

/// One number per axis, held inline. Negative positions count from the end.
class Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<Index> values) {
    for (const Index value : values) push_back(value);
  }
  [[gnu::noinline]] Dims(const Index* first, const Index* last) {
    for (; first != last; ++first) push_back(*first);
  }

  Index rank() const { return rank_; }
  Index operator[](Index axis) const { return values_[axis < 0 ? axis + rank_ : axis]; }
  Index& operator[](Index axis) { return values_[axis < 0 ? axis + rank_ : axis]; }
  const Index* begin() const { return values_.data(); }
  const Index* end() const { return begin() + rank_; }

  void push_back(Index value) {
    if (rank_ == kMaxRank) fail<ShapeError>("shape", "a tensor has at most ", kMaxRank, " axes");
    values_[rank_++] = value;
  }

  [[gnu::noinline]] Index numel() const {
    Index product = 1;
    for (const Index size : *this) product *= size;
    return product;
  }

  // Changed copies.
  Dims with(Index axis, Index value) const {
    Dims changed = *this;
    changed[axis] = value;
    return changed;
  }
  [[gnu::noinline]] Dims slice(Index first, Index last) const { return {begin() + first, begin() + last}; }
  [[gnu::noinline]] Dims without(Index axis) const { return slice(0, axis) + slice(axis + 1, rank_); }
  [[gnu::noinline]] Dims inserted(Index axis, Index value) const {
    return slice(0, axis) + Dims{value} + slice(axis, rank_);
  }
  [[gnu::noinline]] Dims permuted(const Dims& order) const {
    Dims result;
    for (const Index axis : order) result.push_back((*this)[axis]);
    return result;
  }

  /// One after the other.
  [[gnu::noinline]] friend Dims operator+(Dims a, const Dims& b) {
    for (const Index value : b) a.push_back(value);
    return a;
  }
  [[gnu::noinline]] friend bool operator==(const Dims& a, const Dims& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }
  friend std::ostream& operator<<(std::ostream& out, const Dims& dims) {
    return out << '[' << join(dims) << ']';
  }

 private:
  std::array<Index, kMaxRank> values_{};
  Index rank_ = 0;
};

using Shape = Dims;
using Strides = Dims;  // in elements, never negative

/// `axis` counted from the front. `rank` may exceed the shape's where an op adds an axis.
inline Index checked_axis(const char* op, Index axis, const Shape& shape, Index rank = -1) {
  if (rank < 0) rank = shape.rank();
  if (axis < -rank || axis >= rank) fail<ShapeError>(op, "axis ", axis, " is out of range for ", shape);
  return axis < 0 ? axis + rank : axis;
}

/// The number of elements. Throws for a negative size, and for a count too large to be held in any memory.
[[gnu::noinline]] inline Index checked_numel(const char* op, const Shape& shape) {
  Index product = 1;
  for (const Index size : shape) {
    if (size < 0) fail<ShapeError>(op, "shape ", shape, " has a negative size");
    if (__builtin_mul_overflow(product, std::max<Index>(size, 1), &product) || product > Index{1} << 56) {
      fail<ShapeError>(op, "shape ", shape, " is too large");
    }
  }
  return shape.numel();
}

/// 0, 1, ..., rank - 1.
[[gnu::noinline]] inline Dims all_axes(Index rank) {
  Dims axes;
  for (Index axis = 0; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

[[gnu::noinline]] inline Dims inverse_order(const Dims& order) {
  Dims inverse = order;
  for (Index i = 0; i < order.rank(); ++i) inverse[order[i]] = i;
  return inverse;
}

/// Gapless strides that lay the axes out in `order`, outermost first.
[[gnu::noinline]] inline Strides dense_strides(const Shape& shape, const Dims& order) {
  Strides strides = shape;
  Index stride = 1;
  for (Index i = shape.rank() - 1; i >= 0; --i) {
    strides[order[i]] = stride;
    stride *= std::max<Index>(shape[order[i]], 1);
  }
  return strides;
}

[[gnu::noinline]] inline Strides dense_strides(const Shape& shape) {
  return dense_strides(shape, all_axes(shape.rank()));
}

/// The axes as they lie in memory, outermost first. Those of size 1 or stride 0 say nothing, and stay put.
[[gnu::noinline]] inline Dims memory_order(const Shape& shape, const Strides& strides) {
  Dims order = all_axes(shape.rank());
  const auto telling = [&](Index i) { return shape[order[i]] > 1 && strides[order[i]] > 0; };
  for (Index i = 0; i < order.rank(); ++i) {
    for (Index j = i + 1; j < order.rank() && telling(i); ++j) {
      if (telling(j) && strides[order[j]] > strides[order[i]]) std::swap(order[i], order[j]);
    }
  }
  return order;
}

/// Whether both put every element in the same place.
[[gnu::noinline]] inline bool same_layout(const Shape& shape, const Strides& a, const Strides& b) {
  for (Index axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] > 1 && a[axis] != b[axis]) return shape.numel() == 0;
  }
  return true;
}

/// NumPy's rule: shapes align at their ends, and a size of 1 stretches.
[[gnu::noinline]] inline Shape broadcast_shapes(const char* op, const Shape& a, const Shape& b) {
  Shape shape = a.rank() > b.rank() ? a : b;
  for (Index axis = -1; axis >= -std::min(a.rank(), b.rank()); --axis) {
    if (a[axis] != b[axis] && a[axis] != 1 && b[axis] != 1) {
      fail<ShapeError>(op, "shapes ", a, " and ", b, " do not broadcast");
    }
    shape[axis] = a[axis] == 1 ? b[axis] : a[axis];
  }
  return shape;
}

/// The strides that stretch a tensor over `target`.
[[gnu::noinline]] inline Strides broadcast_strides(const char* op, const Shape& shape, const Strides& strides,
                                                   const Shape& target) {
  Strides stretched = target;
  bool fits = shape.rank() <= target.rank();
  for (Index axis = -1; axis >= -target.rank(); --axis) {
    const bool own = axis >= -shape.rank() && shape[axis] != 1;
    fits = fits && (!own || shape[axis] == target[axis]);
    stretched[axis] = own ? strides[axis] : 0;
  }
  if (!fits) fail<ShapeError>(op, "shape ", shape, " does not broadcast to ", target);
  return stretched;
}

}  // namespace ego
