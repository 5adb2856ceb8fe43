#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

#include "ego/ops/pooling.hpp"
#include "ego/ops/resample.hpp"
#include "ego/ttm/inputs.hpp"

// From a frame's faces to the model's inputs. Sets and streams share this, so training and live use agree.
namespace ego::ttm {

/// How long a box, or finished words, outlive their source.
inline constexpr double kHoldSeconds = 0.5;

struct Face {
  float left = 0, top = 0, right = 0, bottom = 0;  // as shares of the picture's width and height
  Index track = 0;                                 // the same number for the same person; 0 or more
  Tensor<float> head{};                            // its head features, if there are any

  float area() const { return std::max(right - left, 0.F) * std::max(bottom - top, 0.F); }
};

/// The largest face of each frame. Where there is none, the last is held for half a second.
class FacePicker {
 public:
  std::optional<Face> operator()(double time, std::span<const Face> faces) {
    for (const Face& face : faces) {
      if (!is_finite(face.left + face.top + face.right + face.bottom) || face.track < 0 || face.area() > 4) {
        fail("FacePicker", "a face from ", face.left, ", ", face.top, " to ", face.right, ", ", face.bottom,
             " on track ", face.track, " must be in shares of the picture, on a track of 0 or more");
      }
    }
    const auto largest = std::ranges::max_element(faces, {}, &Face::area);
    if (largest != faces.end() && largest->area() > 0) {
      last_ = *largest, seen_ = time;
      if (last_->head.defined()) last_->head = clone(last_->head);  // the caller may reuse its memory
    }
    return time - seen_ <= kHoldSeconds + 1e-6 ? last_ : std::nullopt;
  }

 private:
  std::optional<Face> last_;
  double seen_ = 0;
};

/// A row of the sensor "box".
inline Tensor<float> box_of(const std::optional<Face>& f) {
  if (!f) return zeros({kBoxValues});
  constexpr Index kExactInFloat = 1 << 23;
  return tensor({kBoxValues}, {(f->left + f->right) / 2, (f->top + f->bottom) / 2, f->area(),
                               (f->right - f->left) / (f->bottom - f->top),
                               static_cast<float>(f->track % kExactInFloat + 1)});
}

/// The face's part of a picture [colours, height, width] with any strides, scaled to `shape`.
inline Tensor<std::uint8_t> crop(Tensor<std::uint8_t> picture, const Face& face, const Shape& shape) {
  if (picture.rank() != 3 || picture.dim(0) != shape[0] || picture.numel() == 0)
    fail<ShapeError>("crop", "the picture ", picture.shape(), " must be [", shape[0], ", height, width]");
  const auto keep = [&](Index axis, float from, float to) {
    const Index size = picture.dim(axis);
    const auto pixel = [&](float share) {
      return std::llround(std::clamp(share, 0.F, 1.F) * static_cast<float>(size));
    };
    const Index first = std::min<Index>(pixel(from), size - 1);
    picture = slice(picture, axis, first, std::max<Index>(pixel(to), first + 1));
  };
  keep(1, face.top, face.bottom), keep(2, face.left, face.right);
  Tensor<float> x = unsqueeze(cast<float>(picture), 0);
  const Size2 step(std::max<Index>(x.dim(2) / shape[1], 1), std::max<Index>(x.dim(3) / shape[2], 1));
  if (step.height * step.width > 1) x = avg_pool2d(x, step);  // against aliasing
  return cast<std::uint8_t>(squeeze(resize(x, shape.without(0)), 0) + 0.5F);
}

}  // namespace ego::ttm
