#pragma once

#include <algorithm>
#include <cstring>
#include <utility>

#include "ego/kernels/conv.hpp"
#include "ego/kernels/depthwise.hpp"

// How a convolution is laid out as products: its chunks, their padding, and their tables of offsets.
namespace ego::kernels::conv_detail {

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
  /// With `narrow`, the copy is encoded, and the border counts its channels in words.
  Padded(const Border& border, Index images, const Narrow* narrow = nullptr)
      : border_(border), buffer_(border.empty() && narrow == nullptr ? 0 : images * border.image_size()) {
    if (border.empty()) return;
    const Border& b = border;
    const Index pixel = b.channels_last ? b.channels : 1, plane = b.padded_height * b.padded_width;
    const auto clear = [&](Index first, Index end) {
      std::memset(buffer_.data() + first * pixel, narrow != nullptr ? narrow->zero ^ narrow->flip : 0,
                  (end - first) * pixel * sizeof(float));
    };
    const Index end = images * b.image_size() / pixel;
    Index done = 0;  // large images are cleared only between the rows that will be written
    for (Index start = 0; start < end && b.width * pixel >= 256; start += plane) {
      for (Index row = 0, first = start + b.top * b.padded_width + b.left; row < b.height;
           ++row, first += b.padded_width)
        clear(std::exchange(done, first + b.width), first);
    }
    if (done < end) clear(done, end);
  }

  const float* encode(const Narrow& narrow, Images<const float> x, Index images, Index channels) const {
    const Border& b = border_;
    const Images<float> to = b.layout(buffer_.data());
    parallel_for(images * b.height, b.width * channels / 2, [&](Range rows) {
      for (Index row = rows.begin; row < rows.end; ++row) {
        const Index n = row / b.height, h = row % b.height;
        narrow.encode(narrow, {b.width, channels}, {&to(n, 0, b.top + h, b.left), to.col},
                      {&x(n, 0, h, 0), x.col, x.channel});
      }
    });
    return buffer_.data();
  }

  const float* load(Images<const float> x, Index images) const {
    const Border& b = border_;
    if (b.empty()) return x.data;
    const Images<float> to = b.layout(buffer_.data());
    const auto copy = elementwise<float>().copy;
    for (Index n = 0; n < images; ++n) {
      parallel_for(b.height, b.width * b.channels, [&](Range rows) {
        float* corner = &to(n, 0, b.top + rows.begin, b.left);
        const float* from = &x(n, 0, rows.begin, 0);
        if (b.channels_last && x.col == b.channels)
          return copy({rows.size(), b.width * b.channels}, {corner, to.row}, {from, x.row});
        for (Index h = 0; b.channels_last && h < rows.size(); ++h)
          copy({b.width, b.channels}, {corner + h * to.row, to.col}, {from + h * x.row, x.col});
        for (Index c = 0; !b.channels_last && c < b.channels; ++c)
          copy({rows.size(), b.width}, {corner + c * to.channel, to.row},
               {from + c * x.channel, x.row, x.col});
      });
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

  bool several() const { return images < batch; }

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

  Matrix<const float> matrix(const float* chunk) const {
    return {chunk, Axis::table(corners.data()), Axis::table(taps.data())};
  }
};

/// Runs one group's product for every group. From each to the next, a moves by `a_step`, b by `b_step`,
/// and c by its own columns. Depthwise, that is one product with a channel to each lane.
inline void for_groups(const Conv& s, Gemm<float> g, Index a_step, Index b_step) {
  if (s.depthwise()) {
    g.n = s.filters;
    return depthwise_gemm(g);
  }
  for (Index group = 0; group < s.groups; ++group) {
    gemm<float>({g.m,
                 g.n,
                 g.k,
                 {g.a.data + group * a_step, g.a.rows, g.a.cols},
                 {advanced(g.b.data, group * b_step), g.b.rows, g.b.cols},
                 g.c.from(0, group * g.n),
                 g.epilogue.from(0, group * g.n),
                 advanced(g.packed_b, group * packed_size<float>({g.k, g.n})),
                 g.narrow});
  }
}

/// The right sides of all groups, packed one after another.
inline void pack_groups(const Conv& s, Extent e, float* packed, Matrix<const float> b) {
  for (Index group = 0; group < s.groups; ++group, b.data += s.group_filters())
    pack_b<float>(e, packed + group * packed_size<float>(e), b);
}

}  // namespace ego::kernels::conv_detail
