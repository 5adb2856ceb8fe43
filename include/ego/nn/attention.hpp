#pragma once

#include <cmath>

#include "ego/nn/linear.hpp"
#include "ego/ops/attention.hpp"

namespace ego::nn {

/// Batch first: [batch, steps, width]. `add`, if given, joins the result in the last projection.
class MultiheadAttention : public Module {
 public:
  MultiheadAttention(Index width, Index heads)
      : in_proj(width, 3 * width), out_proj(width, width), width_(width), heads_(heads) {
    if (heads < 1 || width % heads != 0)
      fail<ShapeError>("MultiheadAttention", "a width of ", width, " must divide into ", heads, " heads");
    in_proj.weight =
        uniform_parameter({3 * width, width}, std::sqrt(1.5 / static_cast<double>(width)));  // Xavier
    raw::fill(in_proj.bias, 0);
    raw::fill(out_proj.bias, 0);
  }

  /// Self-attention.
  Tensor<float> operator()(const Tensor<float>& x, const AttentionMask& mask = {},
                           const Tensor<float>& add = {}) const {
    return Summary::layer(this,
                          [&] { return out_proj(self_attention(in_proj(x), heads_, mask), {.add = add}); });
  }

  /// Queries from x; keys and values from `memory`.
  Tensor<float> cross(const Tensor<float>& x, const Tensor<float>& memory, const AttentionMask& mask = {},
                      const Tensor<float>& add = {}) const {
    return Summary::layer(this, [&] {
      const Tensor<float> q = in_proj.part(x, 0, width_), k = in_proj.part(memory, width_, width_),
                          v = in_proj.part(memory, 2 * width_, width_);
      return out_proj(attention(q, k, v, heads_, mask), {.add = add});
    });
  }

  void visit(Visitor& v) override {
    v("in_proj_weight", in_proj.weight);
    v("in_proj_bias", in_proj.bias);
    v("out_proj", out_proj);
  }

  Linear in_proj, out_proj;  // in_proj gives queries, keys and values side by side

 private:
  Index width_, heads_;
};

}  // namespace ego::nn
