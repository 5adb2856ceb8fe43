#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <vector>

#include "ego/data/loader.hpp"
#include "ego/nn/module.hpp"
#include "ego/train/team.hpp"

// A batch goes through in pieces, which take turns in one process or are shared out in a team.
namespace ego {

/// What pieces do to a module's buffers, such as batch norm's statistics and the budget's lambda. Each piece
/// starts from the same values, and their changes are averaged. So their order and their process do not
/// matter.
class BufferChanges {
 public:
  explicit BufferChanges(const nn::Module& state) {
    nn::Visitor v;
    v.on_buffer = [&](const std::string&, const AnyTensor& values) { buffers_.push_back({values}); };
    state.show(v);
  }

  /// Returns the changes so far, which are all zero.
  std::vector<float> start() {
    Index count = 0;
    for (Buffer& b : buffers_) {
      if (!b.before.defined() || b.version != b.values.version()) b.before = clone(cast<float>(b.values));
      b.version = b.values.version(), b.first = std::exchange(count, count + b.values.numel());
    }
    return std::vector<float>(count);
  }

  /// Adds a share of what has changed, and undoes it.
  void take(std::span<float> changes, float share) {
    for (Buffer& b : buffers_) {
      if (b.version == b.values.version()) continue;
      const Tensor<float> own = borrow(changes.data() + b.first, b.values.shape());
      assign(own, own + share * (cast<float>(b.values) - b.before));
      set(b.values, b.before), b.version = b.values.version();
    }
  }

  void apply(std::span<float> changes) const {
    for (const Buffer& b : buffers_) {
      const std::span own = changes.subspan(b.first, b.values.numel());
      if (std::ranges::any_of(own, [](float change) { return change != 0; }))
        set(b.values, b.before + borrow(own.data(), b.values.shape()));
    }
  }

 private:
  struct Buffer {
    AnyTensor values;
    Tensor<float> before{};
    std::uint64_t version = 0;
    Index first = 0;
  };

  /// Counts are rounded.
  static void set(const AnyTensor& to, const Tensor<float>& values) {
    if (to.dtype() == DType::f32) return raw::copy(to, values);
    raw::copy(to.as<Index>(), cast<Index>(values + 0.5F));
  }

  std::vector<Buffer> buffers_;
};

/// Cuts a batch into pieces of at most `most` examples, and at least one for each member where they can have
/// `least`.
inline std::vector<std::span<const Item>> pieces_of(std::span<const Item> items, Index most, Index least,
                                                    Index members) {
  const Index size = std::ssize(items),
              count = std::max(ceil_div(size, most), std::min(members, size / least));
  std::vector<std::span<const Item>> pieces;
  for (Index i = 0; i < count; ++i)
    pieces.push_back(items.subspan(share_of(size, i, count).begin, share_of(size, i, count).size()));
  return pieces;
}

}  // namespace ego
