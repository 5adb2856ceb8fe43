#pragma once

#include <type_traits>

#include <Eigen/Core>

#include "ego/tensor/create.hpp"

// Views between tensors and Eigen, with no copies. Opt-in: ego.hpp leaves it out.
namespace ego {

template <class T>
using EigenMatrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using EigenStrides = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;

namespace detail {

template <class Matrix, class T>
Eigen::Map<Matrix, Eigen::Unaligned, EigenStrides> eigen_map(T* data, const AnyTensor& x) {
  if (x.rank() != 1 && x.rank() != 2)
    fail<ShapeError>("as_eigen", "x ", x.shape(), " must have one or two axes");
  return {data, x.dim(0), x.rank() == 2 ? x.dim(1) : 1, EigenStrides(x.stride(0), x.stride(-1))};
}

}  // namespace detail

/// A matrix, or for one axis a column, with any strides. The tensor must outlive it.
template <class T>
auto as_eigen(const Tensor<T>& x) {
  return detail::eigen_map<const EigenMatrix<T>>(x.data(), x);
}

/// The same, writable. Like mutable_data(), the call counts as the write.
template <class T>
auto as_mutable_eigen(const Tensor<T>& x) {
  return detail::eigen_map<EigenMatrix<T>>(x.mutable_data(), x);
}

/// A matrix, block or map as a tensor [rows, cols], or a vector as [size]. It must outlive the tensor.
template <class Derived>
Tensor<typename Derived::Scalar> borrow(Eigen::DenseBase<Derived>& values) {
  Derived& m = values.derived();
  if constexpr (Derived::IsVectorAtCompileTime) {
    return borrow(m.data(), {m.size()}, {m.innerStride()});
  } else {
    return borrow(m.data(), {m.rows(), m.cols()}, {m.rowStride(), m.colStride()});
  }
}

/// A copy of any expression: [rows, cols], or [size] for a vector.
template <class Derived>
Tensor<typename Derived::Scalar> from_eigen(const Eigen::DenseBase<Derived>& values) {
  typename Derived::PlainObject plain = values;
  const auto view = borrow(plain);
  return raw::clone(view, all_axes(view.rank()));
}

}  // namespace ego
