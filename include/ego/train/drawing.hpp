#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "ego/tensor/tensor.hpp"
#include "ego/train/progress.hpp"

namespace ego {

/// For the body of an HTML or SVG element.
inline std::string escaped(const std::string& words) {
  std::string safe;
  for (const char c : words)
    safe += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : std::string(1, c);
  return safe;
}

/// Colours that stay apart for colour-blind readers too.
enum class Colour { blue, orange, green, purple, ochre, grey, pale, white };

inline const char* css(Colour colour) {
  constexpr std::array kCodes = {"#0072b2", "#d55e00", "#009e73", "#8d4fb3",
                                 "#a07800", "#555555", "#dde2e8", "#ffffff"};
  return kCodes[static_cast<std::size_t>(colour)];
}

using Point = std::array<double, 2>;

/// An SVG picture, in pixels from the top left.
class Drawing {
 public:
  struct Box {
    double x, y, width, height;
  };
  enum class Anchor { start, middle, end };

  Drawing(double width, double height) : width_(width), height_(height) {}

  double width() const { return width_; }

  void fill(Box box, Colour colour, double opacity = 1) {
    body_ += text("<rect ", place(box), " fill='", css(colour),
                  opacity < 1 ? "' opacity='" + decimals(opacity, 2) : "", "'/>");
  }
  void outline(Box box, Colour colour) {
    body_ += text("<rect ", place(box), " fill='none' stroke-width='2' stroke='", css(colour), "'/>");
  }
  void line(const std::vector<Point>& points, Colour colour, double thickness = 2) {
    std::string path;
    for (const auto& [x, y] : points)
      path += text(path.empty() ? 'M' : 'L', decimals(x, 1), ' ', decimals(y, 1));
    body_ +=
        text("<path d='", path, "' fill='none' stroke-linecap='round' stroke-linejoin='round' stroke-width='",
             thickness, "' stroke='", css(colour), "'/>\n");
  }
  void dot(Point at, Colour colour, double size = 7) { line({at, at}, colour, size); }
  void label(Point at, const std::string& words, Anchor anchor = Anchor::start) {
    constexpr std::array kAnchors = {"start", "middle", "end"};
    body_ += text("<text text-anchor='", kAnchors[static_cast<std::size_t>(anchor)], "' x='",
                  decimals(at[0], 1), "' y='", decimals(at[1] + 4, 1), "'>", escaped(words), "</text>\n");
  }

  /// pixels: [channels, height, width], grey unless there are three channels. A large picture is thinned.
  void image(Box box, const Tensor<std::uint8_t>& pixels) {
    body_ +=
        text("<image ", place(box),
             " preserveAspectRatio='none' style='image-rendering:pixelated' href='data:image/bmp;base64,",
             base64(bitmap(pixels, ceil_div(std::max(pixels.dim(1), pixels.dim(2)), 128))), "'/>\n");
  }

  std::string svg() const {
    return text("<svg viewBox='0 0 ", width_, ' ', height_, "' role='img'>\n", body_, "</svg>");
  }

 private:
  static std::string place(Box box) {
    return text("x='", decimals(box.x, 1), "' y='", decimals(box.y, 1), "' width='", decimals(box.width, 1),
                "' height='", decimals(box.height, 1), '\'');
  }

  /// A 24-bit BMP file: rows from the bottom, blue first, each padded to four bytes.
  static std::string bitmap(const Tensor<std::uint8_t>& pixels, Index step) {
    const Index height = ceil_div(pixels.dim(1), step), width = ceil_div(pixels.dim(2), step),
                size = height * round_up(3 * width, 4);
    std::string bytes = "BM";
    for (const Index field : Dims{54 + size, 0, 54, 40, width, height, 1 + (24 << 16), 0}) {
      for (int shift = 0; shift < 32; shift += 8) bytes += static_cast<char>(field >> shift);
    }
    bytes.resize(54);
    for (Index row = height - 1; row >= 0; --row) {
      for (Index i = 0; i < 3 * width; ++i)
        bytes += static_cast<char>(pixels.at({pixels.dim(0) == 3 ? 2 - i % 3 : 0, row * step, i / 3 * step}));
      bytes.append(size / height - 3 * width, 0);
    }
    return bytes;
  }

  static std::string base64(std::string bytes) {
    constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    bytes.resize(round_up(std::ssize(bytes), 3));  // a bitmap may end in spare bytes
    std::string digits;
    for (std::size_t i = 0; i < bytes.size(); i += 3) {
      const auto byte = [&](std::size_t k) { return static_cast<unsigned char>(bytes[i + k]); };
      for (int shift = 18; shift >= 0; shift -= 6)
        digits += kDigits[(byte(0) << 16 | byte(1) << 8 | byte(2)) >> shift & 63];
    }
    return digits;
  }

  double width_, height_;
  std::string body_;
};

}  // namespace ego
