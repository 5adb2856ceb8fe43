#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <vector>

#include "ego/front/front_ends.hpp"
#include "ego/ttm/faces.hpp"

namespace ego::front {

/// For a stage that runs at its own rate, by media time.
class Every {
 public:
  explicit Every(double rate) : rate_(rate) {}

  /// True the first time that it is asked in each period.
  bool due(double time) {
    const double period = std::floor(time * rate_ + 1e-6);
    return std::exchange(last_, period) != period;
  }

 private:
  double rate_;
  std::optional<double> last_;
};

/// Gives faces their tracks: a face that overlaps one of the last half second is the same person.
class Tracker {
 public:
  void operator()(double time, std::vector<ttm::Face>& faces) {
    std::erase_if(seen_, [&](const auto& own) { return time - own.first > ttm::kHoldSeconds + 1e-6; });
    for (ttm::Face& face : faces) {
      const auto fit = [&](const auto& own) {
        return own.first < time ? models::overlap(face, own.second) : 0;
      };
      const auto best = std::ranges::max_element(seen_, {}, fit);
      const bool known = best != seen_.end() && fit(*best) > 0.2F;
      face.track = known ? best->second.track : tracks_++;
      (known ? *best : seen_.emplace_back()) = {time, face};
    }
  }

 private:
  std::vector<std::pair<double, ttm::Face>> seen_;
  Index tracks_ = 0;
};

/// Rough yaw, pitch and roll, from where the nose lies between eyes and mouth; then the landmarks in the box.
inline Tensor<float> landmark_features(const models::Detection& d) {
  const auto point = [&](std::size_t i) { return std::complex(d.landmarks[2 * i], d.landmarks[2 * i + 1]); };
  const std::complex eyes = (point(0) + point(1)) / 2.F, down = (point(3) + point(4)) / 2.F - eyes + 1e-3F;
  const std::complex nose =
      (point(2) - eyes) / down;  // along the line from the eyes to the mouth, and off it
  std::vector<float> values{std::atan(-2 * nose.imag()), std::atan(2 * nose.real() - 1),
                            std::atan2(-down.real(), down.imag())};
  for (std::size_t i = 0; i < 5; ++i)
    values.append_range(std::array{(point(i).real() - d.left) / (d.right - d.left) - 0.5F,
                                   (point(i).imag() - d.top) / (d.bottom - d.top) - 0.5F});
  return tensor({FrontEnds::kLandmarkValues}, values);
}

/// The faces in an RGB picture [3, height, width], which is first made at most 640 pixels wide and high.
inline std::vector<ttm::Face> find_faces(const models::YuNet& detector, const Tensor<std::uint8_t>& picture) {
  const double scale = std::min(640 / static_cast<double>(std::max(picture.dim(1), picture.dim(2))), 1.0);
  const auto side = [&](Index axis) {
    return std::max<Index>(std::llround(scale * static_cast<double>(picture.dim(axis))), 1);
  };
  const auto share = [&](float pixels, Index axis) {
    return std::clamp(pixels / static_cast<float>(side(axis)), 0.F, 1.F);
  };
  std::vector<ttm::Face> faces;
  for (const models::Detection& d :
       detector.detect(scale < 1 ? ttm::crop(picture, {0, 0, 1, 1}, {3, side(1), side(2)}) : picture))
    faces.push_back(
        {share(d.left, 2), share(d.top, 1), share(d.right, 2), share(d.bottom, 1), 0, landmark_features(d)});
  return faces;
}

/// A ResNet's features of the head that the model looks at: five times a second, and when it is another's.
class HeadReader {
 public:
  Tensor<float> operator()(const models::ResNet& network, double time, const Tensor<std::uint8_t>& picture,
                           const ttm::Face& face) {
    if (!every_.due(time) && face.track == track_) return features_;
    // A square with a margin, as 6DRepNet360 sees heads.
    const auto height = static_cast<float>(picture.dim(1)), width = static_cast<float>(picture.dim(2));
    const float half = 0.61F * std::max((face.right - face.left) * width, (face.bottom - face.top) * height),
                x = (face.left + face.right) / 2, y = (face.top + face.bottom) / 2;
    const ttm::Face around{x - half / width, y - half / height, x + half / width, y + half / height};
    track_ = face.track;
    return features_ = flatten(network.features(
               unsqueeze(models::imagenet_normalised(ttm::crop(picture, around, {3, 224, 224})), 0)));
  }

 private:
  Every every_{5};
  Index track_ = -1;
  Tensor<float> features_;
};

}  // namespace ego::front
