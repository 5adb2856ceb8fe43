#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <memory>
#include <ranges>
#include <string>

#include "ego/kernels/integer.hpp"
#include "ego/ops/compare.hpp"
#include "ego/ops/reduce.hpp"
#include "ego/ops/resample.hpp"
#include "ego/tensor/weight.hpp"

// A weight in 16, 8 or 4 bits: how it is rounded, stored and multiplied. docs/formats.md gives the layout.
namespace ego::nn {

/// Half precision. Products of one row read it as it is, which halves their traffic.
class HalfCoding : public Coding {
 public:
  /// Undefined if a value is too large for it.
  static Tensor<Half> round(const Tensor<float>& x) {
    if (any(abs(x.detach()) > 65504)) return {};
    const Tensor<Half> halves = empty<Half>(x.shape());
    for_each_value("half", Half::nearest, halves, x);
    return halves;
  }

  /// Gives a weight this coding if that changes none of its values.
  static void use_if_exact(const Weight<float>& weight) {
    const float* values = weight.values().data();
    if (weight.values().is_contiguous() && std::all_of(values, values + weight.values().numel(), [](float x) {
          return static_cast<float>(Half::nearest(x)) == x;
        }))
      weight.set_coding(std::make_shared<HalfCoding>());
  }

  std::optional<kernels::Narrow> format(Index rows, Index depth) const override {
    const kernels::GemmKernels<float>& own = kernels::gemms<float>();
    if (rows != 1 || own.multiply_halves == nullptr) return {};
    return kernels::Narrow{own.multiply_halves, nullptr, own.tile, ceil_div(depth, 2)};
  }

  Tensor<float> pack(const kernels::Narrow& n, const Tensor<float>& values,
                     Index /*first_row*/) const override {
    const kernels::Extent e{values.dim(1), values.dim(0)};
    const Tensor<float> wide = empty({kernels::packed_size<float>(e)}),
                        packed = zeros({n.depth * wide.numel() / e.rows});
    kernels::pack_b<float>(e, wide.mutable_data(), {values.data(), values.stride(1), values.stride(0)});
    for (Index col = 0; col < e.cols; col += n.tile.cols) {
      const float* panel = wide.data() + col * e.rows;
      std::transform(panel, std::min(panel + n.tile.cols * e.rows, wide.data() + wide.numel()),
                     reinterpret_cast<Half*>(packed.mutable_data() + col * n.depth), Half::nearest);
    }
    return packed;
  }
};

/// The span of the inputs that a layer was calibrated on. If it is empty, they stay float.
struct InputRange {
  float low = 0, high = 0;
  bool empty() const { return high <= low; }
};

/// A whole number times each output's scale. In 4 bits that number is a code from -8 to 7 times its group's
/// step from -8 to 8, so the same kernels serve.
class IntegerCoding : public Coding {
 public:
  static constexpr Index kGroup = 16;

  /// Rounds a weight [outputs, inputs, ...].
  IntegerCoding(const Tensor<float>& weight, Index bits, InputRange range)
      : shape_(weight.shape()), scales_(empty({shape_[0] + 2})) {
    const Tensor<float> x = raw::contiguous(flatten(movedim(weight.detach(), 1, -1), 1));
    const Index groups = ceil_div(depth(), kGroup);
    codes_ = bits == 8 ? AnyTensor(empty<std::int8_t>(x.shape()))
                       : zeros<std::uint8_t>({shape_[0], ceil_div(depth(), 2)});
    if (bits == 4) steps_ = empty<std::int8_t>({shape_[0], groups});
    float* scales = scales_.mutable_data();
    for (Index row = 0; row < shape_[0]; ++row) {
      const std::span values(x.data() + row * depth(), depth());
      scales[row] = bits == 8 ? round_to_bytes(values, row, !range.empty()) : round_to_nibbles(values, row);
    }
    scales[shape_[0]] = range.low, scales[shape_[0] + 1] = range.high;
    roomy_ = has_room(whole_numbers(), 2);
  }

  /// Takes NAME, NAME.scales and perhaps NAME.steps out of `stored`. Throws an Error in `place` for damage.
  IntegerCoding(const Shape& shape, const std::string& name, TensorMap& stored, const std::string& place)
      : shape_(shape) {
    const auto take = [&](const std::string& key, DType dtype, const Shape& wanted) {
      const auto node = stored.extract(key);
      if (node.empty()) fail_in(place, key, " is missing");
      const AnyTensor& x = node.mapped();
      if (x.dtype() != dtype || x.shape() != wanted)
        fail_in(place, key, " is ", ego::name(x.dtype()), " ", x.shape(), ", not ", ego::name(dtype), " ",
                wanted);
      AnyTensor own = AnyTensor::allocate(dtype, wanted);
      raw::copy(own, x);
      return own;
    };
    if (stored.contains(name + ".steps"))
      steps_ = take(name + ".steps", DType::i8, {shape[0], ceil_div(depth(), kGroup)}).as<std::int8_t>();
    codes_ = steps_.defined() ? take(name, DType::u8, {shape[0], ceil_div(depth(), 2)})
                              : take(name, DType::i8, {shape[0], depth()});
    scales_ = take(name + ".scales", DType::f32, {shape[0] + 2}).as<float>();
    const Tensor<float> numbers = whole_numbers();
    const bool fits = all(isfinite(scales_)) && range().low <= 0 && range().high >= 0 &&
                      min(numbers).item() >= -127 && max(numbers).item() <= 127;
    if (!fits || (!range().empty() && !has_room(numbers, 1)))
      fail_in(place, name, " is damaged: its codes or scales are out of range");
    roomy_ = has_room(numbers, 2);
  }

  void store(const std::string& name, TensorMap& stored) const {
    stored[name] = codes_, stored[name + ".scales"] = scales_;
    if (steps_.defined()) stored[name + ".steps"] = steps_;
  }

  /// What the codes stand for, in the weight's shape.
  Tensor<float> values() const {
    const Tensor<float> x = whole_numbers() * unsqueeze(narrow(scales_, 0, 0, shape_[0]), 1);
    return movedim(reshape(x, shape_.without(1) + Dims{shape_[1]}), -1, 1);
  }

  std::optional<kernels::Narrow> format(Index /*rows*/, Index terms) const override {
    if (range().empty()) return {};
    kernels::Narrow own = kernels::integers().format(terms, range().low, range().high);
    own.roomy = roomy_;
    return own;
  }

  Tensor<float> pack(const kernels::Narrow& n, const Tensor<float>& values, Index first_row) const override {
    const Index outputs = values.dim(0);
    const Tensor<float> by_tap =
        reshape(narrow(whole_numbers(), 0, first_row, outputs), {outputs, -1, shape_[1]});
    const Tensor<std::int8_t> codes =
        cast<std::int8_t>(flatten(pad(by_tap, 2, 0, round_up(shape_[1], 4) - shape_[1]), 1));
    const Tensor<float> packed = zeros({n.depth * round_up(outputs, kernels::integers().lanes)});
    kernels::integers().pack(n, {codes.dim(1), outputs}, packed.mutable_data(),
                             {codes.data(), codes.stride(1), codes.stride(0)}, scales_.data() + first_row);
    return packed;
  }

 private:
  /// Weights for each output. They lie by tap, and then by input.
  Index depth() const { return shape_.without(0).numel(); }
  InputRange range() const { return {scales_.data()[shape_[0]], scales_.data()[shape_[0] + 1]}; }

  /// [outputs, depth].
  Tensor<float> whole_numbers() const {
    if (!steps_.defined()) return cast<float>(codes_);
    const Tensor<float> all = empty({shape_[0], depth()});
    float* out = all.mutable_data();
    for (Index row = 0; row < shape_[0]; ++row) {
      const std::byte* pairs = codes_.raw() + row * codes_.dim(1);
      const std::int8_t* steps = steps_.data() + row * steps_.dim(1);
      for (Index i = 0, count = depth(); i < count; ++i) {
        const int code = (static_cast<int>(pairs[i / 2]) >> i % 2 * 4 & 15) - 8,
                  number = code * steps[i / kGroup];
        *out++ = static_cast<float>(number);
      }
    }
    return all;
  }

  /// The largest sum of one sign among the weights that AVX2 adds in 16 bits, from so many words at a time.
  float crowding(std::span<const float> values, Index words) const {
    float largest = 0;
    std::array<float, 4> sums{};  // by half of a word, and by sign
    for (Index tap = 0, word = 0; tap < std::ssize(values); tap += shape_[1]) {
      for (Index i = 0; i < shape_[1]; ++i) {
        if (i % 4 == 0 && word++ % words == 0) sums = {};
        const float value = values[tap + i];
        largest = std::max(largest, sums[(i & 2) + (value < 0 ? 1 : 0)] += std::abs(value));
      }
    }
    return largest;
  }
  bool has_room(const Tensor<float>& numbers, Index words) const {
    return std::ranges::all_of(std::views::iota(Index{0}, shape_[0]), [&](Index row) {
      return crowding({numbers.data() + row * depth(), numbers.data() + (row + 1) * depth()}, words) <=
             kernels::kRoom;
    });
  }

  static float peak(std::span<const float> values) {
    return std::ranges::max(values, {}, [](float value) { return std::abs(value); });
  }

  /// Returns the scale. Four that add up to 126 round to at most 128.
  float round_to_bytes(std::span<const float> values, Index row, bool integer) {
    const float scale = std::max(integer ? crowding(values, 2) / 126 : std::abs(peak(values)) / 127, 1e-30F);
    std::ranges::transform(values, codes_.as<std::int8_t>().mutable_data() + row * depth(),
                           [&](float value) { return static_cast<std::int8_t>(std::lround(value / scale)); });
    return scale;
  }

  /// Each group takes the step with the least squared error.
  float round_to_nibbles(std::span<const float> values, Index row) {
    const float scale = std::max(std::abs(peak(values)), 1e-30F) / 64;
    std::uint8_t* pairs = codes_.as<std::uint8_t>().mutable_data() + row * codes_.dim(1);
    for (Index first = 0; first < depth(); first += kGroup) {
      const auto group = values.subspan(first, std::min(kGroup, depth() - first));
      const auto code = [&](float value, int step) {
        return std::clamp(std::rint(value / (scale * static_cast<float>(step))), -8.F, 7.F);
      };
      const auto error = [&](int step) {
        double total = 0;
        for (const float value : group)
          total += std::pow(value - code(value, step) * scale * static_cast<float>(step), 2);
        return total;
      };
      std::pair best{error(8), 8};
      for (int step = -8; step < 8; ++step) best = step == 0 ? best : std::min(best, {error(step), step});
      steps_.set({row, first / kGroup}, static_cast<std::int8_t>(best.second));
      for (Index i = first; i < first + std::ssize(group); ++i)
        pairs[i / 2] |= (static_cast<int>(code(values[i], best.second)) + 8) << i % 2 * 4;
    }
    return scale;
  }

  Shape shape_;
  AnyTensor codes_;
  Tensor<std::int8_t> steps_;
  Tensor<float> scales_;  // one for each output, then the inputs' range
  bool roomy_ = false;
};

}  // namespace ego::nn
