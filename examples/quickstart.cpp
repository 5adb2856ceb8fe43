#include <iostream>

#include <ego/nn.hpp>
#include <ego/ops.hpp>
#include <ego/train/optimizer.hpp>

int main() {
  using namespace ego;
  const Tensor<float> x = randn({512, 1}), y = x * x;

  const nn::Sequential model(nn::Linear(1, 32), Activation::gelu, nn::Linear(32, 1));
  AdamW optimizer(model.parameters(), {.rate = 0.02});
  for (int step = 0; step < 1000; ++step) {
    optimizer.zero_grad();
    mse_loss(model(x), y).backward();
    optimizer.step();
  }
  std::cout << "1.5 squared is about " << model(full({1, 1}, 1.5F)).item() << '\n';
}
