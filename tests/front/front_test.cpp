// The front ends' own logic, which needs no published weights.
#include "ego/front/perception.hpp"

#include "support/files.hpp"

using namespace ego;
using namespace ego::testing;

TEST_CASE("word pieces are the longest that fit, without case and accents") {
  const front::WordPieces pieces("[UNK]\n[CLS]\n[SEP]\ncafe\n##s\nca\n##fe\n!\r\n抹\n[\n]\nsep\n");
  CHECK(pieces("CAFÉS!  cax 抹ca\xFF") == std::vector<Index>{1, 3, 4, 7, 0, 8, 5, 2});
  CHECK(pieces("[SEP]") == std::vector<Index>{1, 9, 11, 10, 2});
  CHECK(pieces("ca ca ca", 4) == std::vector<Index>{1, 5, 5, 2});
  CHECK_ERROR(front::WordPieces("a\nb\n", "vocab.txt"), "vocab.txt", "[CLS]");
}

TEST_CASE("tokens start where their attention does") {
  const std::vector<Index> starts{0, 12, 20, 41};
  const Tensor<float> weights = generate({2, 4, 50}, [&](Index i) {
    return std::ranges::upper_bound(starts, i % 50) - starts.begin() - 1 == i / 50 % 4 ? 1 : 0;
  });
  CHECK(front::token_starts(weights) == starts);
}

TEST_CASE("a voice is a lasting rise above the background") {
  const auto voiced_until = [](double loud_from, double loud_to) {
    front::VoiceActivity voice;
    Rng rng;
    for (Index i = 0; i < 48000; ++i) {
      const double time = static_cast<double>(i) / 16000;
      voice.add(static_cast<float>(0.2 + (time >= loud_from && time < loud_to ? 0.2 : 0.02) * rng.normal()));
    }
    return static_cast<double>(voice.voiced_until()) / 16000;
  };
  CHECK(voiced_until(1, 1.5) == doctest::Approx(1.5).epsilon(0.01));
  CHECK(voiced_until(1, 1.02) == 0);
  CHECK(voiced_until(0, 3) == 0);
}

TEST_CASE("tracks follow faces, outlive a short loss, and stages keep their rates") {
  front::Tracker tracker;
  const auto tracks = [&](double time, const std::vector<float>& lefts) {
    std::vector<ttm::Face> faces;
    for (const float left : lefts) faces.push_back({left, 0.1F, left + 0.2F, 0.4F});
    tracker(time, faces);
    return faces | std::views::transform(&ttm::Face::track) | std::ranges::to<std::vector>();
  };
  CHECK(tracks(0, {0.1F, 0.6F}) == std::vector<Index>{0, 1});
  CHECK(tracks(0.1, {0.65F, 0.12F, 0.2F}) == std::vector<Index>{1, 0, 2});
  CHECK(tracks(0.5, {0.7F}) == std::vector<Index>{1});
  CHECK(tracks(0.9, {0.12F, 0.7F}) == std::vector<Index>{3, 1});
  for (const int rate : {25, 30}) {
    front::Every every(10);
    CHECK(std::ranges::count_if(std::views::iota(0, 60 * rate),
                                [&](double frame) { return every.due(frame / rate); }) == 600);
  }
}

TEST_CASE("head direction comes from landmarks, or from 6DRepNet360's six values") {
  const auto angles = [](float nose_x, float nose_y) {
    return front::landmark_features({0, 0, 100, 100, 1, {30, 30, 70, 30, nose_x, nose_y, 35, 70, 65, 70}});
  };
  CHECK(max(abs(slice(angles(50, 50), 0, 0, 3))).item() < 1e-3);
  CHECK(angles(70, 50).at({0}) == doctest::Approx(std::numbers::pi / 4).epsilon(1e-3));
  CHECK(angles(50, 60).at({1}) > 0.4);
  CHECK(distance(models::rotation_from_6d(tensor({1, 6}, {0, 2, 0, -3, 5, 0})),
                 tensor({1, 3, 3}, {0, -1, 0, 1, 0, 0, 0, 0, 1})) < 1e-6);
  const nn::Unfilled unfilled;
  const models::ResNet network(models::ResNetConfig::head_pose());
  CHECK(network.parameter_count() == 23'508'032 + 6 * 2049);  // torchvision's trunk, and the head
  CHECK(network.state_dict().at("linear_reg.weight").shape() == Shape{6, 2048});
}

TEST_CASE("Whisper's cached steps equal one pass, and padding changes no sentence") {
  const models::Whisper whisper({64, 2, 2, 50});
  const NoGrad no_grad;
  const Tensor<float> sound = whisper.encoder(randn({2, 80, 40}));
  const Tensor<Index> tokens = randint(0, 50, {2, 6});
  auto whole = whisper.decoder.start(sound), stepped = whole;
  const Tensor<float> first = whisper.decoder(slice(tokens, 1, 0, 5), stepped);
  CHECK(distance(whisper.decoder(tokens, whole),
                 cat({first, whisper.decoder(slice(tokens, 1, 5), stepped)}, 1)) < 1e-5);

  const models::MiniLm sentences({32, 2, 2, 50, 8});
  CHECK(distance(sentences(tokens, expand(arange<Index>(6), {2, 6}) >= 4),
                 sentences(slice(tokens, 1, 0, 4))) < 1e-5);
}

TEST_CASE("missing or damaged published files are named") {
  const Folder folder;
  CHECK_ERROR(front::FrontEnds("default", "en", folder.path()), "yunet_n_dynamic.onnx",
              "ego-data fetch yunet");
  CHECK_ERROR(front::FrontEnds("dlib", "en", folder.path()), "'dlib'", "resnet50");
  using namespace std::string_literals;
  const std::string tensor = "\x08\x01\x10\x01\x42\x01w\x4A\x04\0\0\xC0\x3F"s,
                    file = "\x3A\x0F\x2A\x0D" + tensor;
  CHECK(to_vector(load_onnx_weights(put(folder / "a.onnx", file)).at("w").as<float>()) == std::vector{1.5F});
  CHECK_ERROR(load_onnx_weights(put(folder / "a.onnx", file.substr(0, 12))), "a.onnx", "cut off");
  put(folder / "yunet/yunet_n_dynamic.onnx", file);
  CHECK_ERROR(front::FrontEnds("yunet", "en", folder.path()), "yunet_n_dynamic.onnx", "do not fit");
}
