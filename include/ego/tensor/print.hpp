#pragma once

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <ostream>
#include <string>
#include <vector>

#include "ego/tensor/create.hpp"

namespace ego {
namespace detail {

/// Lays values out as NumPy does: aligned columns, and the middle of long axes left out of large tensors.
template <class T>
class Printer {
 public:
  explicit Printer(const Tensor<T>& x) : x_(x) {
    const auto skip = [](const std::string&) {};
    walk({}, skip, [&](T v) {
      const double size = std::abs(static_cast<double>(v));
      if (is_finite(size)) largest_ = std::max(largest_, size);
    });
    walk({}, skip, [&](T v) { width_ = std::max(width_, format(v).size()); });
  }

  void print(std::ostream& out) const {
    const auto write = [&](const std::string& mark) { out << mark; };
    walk({}, write, [&](T v) {
      const std::string value = format(v);
      out << std::string(width_ - value.size(), ' ') << value;
    });
  }

 private:
  static constexpr Index kEdge = 3;

  std::string format(T v) const {
    if constexpr (std::is_floating_point_v<T>) {
      const bool plain = largest_ == 0 || (largest_ >= 1e-3 && largest_ < 1e7);
      return text(plain ? std::fixed : std::scientific, std::setprecision(4), v);
    } else {
      return std::is_same_v<T, bool> ? (v ? "true" : "false") : text(+v);
    }
  }

  template <class Mark, class Value>
  void walk(const Dims& position, const Mark& mark, const Value& value) const {
    const Index axis = position.rank(), inner = x_.rank() - axis - 1;
    if (inner < 0) return value(x_.at(position));
    const std::string between =
        inner == 0 ? ", " : "," + std::string(inner, '\n') + std::string(axis + 1, ' ');
    mark("[");
    for (Index i = 0, size = x_.numel() > 0 ? x_.dim(axis) : 0; i < size; ++i) {
      if (i > 0) mark(between);
      if (i == kEdge && size > 2 * kEdge && x_.numel() > 200) {
        mark("..." + between);
        i = size - kEdge;
      }
      walk(position + Dims{i}, mark, value);
    }
    mark("]");
  }

  const Tensor<T>& x_;
  double largest_ = 0;
  std::size_t width_ = 0;
};

}  // namespace detail

/// The type and shape on one line, then the values.
template <class T>
std::ostream& operator<<(std::ostream& out, const Tensor<T>& x) {
  if (!x.defined()) return out << "undefined tensor";
  out << name(x.dtype()) << ' ' << x.shape() << (x.requires_grad() ? ", requires grad" : "")
      << (x.rank() == 0 ? ": " : "\n");
  if constexpr (std::is_arithmetic_v<T>) {
    detail::Printer<T>(x).print(out);
  } else {
    detail::Printer<float>(cast<float>(x)).print(out);
  }
  return out;
}

}  // namespace ego
