#include <algorithm>
#include <memory>

#include "simulate/people.hpp"
#include "simulate/ttm.hpp"

namespace ego::simulate {
namespace {

class Chat {
 public:
  static constexpr Index kRate = 20, kHz = 8000, kFrames = 192, kSide = 32, kFeatures = 16, kPeople = 3;

  explicit Chat(Rng rng)
      : rng_(rng), own_voice_(rng_.uniform(100, 220), rng_), sound_(kFrames * kHz / kRate) {
    for (Index i = 0; i < kPeople; ++i)
      people_.push_back({seat(i, kPeople, rng_), rng_.uniform(150, 220), {rng_.uniform(100, 220), rng_}});
    Wearer wearer(rng_);
    for (Index first = 0, end = 0; first < kFrames; first = end) {
      end = std::min(first + 16 + rng_.below(32), kFrames);
      take_turn({first, end}, wearer);
    }
    const double hiss = rng_.uniform(100, 600);
    video.frames = kFrames;
    video.tensors["audio"] = generate<std::int16_t>(
        {std::ssize(sound_), 1}, [&](Index i) { return sound_[i] + rng_.uniform(-hiss, hiss); });
  }

  Tensor<std::uint8_t> crop(Index frame, const ttm::Face& face) {
    const auto at = [](Index pixel) { return 2.2 * ((static_cast<double>(pixel) + 0.5) / kSide - 0.5); };
    return generate<std::uint8_t>({1, kSide, kSide}, [&](Index i) {
      return shade(at(i % kSide), at(i / kSide), people_[face.track].looks[frame], 70) +
             rng_.uniform(-10, 10);
    });
  }

  /// The sum of each word's own direction, at unit length.
  static Tensor<float> embed(std::span<const ttm::Word> words) {
    Tensor<float> total = zeros({kFeatures});
    for (const ttm::Word& word : words.last(std::min<std::size_t>(words.size(), 4))) {
      Rng own(word.text[0]);
      total = total + randn({kFeatures}, own);
    }
    return normalize(total);
  }

  ttm::Video video;

 private:
  struct Person {
    double bearing, skin;
    Voice voice;
    std::vector<Expression> looks{};  // in each frame
  };

  static double seconds(Index frame) { return static_cast<double>(frame) / kRate; }

  /// Whoever speaks leans forward. To the wearer they face the camera, and draw the wearer's head.
  void take_turn(Range frames, Wearer& wearer) {
    const Index state = std::min(rng_.below(5), ttm::kToMe),
                speaker = state >= ttm::kToOthers ? rng_.below(kPeople) : -1;
    video.segments.push_back({seconds(frames.begin), seconds(frames.end), state, speaker});
    std::array<double, kPeople> turns{}, sizes{};
    for (Index i = 0; i < kPeople; ++i) {
      const bool facing = i == speaker ? state == ttm::kToMe : rng_.uniform() < 0.5;
      turns[i] = facing ? rng_.uniform(-0.25, 0.25) : rng_.uniform(0.3, 0.9) * (rng_.below(2) == 0 ? -1 : 1);
      sizes[i] = rng_.uniform(0.9, 1.1) + (i != speaker ? 0 : facing ? 0.3 : 0.25);
    }
    const double drawn_to = speaker < 0 ? 0 : people_[speaker].bearing * (state == ttm::kToMe ? 0.7 : 0.1);
    const Index lost =
        rng_.uniform() < 0.1 ? frames.begin + rng_.below(frames.size()) : kFrames;  // the detector fails
    for (Index frame = frames.begin; frame < frames.end; ++frame) {
      const double yaw = wearer.next(drawn_to), mouth = rng_.uniform(0.2, 1);
      std::vector<ttm::Face>& faces = video.faces.emplace_back();
      for (Index i = 0; i < kPeople; ++i) {
        people_[i].looks.push_back(
            {people_[i].skin, i == speaker ? mouth : 0, false, turns[i] + 0.03 * rng_.normal()});
        if (frame < lost || frame >= lost + 14) faces.push_back(detect(i, yaw, sizes[i]));
      }
      if (state != ttm::kBackground) speak(frame, state, speaker, mouth, frame == frames.begin);
    }
  }

  ttm::Face detect(Index person, double yaw, double size) {
    const auto x = static_cast<float>(0.5 - (people_[person].bearing - yaw) / kField),
               half = static_cast<float>(0.07 * size);
    const double turn = people_[person].looks.back().turn;
    // Units that each prefer one direction of the head.
    const Tensor<float> head = generate({kFeatures}, [&](Index i) {
      return std::exp(-8 * std::pow(turn + 1 - 2 * static_cast<double>(i) / (kFeatures - 1), 2)) +
             0.3 * rng_.normal();
    });
    return {x - half, 0.47F - 2.4F * half, x + half, 0.47F + 2.4F * half, person, head};
  }

  /// The wearer's own voice is the loudest. Words are letters, and each state favours four of them.
  void speak(Index frame, Index state, Index speaker, double mouth, bool starts) {
    const Voice& voice = speaker < 0 ? own_voice_ : people_[speaker].voice;
    for (Index i = frame * kHz / kRate; i < (frame + 1) * kHz / kRate; ++i)
      sound_[i] = (speaker < 0 ? 1800 : 400) * (0.5 + mouth) * voice(static_cast<double>(i) / kHz);
    if (starts || seconds(frame) - video.words.back().start > 0.22) {
      const Index letter = rng_.uniform() < 0.3 ? 4 * state + rng_.below(4) : rng_.below(16);
      video.words.push_back({seconds(frame), 0, {static_cast<char>('a' + letter)}, speaker});
    }
    video.words.back().end = seconds(frame + 1);
  }

  Rng rng_;
  Voice own_voice_;
  std::vector<Person> people_;
  std::vector<double> sound_;
};

}  // namespace

std::vector<Sensor> chat_sensors() {
  return {{"face", SensorKind::video, Chat::kRate, {1, Chat::kSide, Chat::kSide}, 1},
          {"box", SensorKind::series, Chat::kRate, {ttm::kBoxValues}, 1},
          {"head", SensorKind::series, Chat::kRate, {Chat::kFeatures}, 1},
          {"audio", SensorKind::audio, Chat::kHz, {1}, Chat::kHz / Chat::kRate},
          {"text", SensorKind::series, Chat::kRate, {Chat::kFeatures}, 1}};
}

ttm::Video chat(Rng rng) {
  const auto scene = std::make_shared<Chat>(rng);
  ttm::Video video = std::move(scene->video);
  video.look = [scene](ttm::Video& own, std::span<const std::optional<ttm::Face>> picked) {
    const Tensor<std::uint8_t> crops = zeros<std::uint8_t>({own.frames, 1, Chat::kSide, Chat::kSide});
    for (Index i = 0; i < own.frames; ++i) {
      if (picked[i]) assign(select(crops, 0, i), scene->crop(i, *picked[i]));
    }
    own.tensors["face"] = crops;
  };
  video.embed = Chat::embed;
  return video;
}

}  // namespace ego::simulate
