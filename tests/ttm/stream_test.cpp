#include "ego/ttm.hpp"

#include "support/allocations.hpp"
#include "support/files.hpp"

namespace ego::ttm {
namespace {

using testing::distance;

/// Random frames at 30 Hz, with 16 kHz sound, in the two forms that a model meets: as a video for the
/// builder, and one at a time for a stream. Faces come and go, and there are silences.
class Footage {
 public:
  static constexpr double kRate = 30;

  explicit Footage(Index frames, Rng rng = Rng(1))
      : pictures(cast<std::uint8_t>(randint(0, 256, {frames, 3, 20, 28}, rng))),
        sound(cast<std::int16_t>(randint(-3000, 3000, {sample(frames), 1}, rng))),
        cue(randn({frames, 3}, rng)) {
    video = {"video", "test", frames};
    assign(slice(sound, 0, 5000, 9000), 0);
    for (Index i = 0; i < frames; ++i) {
      std::vector<Face>& faces = video.faces.emplace_back();
      for (Index track = 0; track < i / 25 % 4; ++track) {
        const auto at = static_cast<float>(rng.uniform(0, 0.4));
        faces.push_back({at, at / 2, 0.9F, 0.8F, track, randn({6}, rng)});
      }
      if (i % 20 == 0) video.segments.push_back({time(i), time(i + 20), rng.below(kStates), rng.below(3)});
      if (i % 40 < 20 && i % 5 == 0) video.words.push_back({time(i), time(i + 4), text(i)});
    }
    video.tensors = {{"audio", sound}, {"cue", cue}};
    video.look = [all = pictures](Video& own, std::span<const std::optional<Face>> picked) {
      const Tensor<std::uint8_t> crops = zeros<std::uint8_t>({own.frames, 3, 16, 16});
      for (Index i = 0; i < own.frames; ++i) {
        if (picked[i]) assign(select(crops, 0, i), crop(select(all, 0, i), *picked[i], {3, 16, 16}));
      }
      own.tensors["face"] = crops;
    };
    video.embed = [](std::span<const Word> words) {
      return full({4}, static_cast<float>(words.back().end)) / 30;
    };
  }

  static std::vector<Sensor> sensors() {
    using enum SensorKind;
    return {{"face", SensorKind::video, kRate, {3, 16, 16}, 1},
            {"box", series, kRate, {kBoxValues}, 1},
            {"head", series, kRate, {6}, 1},
            {"audio", audio, 16000, {1}, 800},
            {"text", series, kRate, {4}, 1},
            {"cue", series, kRate, {3}, 1}};
  }
  static double time(Index frame) { return static_cast<double>(frame) / kRate; }
  static Index sample(Index frame) { return std::llround(time(frame) * 16000); }

  /// All frames, as the loader gives them.
  Batch batch(bool paper = false) const {
    Builder builder(sensors(), Json::object(), {.paper = paper});
    const Set set(builder.schema(), {{"test", {builder(video).recording}}});
    return Clips(set, "test", {set.schema(), "all", ""}, 1).frames(0, {0, video.frames});
  }

  /// `all`: from batch(), for the text.
  Frame frame(Index i, const Batch& all) const {
    return {100 + time(i),
            select(pictures, 0, i),
            video.faces[i],
            slice(sound, 0, sample(i), sample(i + 1)),
            {{"text", select(squeeze(all.at("text").as<float>(), 0), 0, i)}, {"cue", select(cue, 0, i)}}};
  }

  Tensor<std::uint8_t> pictures;
  Tensor<std::int16_t> sound;
  Tensor<float> cue;
  Video video;
};

Model tiny_model(const std::string& temporal = "transformer", double budget = 1) {
  seed(3);
  Recipe recipe;
  recipe.design = {temporal, "all", 16, 8, 16, 1, 8, 8, 8, 8, 4, 16};
  recipe.stages.budget = budget;
  Model model({Footage::sensors()}, recipe);
  model.eval();
  return model;
}

Tensor<float> in_one_pass(const Model& model, const Batch& frames) {
  nn::Cache cache;
  return softmax(squeeze(model(frames, cache).logits, 0));
}

Tensor<float> pushed(Stream& stream, const Frame& frame) { return tensor({kStates}, stream.push(frame)); }

TEST_CASE("a stream equals the batch pass, and its memory is flat") {
  for (const auto& [temporal, budget, frames] : {std::tuple{"transformer", 1.0, 1000},
                                                 {"transformer", 0.4, 1000},
                                                 {"ego4d", 1.0, 200},
                                                 {"streaming_asd", 1.0, 200},
                                                 {"cmert", 1.0, 200},
                                                 {"loconet", 1.0, 200},
                                                 {"protas", 1.0, 200}}) {
    INFO(std::string(temporal), " at budget ", budget);
    const Footage footage(frames);
    const Batch all = footage.batch();
    const Model model = tiny_model(temporal, budget);
    if (nn::Cache cache; model.policy)
      model.policy->keep_to(budget, model.policy->urges(all, cache).detach());
    const Tensor<float> expected = in_one_pass(model, all), streamed = empty_like(expected);
    CHECK(max(deviation(expected, 0)).item() > 1e-3);
    Stream stream(model);
    std::size_t held = 0;
    double looks = 0;
    for (Index i = 0; i < frames; ++i) {
      assign(select(streamed, 0, i), pushed(stream, footage.frame(i, all)));
      looks += stream.looked() ? 1 : 0;
      if (i == frames / 2) held = pool::held_bytes();
    }
    CHECK(distance(streamed, expected) < 1e-4);
    if (frames == 1000) CHECK(pool::held_bytes() == held);
    if (model.policy) CHECK(looks / frames == doctest::Approx(budget).epsilon(0.01));
  }
}

TEST_CASE("no label and no later input changes a prediction, except under the paper's protocol") {
  const Footage footage(200);
  const Model model = tiny_model();
  const auto change = [&](const Footage& other, bool paper, Index before) {
    return distance(slice(in_one_pass(model, footage.batch(paper)), 0, 0, before),
                    slice(in_one_pass(model, other.batch(paper)), 0, 0, before));
  };
  Footage relabelled = footage;
  for (Segment& segment : relabelled.video.segments)
    segment = {segment.start, segment.end, (segment.state + 1) % kStates, 0};
  CHECK(change(relabelled, false, 200) == 0);
  CHECK(change(relabelled, true, 200) > 1e-3);

  constexpr Index kCut = 92;  // within a segment and a word
  Footage later(200);
  assign(slice(later.pictures, 0, kCut), 7);
  assign(slice(later.sound, 0, Footage::sample(kCut)), 9000);
  assign(slice(later.cue, 0, kCut), 5);
  later.video.faces.resize(kCut);
  later.video.faces.resize(200, {{0.1F, 0.1F, 0.3F, 0.3F, 0}});
  std::erase_if(later.video.words, [](const Word& word) { return word.end > Footage::time(kCut); });
  CHECK(change(later, false, kCut) < 1e-6);
  CHECK(change(later, false, kCut + 1) > 1e-3);
  CHECK(change(later, true, kCut) > 1e-4);
}

TEST_CASE("a stream takes gaps and absent inputs, and refuses bad ones unchanged") {
  const Footage footage(80);
  const Batch all = footage.batch();
  const Model model = tiny_model();
  Stream stream(model);
  for (Index i = 0; i < 60; ++i) stream.push(footage.frame(i, all));

  SUBCASE("a short gap repeats the frame before it") {
    Stream unbroken = stream;
    for (const Index i : {60, 61}) {
      Frame repeated = footage.frame(59, all);
      repeated.time = footage.frame(i, all).time, repeated.sound = footage.frame(i, all).sound;
      unbroken.push(repeated);
    }
    Frame after = footage.frame(62, all);
    after.sound = slice(footage.sound, 0, Footage::sample(60), Footage::sample(63));
    CHECK(distance(pushed(stream, after), pushed(unbroken, footage.frame(62, all))) < 1e-6);
  }
  SUBCASE("a long gap, like a reset, starts afresh") {
    Stream fresh(model), reset = stream;
    reset.reset();
    Frame frame = footage.frame(70, all);
    frame.time = 1e9;
    const Tensor<float> expected = pushed(fresh, frame);
    CHECK(distance(pushed(stream, frame), expected) == 0);
    CHECK(distance(pushed(reset, frame), expected) == 0);
  }
  SUBCASE("an empty frame is ordinary, and a lost face is held for half a second") {
    for (Index i = 60; i < 80; ++i) {
      CHECK(sum(pushed(stream, {.time = 100 + Footage::time(i)})).item() == doctest::Approx(1));
      CHECK(stream.looked() == (i < 75));
    }
  }
  SUBCASE("errors") {
    Stream untouched = stream;
    const auto with = [&](const auto& spoil) {
      Frame frame = footage.frame(60, all);
      spoil(frame);
      return stream.push(frame);
    };
    const std::array in_pixels{Face{10, 20, 110, 140}};
    CHECK_ERROR(with([](Frame& f) { f.time = 100; }), "times must rise", "100 s");
    CHECK_ERROR(with([](Frame& f) { f.features["text"] = zeros({5}); }), "'text'", "[5]", "[4]");
    CHECK_ERROR(with([](Frame& f) { f.features["txet"] = zeros({4}); }), "no features named 'txet'");
    CHECK_ERROR(with([](Frame& f) { f.features["cue"] = zeros({3}) / 0; }), "'cue'", "NaN");
    CHECK_ERROR(with([](Frame& f) { f.sound = zeros({533, 2}); }), "'sound'", "[533, 2]");
    CHECK_ERROR(with([](Frame& f) { f.picture = zeros<std::uint8_t>({20, 28, 3}); }), "picture",
                "[3, height, width]");
    CHECK_ERROR(with([&](Frame& f) { f.faces = in_pixels; }), "shares of the picture");
    CHECK(stream.push(footage.frame(60, all)) == untouched.push(footage.frame(60, all)));
  }
}

TEST_CASE("after a warm-up, 1000 pushes allocate nothing while the gate switches") {
  const Footage footage(1000);
  const Batch all = footage.batch();
  const Model model = tiny_model("transformer", 0.5);
  std::vector<Frame> frames;
  for (Index i = 0; i < 1000; ++i) frames.push_back(footage.frame(i, all));
  pool::release();
  Stream stream(model);
  stream.warm_up(frames[0].picture);
  const std::int64_t before = testing::heap_allocations();
  Index looks = 0;
  for (const Frame& frame : frames) stream.push(frame), looks += stream.looked() ? 1 : 0;
  const std::int64_t after = testing::heap_allocations();
  CHECK(after == before);
  CHECK((looks > 200 && looks < 800));
}

TEST_CASE("the paper preset has the paper's size") {
  using enum SensorKind;
  const Model model({{{"face", video, 30, {3, 224, 224}, 1},
                      {"box", series, 30, {kBoxValues}, 1},
                      {"head", series, 30, {2048}, 1},
                      {"audio", audio, 16000, {1}, 1067},
                      {"text", series, 30, {384}, 1}}},
                    Recipe::preset("paper"));
  CHECK(std::abs(static_cast<double>(model.parameter_count()) / 5.876e6 - 1) < 0.05);
}

TEST_CASE("micro-batches of clips add up to the mean over labelled frames") {
  Footage footage(200);
  footage.video.split = "train";
  footage.video.segments.resize(7);
  footage.video.segments[2].end = footage.video.segments[2].start + 0.1;
  Builder builder(Footage::sensors(), Json::object(), {.resample = false});
  const Set set(builder.schema(), {{"train", {builder(footage.video).recording}}});
  const auto trained = [&](Index micro_batch) {
    const Model model = tiny_model();
    const Objective objective(model.recipe(), model.network.temporal());
    const auto loss = [&](const Batch& batch, Index) {
      return objective.loss(model.network(batch).logits, batch);
    };
    const Clips clips(set, "train", model.inputs(), 32);
    Progress silent;
    return Loop(model, clips, {.batch = 8, .micro_batch = micro_batch}, {})
        .run({{"only", 2, 0.01, model.parameters(), [] {}, loss, [] { return Json::object(); }}},
             testing::Folder() / "checkpoint", silent)[1]["loss"]
        .get<double>();
  };
  CHECK(trained(1) == doctest::Approx(trained(8)).epsilon(1e-4));
}

}  // namespace
}  // namespace ego::ttm
