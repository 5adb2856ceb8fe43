#include <algorithm>

#include <ego/data/loader.hpp>
#include <ego/ops/reduce.hpp>
#include <ego/train/report_parts.hpp>
#include <ego/ttm/inputs.hpp>

#include "sheet/sheet.hpp"

namespace ego {
namespace {

/// One example, with a row for each sensor.
class Strip {
 public:
  Strip(const Loader& loader, const Item& item) : loader_(loader), item_(item), schema_(loader.schema()) {
    for (const Sensor& sensor : schema_.sensors) seconds_ = std::max(seconds_, sensor.seconds());
    // An example of a single frame says little without those around it.
    by_frame_ = schema_.labelled() && schema_.sensors[0].window == 1;
    if (by_frame_) seconds_ = 4;
  }

  Drawing drawing() {
    double height = 20 + (by_frame_ ? 24 : 0);
    for (const Sensor& sensor : shown()) height += row_height(sensor) + 6;
    Drawing d(kLeft + kWidth + 20, height);
    for (Sensor sensor : shown()) {
      sensor.window = std::max<Index>(std::llround(seconds_ * sensor.rate), 1);
      const AnyTensor values = loader_.windows(sensor, {&item_, 1});
      d.label({kLeft - 6, top_ + row_height(sensor) / 2}, sensor.name, Drawing::Anchor::end);
      sensor.kind == SensorKind::video ? draw_frames(d, sensor, select(values.as<std::uint8_t>(), 0, 0))
                                       : draw_lines(d, sensor, select(values.as<float>(), 0, 0));
      top_ += row_height(sensor) + 6;
    }
    if (by_frame_) draw_labels(d);
    if (schema_.has_target("span")) draw_span(d);
    for (int part = 0; part <= 4; ++part)
      d.label({kLeft + kWidth * part / 4, height - 8}, decimals(start() + seconds_ * part / 4, 2) + " s",
              Drawing::Anchor::middle);
    return d;
  }

 private:
  static constexpr double kLeft = 70, kWidth = 820;
  static constexpr Index kFrames = 8, kLines = 6;

  std::span<const Sensor> shown() const {
    return std::span(schema_.sensors).first(std::min<std::size_t>(schema_.sensors.size(), 8));
  }
  double start() const { return item_.time - seconds_ / 2; }
  double x_of(double time) const {
    return kLeft + kWidth * std::clamp((time - start()) / seconds_, 0.0, 1.0);
  }
  Index frames(const Sensor& sensor) const {
    return std::clamp<Index>(std::llround(seconds_ * sensor.rate), 1, kFrames);
  }
  double frame_width(const Sensor& sensor) const {
    return std::min(kWidth / static_cast<double>(frames(sensor)) - 3, 200.0);
  }
  double row_height(const Sensor& sensor) const {
    return sensor.kind == SensorKind::video ? frame_width(sensor) * static_cast<double>(sensor.shape[1]) /
                                                  static_cast<double>(sensor.shape[2])
                                            : 44;
  }

  /// Each picture is centred on its own time. Heads' boxes go on the last, and are green if they speak.
  void draw_frames(Drawing& d, const Sensor& sensor, const Tensor<std::uint8_t>& all) const {
    Drawing::Box box{};
    for (Index i = 0, count = frames(sensor); i < count; ++i) {
      const double centre = kLeft + kWidth * (static_cast<double>(i) + 0.5) / static_cast<double>(count);
      box = {centre - frame_width(sensor) / 2, top_, frame_width(sensor), row_height(sensor)};
      d.image(box, select(all, 0, (2 * i + 1) * all.dim(0) / (2 * count)));
    }
    const Batch targets = loader_.targets({&item_, 1});
    if (!targets.contains("boxes") || !targets.contains("speaking")) return;
    const std::vector<double> speaking = to_vector(cast<double>(targets.at("speaking"))),
                              edges = to_vector(cast<double>(targets.at("boxes")));
    for (std::size_t i = 0; i < speaking.size() && edges.size() == 4 * speaking.size(); ++i) {
      const double* e = &edges[4 * i];
      if (speaking[i] >= 0)
        d.outline({box.x + e[0] * box.width, box.y + e[1] * box.height, (e[2] - e[0]) * box.width,
                   (e[3] - e[1]) * box.height},
                  speaking[i] > 0 ? Colour::green : Colour::white);
    }
  }

  /// The first channel of sound, as the lowest and highest sample under each pixel; or a series' first
  /// channels.
  void draw_lines(Drawing& d, const Sensor& sensor, Tensor<float> x) const {
    if (sensor.name == "box" && x.dim(1) == ttm::kBoxValues) return draw_faces(d, x);
    const bool sound = sensor.kind == SensorKind::audio;
    x = slice(x, 1, 0, sound ? 1 : kLines);
    const double high = sound ? std::max(max(abs(x)).item(), 0.01F) : max(x).item(),
                 low = sound ? -high : min(x).item();
    const Index columns = std::min<Index>(x.dim(0), 400);
    for (Index channel = 0; channel < x.dim(1); ++channel) {
      std::vector<Point> line;
      for (Index i = 0; i < columns; ++i) {
        const Range own = share_of(x.dim(0), i, columns);
        const Tensor<float> part = slice(select(x, 1, channel), 0, own.begin, own.end);
        for (const double value : {min(part).item(), max(part).item()})
          line.push_back({kLeft + kWidth * (static_cast<double>(i) + 0.5) / static_cast<double>(columns),
                          top_ + 43 - 42 * (value - low) / std::max(high - low, 1e-9)});
      }
      d.line(line, sound ? Colour::grey : Chart::colour(channel), 1);
    }
  }

  /// Where in the picture the face above lies.
  void draw_faces(Drawing& d, const Tensor<float>& boxes) const {
    constexpr double kWide = 78, kHigh = 44;
    for (Index i = 0; i < kFrames; ++i) {
      const std::vector<float> b = to_vector(select(boxes, 0, (2 * i + 1) * boxes.dim(0) / (2 * kFrames)));
      const double left = kLeft + kWidth * (static_cast<double>(i) + 0.5) / kFrames - kWide / 2;
      d.fill({left, top_, kWide, kHigh}, Colour::pale);
      if (b[ttm::kTrack] == 0 || b[2] <= 0 || b[3] <= 0) continue;
      const double width = std::sqrt(b[2] * b[3]), height = width / b[3];
      d.outline({left + (b[0] - width / 2) * kWide, top_ + (b[1] - height / 2) * kHigh, width * kWide,
                 height * kHigh},
                Colour::blue);
    }
  }

  void draw_labels(Drawing& d) const {
    const TensorMap& tensors = loader_.recordings()[item_.recording].tensors;
    const std::vector<double> times = to_vector(tensors.at("time").as<double>());
    const std::vector<Index> labels = to_vector(tensors.at("label").as<Index>());
    const double half = 0.5 / schema_.sensors[0].rate;
    d.label({kLeft - 6, top_ + 9}, "label", Drawing::Anchor::end);
    for (std::size_t first = 0, end = 1; first < times.size(); first = end++) {
      while (end < times.size() && labels[end] == labels[first] && times[end] - times[end - 1] < 3 * half)
        ++end;
      const double left = x_of(times[first] - half), width = x_of(times[end - 1] + half) - left;
      if (width <= 0 || labels[first] == kNoLabel) continue;
      d.fill({left, top_, width, 18}, Chart::colour(labels[first]), 0.35);
      if (width > 34)
        d.label({left + width / 2, top_ + 9}, schema_.classes[labels[first]], Drawing::Anchor::middle);
    }
  }

  void draw_span(Drawing& d) const {
    const std::vector<double> span = to_vector(cast<double>(loader_.targets({&item_, 1}).at("span")));
    if (span.size() == 2) d.line({{x_of(span[0]), top_ - 2}, {x_of(span[1]), top_ - 2}}, Colour::orange, 3);
  }

  const Loader& loader_;
  Item item_;
  const Schema& schema_;
  double seconds_ = 0, top_ = 2;
  bool by_frame_;
};

}  // namespace

std::string contact_sheet(const Set& set) {
  Report page("Contact sheet");
  introduce(page, set.schema());
  page.paragraph(
      "Examples picked at random, without added noise. An orange line marks a labelled segment, and a green "
      "box a head that speaks.");
  for (const auto& [split, recordings] : set.splits()) {
    if (set.examples(split) == 0) continue;
    page.heading(split);
    const Loader loader(set.heard_under({{"clean"}}), split);
    for (const Item& item : loader.sample(3)) {
      const Index label =
          set.schema().labelled() ? loader.targets({&item, 1}).at("label").as<Index>().item() : kNoLabel;
      page.figure(loader.id(item) + (label != kNoLabel ? ": " + set.schema().classes[label] : ""),
                  Strip(loader, item).drawing());
    }
  }
  return page.html();
}

}  // namespace ego
