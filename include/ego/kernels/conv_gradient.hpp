#pragma once

#include "ego/kernels/conv_plan.hpp"

// How the gradient of a convolution's input is laid out as products.
namespace ego::kernels::conv_detail {

/// The input positions `first`, `first + stride`, ... along one axis all meet the same taps. So the input's
/// gradient is one dense product per such phase, with no multiplications by the zeros of a stride.
struct Phase {
  Index first, count;  // of input positions
  Index first_tap = 0, taps = 0, tap_step = 1;
  Index first_out = 0, out_step = 0;  // the window that meets `first` with `first_tap`; its move per tap

  Phase(const Window& w, Index start) : first(start), count(ceil_div(w.size - start, w.stride)) {
    for (Index tap = w.kernel - 1; tap >= 0; --tap) {
      if ((first - w.at(0, tap)) % w.stride != 0) continue;
      if (taps++ > 0) tap_step = first_tap - tap;
      first_tap = tap;
    }
    first_out = (first - w.at(0, first_tap)) / w.stride;
    out_step = -tap_step * w.dilation / w.stride;
  }

  /// Zeros that the output's gradient needs before it, and its size with those after it too.
  static Index pad(const Window& w) { return std::max<Index>(w.at(0, w.kernel - 1), 0) / w.stride; }
  static Index padded_size(const Window& w) {
    return pad(w) + std::max(w.out, (w.size - 1 + w.pad) / w.stride + 1);
  }
};

/// The products that give a chunk's dx from its padded dz.
class InputGradient {
 public:
  InputGradient(const Conv& s, const float* weight, Index images, bool reused)
      : s_(s),
        weight_(weight),
        packs_(reused && !s.depthwise()),
        border_{s.filters,
                s.height.out,
                s.width.out,
                Phase::pad(s.height),
                Phase::pad(s.width),
                Phase::padded_size(s.height),
                Phase::padded_size(s.width),
                true} {
    for (Index h = 0; h < std::min(s.height.stride, s.height.size); ++h) {
      for (Index w = 0; w < std::min(s.width.stride, s.width.size); ++w) {
        add_product({s.height, h}, {s.width, w}, images);
      }
    }
  }

  const Border& border() const { return border_; }

  void run(const float* padded_dz, Index images, float* dx, bool adds) const {
    for (const Product& p : products_) {
      const Matrix<const float> a{padded_dz, Axis::table(p.sources.data()), Axis::table(p.taps.data())};
      const Matrix<float> c{dx, Axis::table(p.targets.data())};
      for_groups(s_,
                 {images * p.pixels,
                  s_.group_channels(),
                  std::ssize(p.taps),
                  a,
                  weights(p),
                  c,
                  {.add = adds ? c : Matrix<float>{}},
                  p.packed.data()},
                 s_.group_filters(), s_.group_filters());
    }
  }

 private:
  struct Product {
    Index pixels;
    Offsets sources, taps, targets, weight_rows;
    pool::Scratch<float> packed;
  };

  /// The first group's: [(tap, filter), channel].
  Matrix<const float> weights(const Product& p) const {
    return {weight_, Axis::table(p.weight_rows.data()), s_.depthwise() ? 1 : s_.filters};
  }

  void add_product(Phase h, Phase w, Index images) {
    const Conv& s = s_;
    const Images<float> dz = border_.layout(nullptr);
    const Index dx_row = s.width.size * s.channels, per_tap = s.group_channels() * s.filters;
    const Extent b{h.taps * w.taps * s.group_filters(), s.group_channels()};
    products_.push_back(
        {h.count * w.count, offsets({images, dz.image}, {h.count, dz.row}, {w.count, dz.col}),
         offsets({h.taps, h.out_step * dz.row}, {w.taps, w.out_step * dz.col}, {s.group_filters(), 1},
                 (h.first_out + border_.top) * dz.row + (w.first_out + border_.left) * dz.col),
         offsets({images, s.height.size * dx_row}, {h.count, s.height.stride * dx_row},
                 {w.count, s.width.stride * s.channels}, h.first * dx_row + w.first * s.channels),
         offsets({h.taps, h.tap_step * s.width.kernel * per_tap}, {w.taps, w.tap_step * per_tap},
                 {s.group_filters(), 1}, (h.first_tap * s.width.kernel + w.first_tap) * per_tap),
         pool::Scratch<float>(packs_ ? s.groups * packed_size<float>(b) : 0)});
    const Product& p = products_.back();
    if (p.packed.data() != nullptr) pack_groups(s, b, p.packed.data(), weights(p));
  }

  Conv s_;
  const float* weight_;
  bool packs_;  // else each product packs as it goes
  Border border_;
  pool::Vector<Product> products_;
};

}  // namespace ego::kernels::conv_detail
