#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "ego/nn/conv.hpp"
#include "ego/ops/order.hpp"

// The face detector YuNet (Wu, Peng and Yu, 2023), with the parameter names of its published ONNX file.
namespace ego::models {

/// In pixels.
struct Detection {
  float left, top, right, bottom, score;
  std::array<float, 10> landmarks;  // x and y of the eyes, the nose and the mouth's corners, left ones first
};

/// Intersection over union of two things that have left, top, right and bottom.
template <class Box>
float overlap(const Box& a, const Box& b) {
  const auto area = [](const Box& box) { return (box.right - box.left) * (box.bottom - box.top); };
  const float shared = std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0.F) *
                       std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0.F);
  return shared > 0 ? shared / (area(a) + area(b) - shared) : 0;
}

class YuNet : public nn::Module {
 public:
  YuNet() {
    units_.emplace_back("backbone.model0.conv2", 16, 16);
    for (Index i = 0; i < 10; ++i)
      units_.emplace_back(text("backbone.model", i / 2 + 1, ".conv", i % 2 + 1), i < 2 ? 16 : 64,
                          i < 1 ? 16 : 64);
    for (Index level = 2; level >= 0; --level)
      units_.emplace_back(text("neck.lateral_convs.", level), 64, 64);
    for (Index level = 0; level < 3; ++level) {
      units_.emplace_back(text("bbox_head.multi_level_share_convs.", level, ".0"), 64, 64);
      const Unit& head = heads_.emplace_back("", 64, 16);
      head.mix.freeze(), head.spread.freeze();
    }
  }

  /// BGR from 0 to 255, [batch, 3, height, width] in multiples of 32 -> [batch, cells, 16]. The cells of
  /// strides 8, 16 and 32 go row by row. Each has two logits, a box and five landmarks.
  Tensor<float> operator()(const Tensor<float>& pictures) const {
    if (pictures.rank() != 4 || pictures.dim(2) % 32 != 0 || pictures.dim(3) % 32 != 0)
      fail<ShapeError>("YuNet", "the sides of the pictures ", pictures.shape(), " must be multiples of 32");
    const nn::ConvThen relu{.act = Activation::relu}, halved{.act = Activation::relu, .max_pool = 2};
    Tensor<float> x = stem_(pictures, relu);
    std::size_t next = 0;
    while (next < 5) x = units_[next](x, next % 4 == 0 ? halved : relu), ++next;
    std::array<Tensor<float>, 3> levels;
    for (std::size_t i = 0; i < 3; ++i, next += 2)
      levels[i] = units_[next + 1](units_[next](i == 0 ? x : max_pool2d(levels[i - 1], 2), relu), relu);
    for (std::size_t i = 3; i-- > 0; ++next) {
      levels[i] = units_[next](i < 2 ? plus_enlarged(levels[i], levels[i + 1]) : levels[i], relu);
    }
    for (std::size_t i = 0; i < 3; ++i, ++next)
      levels[i] = transpose(flatten(heads_[i](units_[next](levels[i], relu)), 2));
    return cat({levels[0], levels[1], levels[2]}, 1);
  }

  /// In an RGB picture [3, height, width] of any size, the best first.
  std::vector<Detection> detect(const Tensor<std::uint8_t>& picture, float least = 0.5F) const {
    if (picture.rank() != 3 || picture.dim(0) != 3 || picture.numel() == 0)
      fail<ShapeError>("YuNet", "the picture ", picture.shape(), " must be [3, height, width]");
    const NoGrad no_grad;
    const Index height = round_up(picture.dim(1), 32), width = round_up(picture.dim(2), 32);
    const Tensor<float> padded = zeros({3, height, width});
    assign(narrow(narrow(padded, 1, 0, picture.dim(1)), 2, 0, picture.dim(2)), cast<float>(flip(picture, 0)));
    const Tensor<float> cells = contiguous((*this)(unsqueeze(padded, 0)));

    std::vector<Detection> found, kept;
    const float* cell = cells.data();
    for (const Index stride : {8, 16, 32}) {
      for (Index i = 0, across = width / stride; i < height / stride * across; ++i, cell += 16) {
        const float score = 1 / ((1 + std::exp(-cell[0])) * (1 + std::exp(-cell[1])));
        if (score > least)
          found.push_back(decoded(cell, score, {i % across, i / across}, static_cast<float>(stride)));
      }
    }
    std::ranges::stable_sort(found, std::greater(), &Detection::score);
    for (const Detection& own : found) {
      if (std::ranges::none_of(kept, [&](const Detection& better) { return overlap(own, better) > 0.45F; }))
        kept.push_back(own);
    }
    return kept;
  }

  /// The exporter folded each batch norm into its convolution, and gave those numbers for names.
  void visit(nn::Visitor& v) override {
    Index number = 459;
    const auto folded = [&](nn::Conv2d& conv) {
      v(text(number), conv.weight), v(text(number + 1), conv.bias);
      number += 3;
    };
    folded(stem_);
    for (Unit& unit : units_) v(unit.name + ".conv1", unit.mix), folded(unit.spread);
    // A level's four heads are rows of one unit.
    for (std::size_t level = 0; level < 3; ++level) {
      for (Index first = 0;
           const auto& [name, rows] : {std::pair{"cls", 1}, {"obj", 1}, {"bbox", 4}, {"kps", 10}}) {
        for (const nn::Conv2d* conv : {&heads_[level].mix, &heads_[level].spread}) {
          const std::string own = text("bbox_head.multi_level_", name, '.', level,
                                       conv == &heads_[level].mix ? ".conv1" : ".conv2");
          v.buffer(own + ".weight", narrow(conv->weight.values(), 0, first, rows));
          v.buffer(own + ".bias", narrow(conv->bias, 0, first, rows));
        }
        first += rows;
      }
    }
    v.buffer("512", enlargements_[0]), v.buffer("513", enlargements_[1]);
  }

 private:
  struct Unit {
    std::string name;
    nn::Conv2d mix, spread;

    Unit(std::string own, Index channels, Index filters)
        : name(std::move(own)),
          mix(channels, filters, 1),
          spread(filters, filters, 3, {.padding = 1, .groups = filters}) {}

    Tensor<float> operator()(const Tensor<float>& x, const nn::ConvThen& then = {}) const {
      return spread(mix(x), then);
    }
  };

  /// Each pixel of `half` is added to four of x.
  static Tensor<float> plus_enlarged(const Tensor<float>& x, const Tensor<float>& half) {
    const auto pixels = [&](const Tensor<float>& own, Index side) {
      return reshape(movedim(own, 1, -1), {x.dim(0) * half.dim(2), side, half.dim(3), side, x.dim(1)});
    };
    return movedim(reshape(pixels(x, 2) + pixels(half, 1), {x.dim(0), x.dim(2), x.dim(3), x.dim(1)}), -1, 1);
  }

  static Detection decoded(const float* cell, float score, std::array<Index, 2> place, float stride) {
    const auto at = [&](std::size_t i) { return (static_cast<float>(place[i % 2]) + cell[i]) * stride; };
    const float across = std::exp(cell[4]) * stride / 2, down = std::exp(cell[5]) * stride / 2;
    Detection own{at(2) - across, at(3) - down, at(2) + across, at(3) + down, score, {}};
    for (std::size_t i = 0; i < own.landmarks.size(); ++i) own.landmarks[i] = at(6 + i);
    return own;
  }

  nn::Conv2d stem_{3, 16, 3, {.stride = 2, .padding = 1}};
  std::vector<Unit> units_, heads_;
  std::array<Tensor<float>, 2> enlargements_{zeros({4}), zeros({4})};  // in the file, and always by two
};

}  // namespace ego::models
