#pragma once

#include <ego/tensor.hpp>

struct Seen {
  ego::Tensor<float> product;
  int threads;
  bool records;
  std::size_t held;
};

Seen second(const ego::Tensor<float>& x);
