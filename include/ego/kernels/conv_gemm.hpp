#pragma once

#include <algorithm>
#include <optional>

#include "ego/kernels/conv.hpp"

// Convolution as GEMMs whose left matrix is the image itself: one table gives the corner of each patch,
// another the taps within a patch. Images go through in chunks that fit a core's cache, so padding and
// pooling never touch main memory. Sums run over (tap, channel), which walks channels-last images in order.
namespace ego::kernels {
namespace conv_detail {

using Offsets = pool::Vector<Index>;

/// `count` steps of `stride`.
struct Walk {
  Index count, stride;
};

/// The offsets of three nested walks, outermost first.
inline Offsets offsets(Walk a, Walk b, Walk c, Index start = 0) {
  Offsets table(a.count * b.count * c.count);
  Index* next = table.data();
  for (Index i = 0; i < a.count; ++i) {
    for (Index j = 0; j < b.count; ++j) {
      for (Index k = 0; k < c.count; ++k) *next++ = start + i * a.stride + j * b.stride + k * c.stride;
    }
  }
  return table;
}

/// A chunk of images inside a border of zeros.
struct Border {
  Index channels, height, width;  // of the images
  Index top, left, padded_height, padded_width;
  bool channels_last;

  bool empty() const { return padded_height == height && padded_width == width; }
  Index image_size() const { return channels * padded_height * padded_width; }

  Images<float> layout(float* data) const {
    if (channels_last) return {data, image_size(), 1, padded_width * channels, channels};
    return {data, image_size(), padded_height * padded_width, padded_width, 1};
  }
};

/// One thread's padded copy. The border is zeroed once; each chunk overwrites only the inside.
class Padded {
 public:
  Padded(const Border& border, Index images)
      : border_(border), buffer_(border.empty() ? 0 : images * border.image_size()) {
    if (!border.empty()) std::fill_n(buffer_.data(), images * border.image_size(), 0.F);
  }

  const float* load(Images<const float> x, Index images) const {
    const Border& b = border_;
    if (b.empty()) return x.data;
    const Images<float> to = b.layout(buffer_.data());
    const auto copy = elementwise<float>().copy;
    for (Index n = 0; n < images; ++n) {
      float* corner = &to(n, 0, b.top, b.left);
      if (b.channels_last && x.col == b.channels) {
        copy({b.height, b.width * b.channels}, {corner, to.row}, {&x(n, 0, 0, 0), x.row});
      } else if (b.channels_last) {
        for (Index h = 0; h < b.height; ++h) {
          copy({b.width, b.channels}, {corner + h * to.row, to.col}, {&x(n, 0, h, 0), x.col});
        }
      } else {
        for (Index c = 0; c < b.channels; ++c) {
          copy({b.height, b.width}, {corner + c * to.channel, to.row}, {&x(n, c, 0, 0), x.row, x.col});
        }
      }
    }
    return buffer_.data();
  }

 private:
  Border border_;
  pool::Scratch<float> buffer_;
};

/// How the batch is shared out. With one part, the GEMMs use the threads instead.
struct Chunks {
  Index batch, parts, images;  // images: per chunk

  explicit Chunks(const Conv& s) : batch(s.batch), parts(parts_for(gemm_cost(s.macs()), 1)) {
    const Index weights = s.filters * s.depth();
    // Threads of their own would each stream all the weights, or sit idle over an uneven batch.
    if (weights > batch * s.pixels() * s.filters || 4 * round_up(batch, parts) > 5 * batch) parts = 1;
    const Index per_image = s.height.size * s.width.size * s.channels + s.pixels() * s.filters;
    const Index most = std::max<Index>(std::max<Index>(16384, 4 * weights) / per_image, 1);
    const Index share = ceil_div(batch, parts);
    images = ceil_div(share, ceil_div(share, most));
  }

  /// Calls visit(first image, count) for each chunk of a part.
  template <class Visit>
  void each(Index part, const Visit& visit) const {
    const Range own = share_of(batch, part, parts);
    for (Index n = own.begin; n < own.end; n += images) visit(n, std::min(images, own.end - n));
  }
};

/// The patches of a chunk of the input, as a matrix [pixels, depth] per group.
struct Patches {
  Border border;
  Offsets corners, taps;
  Index group_stride;

  Patches(const Conv& s, Images<const float> x, Index images)
      : border{s.channels,  s.height.size,          s.width.size,          s.height.pad,
               s.width.pad, s.height.padded_size(), s.width.padded_size(), x.channel == 1 && s.channels > 1} {
    const Images<float> padded = border.layout(nullptr);
    if (!border.empty()) x = {nullptr, padded.image, padded.channel, padded.row, padded.col};
    corners = offsets({images, x.image}, {s.height.out, s.height.stride * x.row},
                      {s.width.out, s.width.stride * x.col});
    taps = offsets({s.height.kernel, s.height.dilation * x.row}, {s.width.kernel, s.width.dilation * x.col},
                   {s.group_channels(), x.channel});
    group_stride = s.group_channels() * x.channel;
  }

  Matrix<const float> matrix(const float* chunk, Index group) const {
    return {chunk + group * group_stride, Axis::table(corners.data()), Axis::table(taps.data())};
  }
};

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
  InputGradient(const Conv& s, const float* weight, Index images)
      : s_(s),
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
        add_product({s.height, h}, {s.width, w}, weight, images);
      }
    }
  }

  const Border& border() const { return border_; }

  void run(const float* padded_dz, Index images, float* dx, bool adds) const {
    for (const Product& p : products_) {
      const Extent b{std::ssize(p.taps), s_.group_channels()};
      for (Index g = 0; g < s_.groups; ++g) {
        const Matrix<const float> a{padded_dz + g * s_.group_filters(), Axis::table(p.sources.data()),
                                    Axis::table(p.taps.data())};
        const Matrix<float> c{dx + g * b.cols, Axis::table(p.targets.data())};
        const float* packed = advanced(p.packed.data(), g * packed_size<float>(b));
        gemm<float>(
            {images * p.pixels, b.cols, b.rows, a, {}, c, {.add = adds ? c : Matrix<float>{}}, packed});
      }
    }
  }

 private:
  struct Product {
    Index pixels;
    Offsets sources, taps, targets;
    pool::Scratch<float> packed;  // per group: [taps * filters, channels]
  };

  void add_product(Phase h, Phase w, const float* weight, Index images) {
    const Conv& s = s_;
    const Images<float> dz = border_.layout(nullptr);
    const Index dx_row = s.width.size * s.channels;
    const Extent b{h.taps * w.taps * s.group_filters(), s.group_channels()};
    products_.push_back(
        {h.count * w.count, offsets({images, dz.image}, {h.count, dz.row}, {w.count, dz.col}),
         offsets({h.taps, h.out_step * dz.row}, {w.taps, w.out_step * dz.col}, {s.group_filters(), 1},
                 (h.first_out + border_.top) * dz.row + (w.first_out + border_.left) * dz.col),
         offsets({images, s.height.size * dx_row}, {h.count, s.height.stride * dx_row},
                 {w.count, s.width.stride * s.channels}, h.first * dx_row + w.first * s.channels),
         pool::Scratch<float>(s.groups * packed_size<float>(b))});
    const Offsets rows = offsets({h.taps, h.tap_step * s.width.kernel}, {w.taps, w.tap_step},
                                 {s.group_filters(), s.depth()}, h.first_tap * s.width.kernel + w.first_tap);
    for (Index g = 0; g < s.groups && b.rows > 0; ++g) {
      pack_b<float>(b, products_.back().packed.data() + g * packed_size<float>(b),
                    {weight + g * s.group_filters() * s.depth(), Axis::table(rows.data()), s.taps()});
    }
  }

  Conv s_;
  Border border_;
  pool::Vector<Product> products_;
};

/// Sums the parts' [groups, (tap, channel), filters] into dweight [filters, channel, tap].
inline void gather_weight_gradient(const Conv& s, float* partial, Index parts, float* dweight) {
  const Index size = s.filters * s.depth(), filters = s.group_filters();
  const Index tap_stride = s.group_channels() * filters;
  const ElementwiseKernels<float>& kernels = elementwise<float>();
  parallel_for(s.channels, s.taps() * filters * (parts + 1), [&](Range channels) {
    for (Index c = channels.begin; c < channels.end; ++c) {
      const Index group = c / s.group_channels(), own = c % s.group_channels();
      const Matrix<float> sum{partial + group * s.depth() * filters + own * filters,
                              tap_stride};  // [taps, filters]
      for (Index part = 1; part < parts; ++part) {
        kernels.binary(Binary::add, {s.taps(), filters}, sum, sum, {sum.data + part * size, tap_stride});
      }
      kernels.copy({filters, s.taps()}, {dweight + group * filters * s.depth() + own * s.taps(), s.depth()},
                   sum.transposed());
    }
  });
}

}  // namespace conv_detail

inline Index packed_conv_size(const Conv& s) {
  return s.groups * packed_size<float>({s.depth(), s.group_filters()});
}

inline void pack_conv_weight(const Conv& s, float* packed, const float* weight) {
  const conv_detail::Offsets rows =
      conv_detail::offsets({1, 0}, {s.taps(), 1}, {s.group_channels(), s.taps()});
  for (Index g = 0; g < s.groups; ++g) {
    pack_b<float>({s.depth(), s.group_filters()}, packed + g * packed_conv_size(s) / s.groups,
                  {weight + g * s.group_filters() * s.depth(), Axis::table(rows.data()), s.depth()});
  }
}

// The reference serves every type but float, for which these overloads win.
using reference::conv_backward;
using reference::conv_forward;

inline void conv_forward(const Conv& s, const ConvForward<float>& a) {
  using namespace conv_detail;
  if (s.batch == 0) return;
  const Chunks chunks(s);
  const Patches patches(s, a.x, chunks.images);
  const Pooling pooling = s.pooling();
  const Index pixels_out = pooling.height.out * pooling.width.out;
  parallel_parts(chunks.parts, [&](Index part) {
    const Padded padded(patches.border, chunks.images);
    const pool::Scratch<float> unpooled(s.pooled() ? chunks.images * pooling.in_size() : 0);
    chunks.each(part, [&](Index first, Index images) {
      const float* x = padded.load(a.x.from(first), images);
      float* y = a.y + first * pooling.out_size();
      const Epilogue<float> finish = a.epilogue.from(first * pixels_out, 0);
      const Epilogue<float> fused =
          s.pooled() ? Epilogue<float>{.bias = finish.bias, .scale = finish.scale} : finish;
      const Matrix<float> c{s.pooled() ? unpooled.data() : y, s.filters};
      for (Index g = 0; g < s.groups; ++g) {
        const Index filters = s.group_filters(), filter = g * filters;
        gemm<float>({.m = images * s.pixels(),
                     .n = filters,
                     .k = s.depth(),
                     .a = patches.matrix(x, g),
                     .c = c.from(0, filter),
                     .epilogue = fused.from(0, filter),
                     .packed_b = a.weight + g * packed_conv_size(s) / s.groups});
      }
      if (!s.pooled()) return;
      float* z = finish.before_act ? finish.before_act.data : y;
      poolings<float>().forward(pooling, images, z, advanced(a.winners, first * pooling.out_size()), c.data);
      elementwise<float>().unary(finish.act, {1, images * pooling.out_size()}, {y}, {z});
    });
  });
}

inline void conv_backward(const Conv& s, const ConvBackward<float>& a) {
  using namespace conv_detail;
  if (s.batch == 0) return reference::conv_backward(s, a);
  const Chunks chunks(s);
  const Pooling pooling = s.pooling();
  const Index weights = s.filters * s.depth(), filters = s.group_filters();
  std::optional<Patches> patches;
  std::optional<InputGradient> input_gradient;
  if (a.dweight != nullptr) patches.emplace(s, a.x, chunks.images);
  if (a.dx != nullptr) input_gradient.emplace(s, a.weight, chunks.images);
  const pool::Scratch<float> partial(patches ? chunks.parts * weights : 0);

  parallel_parts(chunks.parts, [&](Index part) {
    const Padded padded_x(patches ? patches->border : Border{}, chunks.images);
    const Padded padded_dz(input_gradient ? input_gradient->border() : Border{}, chunks.images);
    const pool::Scratch<float> unpooled(s.pooled() ? chunks.images * pooling.in_size() : 0);
    bool adds = false;
    chunks.each(part, [&](Index first, Index images) {
      const float* dz = a.dz + first * pooling.out_size();
      if (s.pooled()) {
        poolings<float>().backward(pooling, images, unpooled.data(), dz,
                                   a.winners + first * pooling.out_size());
        dz = unpooled.data();
      }
      if (patches) {
        const float* x = padded_x.load(a.x.from(first), images);
        for (Index g = 0; g < s.groups; ++g) {
          const Matrix<float> c{partial.data() + part * weights + g * s.depth() * filters, filters};
          gemm<float>({.m = s.depth(),
                       .n = filters,
                       .k = images * s.pixels(),
                       .a = patches->matrix(x, g).transposed(),
                       .b = {dz + g * filters, s.filters},
                       .c = c,
                       .epilogue = {.add = adds ? c : Matrix<float>{}}});
        }
        adds = true;
      }
      if (input_gradient) {
        const Images<const float> dense{dz, pooling.in_size(), 1, s.width.out * s.filters, s.filters};
        float* dx = a.dx + first * s.height.size * s.width.size * s.channels;
        input_gradient->run(padded_dz.load(dense, images), images, dx, a.adds_to_dx);
      }
    });
  });
  if (patches) gather_weight_gradient(s, partial.data(), chunks.parts, a.dweight);
}

}  // namespace ego::kernels
