#pragma once

#include "ego/nn/linear.hpp"
#include "ego/ops/dropout.hpp"

namespace ego::nn {

/// Does nothing in evaluation mode.
class Dropout : public Module {
 public:
  explicit Dropout(double rate = 0.5) : rate_(rate) {}

  Tensor<float> operator()(const Tensor<float>& x) const { return training() ? dropout(x, rate_) : x; }

  /// skip + dropout(branch), where branch(add) fuses the sum when there is nothing to drop.
  template <class Branch>
  Tensor<float> residual(const Tensor<float>& skip, const Branch& branch) const {
    return training() && rate_ > 0 ? skip + dropout(branch(Tensor<float>()), rate_) : branch(skip);
  }

  void visit(Visitor& /*v*/) override {}

 private:
  double rate_;
};

}  // namespace ego::nn
