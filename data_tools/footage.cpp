#include <ego/front/perception.hpp>

#include "conversations.hpp"
#include "media/record.hpp"

namespace ego {
namespace {

/// By a coarse grid of its pixels.
bool is_black(const Tensor<std::uint8_t>& picture) {
  const auto thinned = [](const Tensor<std::uint8_t>& x, Index axis) {
    return slice(x, axis, 0, kEnd, ceil_div(x.dim(axis), 24));
  };
  return max(cast<float>(thinned(thinned(picture, 1), 2))).item() < 16;
}

/// Puts one video through the front ends, a frame at a time as live use does, and keeps what the set needs.
class Viewing {
 public:
  Viewing(ttm::Video& video, std::span<const std::optional<ttm::Face>> picked, const Filming& filming,
          const Path& scratch)
      : video_(video),
        picked_(picked),
        ends_(*filming.ends),
        inputs_(filming.builder.schema(), "all", ""),
        perception_(ends_),
        crops_(*inputs_.find("face"), scratch),
        boxes_(scratch),
        heads_(scratch),
        texts_(scratch) {
    if (ends_.detector) video.faces.assign(video.frames, {});
  }

  Index frames() const { return crops_.count(); }

  void add(const Tensor<std::uint8_t>& picture) {
    const Index frame = frames();
    const Sensor& audio = *inputs_.find("audio");
    const Tensor<std::int16_t> heard =
        slice(video_.tensors.at("audio").as<std::int16_t>(), 0, inputs_.samples_through(frame - 1, audio),
              inputs_.samples_through(frame, audio));
    std::vector<std::int16_t> sound = to_vector(heard);
    sound.resize(inputs_.samples_through(frame, audio) - inputs_.samples_through(frame - 1, audio));
    const double time = static_cast<double>(frame) / inputs_.rate();
    const std::optional<ttm::Face>& given = picked_[frame];
    const front::Sensed& sensed =
        perception_.push(time, picture, sound, given ? std::span(&*given, 1) : std::span<const ttm::Face>());
    for (const ttm::Face& f : ends_.detector ? std::span(sensed.faces) : std::span<const ttm::Face>())
      video_.faces[frame].push_back({f.left, f.top, f.right, f.bottom, f.track});
    add_words(sensed.words);

    // Annotated faces have been picked and held already.
    const std::optional<ttm::Face> face = ends_.detector         ? pick_(time, sensed.faces)
                                          : sensed.faces.empty() ? given
                                                                 : sensed.faces[0];
    crops_.add(face && picture.defined() ? ttm::crop(picture, *face, inputs_.find("face")->shape)
                                         : Tensor<std::uint8_t>());
    put(boxes_, "box", ttm::box_of(face)), put(heads_, "head", face ? face->head : Tensor<float>()),
        put(texts_, "text", sensed.text);
  }

  void finish() {
    while (frames() < video_.frames) add({});
    add_words(perception_.finish());
    crops_.put_in(video_.tensors);
    for (const auto& [name, rows] : {std::pair{"box", &boxes_}, {"head", &heads_}, {"text", &texts_}}) {
      if (const Sensor* sensor = inputs_.find(name))
        video_.tensors[name] = rows->rows(DType::f32, sensor->shape);
    }
  }

 private:
  void add_words(std::span<const front::Spoken> words) {
    for (const front::Spoken& word : words) video_.words.push_back({word.start, word.end, word.text});
  }

  void put(Spool& rows, const char* name, const Tensor<float>& row) const {
    const Sensor* sensor = inputs_.find(name);
    if (sensor == nullptr) return;
    const std::vector<float> values = row.defined() ? to_vector(row) : std::vector<float>(sensor->shape[0]);
    rows.append(std::span(values));
  }

  ttm::Video& video_;
  std::span<const std::optional<ttm::Face>> picked_;
  const front::FrontEnds& ends_;
  ttm::Inputs inputs_;
  front::Perception perception_;
  ttm::FacePicker pick_;
  media::FrameStore crops_;
  Spool boxes_, heads_, texts_;
};

ttm::Builder builder_for(const ImportOptions& options, double rate, Json source,
                         const front::FrontEnds& ends) {
  const Sensor face = options.camera("face", {96, 96}, rate, 0);
  const auto series = [&](const char* name, Index width) {
    return Sensor{name, SensorKind::series, face.rate, {width}, 1};
  };
  std::vector<Sensor> sensors{face, series("box", ttm::kBoxValues), options.microphones(2 / face.rate)};
  if (ends.sentences && !ends.transcriber)
    fail_in("--front-ends", "minilm needs words; name whisper-tiny or whisper-base");
  if (ends.transcriber && sensors.back().rate != front::Transcriber::kRate)
    fail_in("--sample-rate", "must be 16000 for Whisper");
  if (ends.detector && options.paper_protocol)
    fail_in("--front-ends", "the paper's protocol takes the annotated faces, so it does not go with yunet");
  if (ends.head_width() > 0) sensors.push_back(series("head", ends.head_width()));
  if (ends.transcriber) sensors.push_back(series("text", front::SentenceEncoder::kWidth));
  if (!ends.record().is_null()) source["front_ends"] = ends.record();
  return {sensors, source, {.paper = options.paper_protocol}};
}

}  // namespace

Filming::Filming(const ImportOptions& options, double rate, const Json& source)
    : ends(std::make_shared<const front::FrontEnds>(options.front_ends, options.language)),
      builder(builder_for(options, rate, source, *ends)),
      scratch_(options.out) {}

bool Filming::detects() const { return ends->detector.has_value(); }

void Filming::attach(ttm::Video& video, const Footage& footage) const {
  const double rate = builder.schema().sensors[0].rate;
  video.file = absolute(footage.picture.empty() ? footage.sound : footage.picture).lexically_normal();
  video.frames = std::llround(footage.probe.seconds * rate);
  if (video.frames < 1)
    fail_in(video.file, "does not say how long it is; copy it to another container with ffmpeg -c copy");
  if (!footage.picture.empty()) video.faces.resize(video.frames);
  video.embed = [this](std::span<const ttm::Word> words) {
    return (*ends->sentences)(front::SentenceEncoder::sentence(words));
  };

  video.look = [=, this](ttm::Video& own, std::span<const std::optional<ttm::Face>> picked) {
    const Sensor& audio = builder.schema().sensors[2];
    const double seconds = static_cast<double>(own.frames) / rate;
    footage.sound.empty()
        ? media::add_blank(own.tensors, audio, seconds, scratch_)
        : own.tensors.merge(media::record(footage.sound, {audio}, scratch_, {.end = seconds}).tensors);
    Viewing viewing(own, picked, *this, scratch_);
    if (!footage.picture.empty()) {
      const auto see = [&](const Tensor<std::uint8_t>& picture) {
        own.black.push_back(is_black(picture)), viewing.add(picture);
      };
      media::decode(footage.picture,
                    {.frame_rate = rate, .colours = 3, .end = seconds, .margin = footage.margin}, {see});
      own.black.resize(own.frames, true);
    }
    viewing.finish();
    if (footage.picture.empty()) own.faces.clear();  // or cleaning would drop all speech
  };
}

}  // namespace ego
