// A program of two files that uses Ego. It is also built with other flags than the second.
#include <cmath>
#include <iostream>
#include <limits>

#include <ego/nn.hpp>
#include <ego/ops.hpp>

#include "second.hpp"

int main() {
  using namespace ego;
  int failures = 0;
  const auto check = [&](bool good, const char* what) {
    if (!good) std::cerr << "failed: " << what << '\n', ++failures;
  };
  const auto near = [](const Tensor<float>& x, float expected) {
    return is_finite(x.item()) && std::abs(x.item() - expected) < 1e-4F;
  };

  set_thread_count(3);
  const NoGrad no_grad;
  const Seen seen = second(ones({40, 40}));
  check(seen.threads == 3 && !seen.records && seen.held == pool::held_bytes(), "both files share one state");
  check(near(mean(matmul(seen.product, ones({40, 1}))), 1600), "tensors pass both ways");
  check(active_isa() == supported_isas().back(), "the best kernels run");

  // -ffast-math would remove the compiler's own infinity and NaN.
  const volatile std::uint32_t minus_infinity = 0xff800000, nan = 0x7fc00000;
  const Tensor<float> masked = tensor({3}, {1, std::bit_cast<float>(+minus_infinity), 1});
  check(near(select(softmax(masked), 0, 0), 0.5F) && near(select(softmax(masked), 0, 1), 0),
        "masked softmax");
  check(near(exp(ones({})), std::numbers::e_v<float>) && near(sigmoid(full({}, -200.F)), 0),
        "exp and sigmoid");
  check(near(max(nn::LayerNorm(4)(tensor({4}, {40000, 40001, 40002, 40003}))), 1.34164F), "layer norm");
  const Tensor<float> bad = full({9}, std::bit_cast<float>(+nan));
  check(!any(isfinite(bad)) && !is_finite(sum(bad).item()), "NaN is found");
  return failures;
}
