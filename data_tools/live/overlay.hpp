#pragma once

#include <algorithm>
#include <array>

#include <ego/front/pipeline.hpp>

namespace ego::live {

/// A picture with a frame's result drawn on it: the faces' boxes, the largest in its state's colour, and a
/// bar for each state's probability.
class Overlay {
 public:
  Overlay(const Tensor<std::uint8_t>& picture, const front::Pipeline::Result& result)
      : pixels(raw::clone(movedim(picture, 0, 2), all_axes(3))),
        unit_(std::max<Index>(picture.dim(1) / 240, 1)) {
    const Index state = std::ranges::max_element(result.probabilities) - result.probabilities.begin();
    const std::vector<ttm::Face>& faces = result.sensed.faces;
    for (const ttm::Face& face : faces)
      outline(face,
              &face == &*std::ranges::max_element(faces, {}, &ttm::Face::area) ? kColours[state] : kWhite);
    fill({0, 0, 64 * unit_, 34 * unit_}, {24, 24, 24});
    for (Index i = 0; i < ttm::kStates; ++i) {
      const Index top = (2 + 8 * i) * unit_;
      write(ttm::state_names()[i], top, i == state ? kWhite : Rgb{130, 130, 130});
      fill({20 * unit_, top,
            21 * unit_ + std::llround(result.probabilities[i] * static_cast<float>(41 * unit_)),
            top + 5 * unit_},
           kColours[i]);
    }
  }

  Tensor<std::uint8_t> pixels;  // [height, width, 3]

 private:
  using Rgb = std::array<std::uint8_t, 3>;
  static constexpr Rgb kWhite{255, 255, 255};
  static constexpr std::array<Rgb, ttm::kStates> kColours{
      {{170, 170, 170}, {60, 150, 255}, {255, 170, 30}, {40, 220, 120}}};

  /// Left, top, right and bottom.
  void fill(std::array<Index, 4> box, Rgb colour) const {
    std::uint8_t* all = pixels.mutable_data();
    for (Index y = std::max<Index>(box[1], 0); y < std::min(box[3], pixels.dim(0)); ++y) {
      for (Index x = std::max<Index>(box[0], 0); x < std::min(box[2], pixels.dim(1)); ++x)
        std::ranges::copy(colour, all + 3 * (y * pixels.dim(1) + x));
    }
  }

  void outline(const ttm::Face& face, Rgb colour) const {
    const auto at = [&](float share, Index axis) {
      return std::llround(share * static_cast<float>(pixels.dim(axis)));
    };
    const Index left = at(face.left, 1), top = at(face.top, 0), right = at(face.right, 1),
                bottom = at(face.bottom, 0), thick = unit_ + 1;
    fill({left, top, right, top + thick}, colour), fill({left, bottom - thick, right, bottom}, colour);
    fill({left, top, left + thick, bottom}, colour), fill({right - thick, top, right, bottom}, colour);
  }

  void write(const std::string& word, Index top, Rgb colour) const {
    constexpr std::string_view kLetters = "BEFGLMOST";
    // Five rows of three dots, an octal digit each.
    constexpr std::array kDots{065656, 074647, 074644, 034553, 044447, 057555, 025552, 034216, 072222};
    for (Index left = 2 * unit_; const char letter : word) {
      for (Index dot = 0; dot < 15; ++dot) {
        const Index x = left + dot % 3 * unit_, y = top + dot / 3 * unit_;
        if ((kDots[kLetters.find(letter)] >> (14 - dot) & 1) != 0) fill({x, y, x + unit_, y + unit_}, colour);
      }
      left += 4 * unit_;
    }
  }

  Index unit_;
};

}  // namespace ego::live
