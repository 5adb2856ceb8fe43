#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>

#include <doctest/doctest.h>

#include "ego/kernels/simd/isa.hpp"
#include "ego/tensor/create.hpp"

// Small tools for tests of tensors and kernels.
namespace ego::testing {

/// Sets the instruction set and the thread count for a scope.
class Machine {
 public:
  Machine(Isa isa, int threads) {
    set_isa(isa);
    set_thread_count(threads);
  }
  ~Machine() {
    set_isa(isa_);
    set_thread_count(threads_);
  }
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

 private:
  Isa isa_ = active_isa();
  int threads_ = thread_count();
};

/// Runs `test` on one thread with each instruction set, which a failure then names.
void on_each_isa(const std::function<void()>& test);

/// The largest difference between two tensors of any type. Equal infinities and two NaNs agree;
/// a lone NaN or another shape gives infinity.
double distance(const AnyTensor& a, const AnyTensor& b);

/// Checks that `call` throws an Error whose message has all of `words`.
void check_error(const std::function<void()>& call, std::initializer_list<std::string_view> words);

template <class T>
Tensor<T> leaf(Tensor<T> x) {
  x.set_requires_grad(true);
  return x;
}

}  // namespace ego::testing

#define CHECK_ERROR(expression, ...) ego::testing::check_error([&] { (void)(expression); }, {__VA_ARGS__})
