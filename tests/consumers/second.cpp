#include <ego/ops.hpp>

#include "second.hpp"

Seen second(const ego::Tensor<float>& x) {
  return {matmul(x, x), ego::thread_count(), ego::grad_enabled(), ego::pool::held_bytes()};
}
