#include <iostream>

#include <ego/nn.hpp>
#include <ego/ops.hpp>
#include <ego/train/optimizer.hpp>

int main() {
  using namespace ego;
  const Tensor<float> points = randn({512, 2});
  const Tensor<Index> inside = cast<Index>(norm(points, 1) < 1);  // is the point in the unit circle?

  const nn::Sequential model(nn::Linear(2, 32), Activation::gelu, nn::Linear(32, 2));
  AdamW optimizer(model.parameters(), {.rate = 0.05});
  for (int step = 0; step < 500; ++step) {
    optimizer.zero_grad();
    cross_entropy(model(points), inside).backward();
    optimizer.step();
  }

  const NoGrad no_grad;
  std::cout << "accuracy " << mean(cast<float>(argmax(model(points)) == inside)).item() << '\n';
}
