// The published networks with their real weights, against their publishers' code.
#include "ego/front/perception.hpp"

#include "support/files.hpp"
#include "support/published.hpp"

using namespace ego;
using namespace ego::testing;

namespace {

struct References {
  TensorFile file = load_safetensors(std::getenv("EGO_TEST_REFERENCES"));

  const AnyTensor& operator[](const std::string& name) const { return file.tensors.at(name); }
  Json listed(const std::string& model) const { return Json::parse(file.metadata.at(model)); }
};

}  // namespace

TEST_CASE("Whisper agrees with transformers: features, outputs, tokens and text") {
  if (!has_published_models()) return;
  const References expected;
  for (const std::string name : {"whisper-tiny", "whisper-base"}) {
    INFO(name);
    const front::Transcriber transcribe(front::models_folder() / name);
    const models::Whisper& whisper = transcribe.network();
    const Tensor<float> sound = expected["sound0"].as<float>(),
                        features = models::WhisperFeatures()(pad(sound, 0, 0, 480'000 - sound.dim(0))),
                        encoded = whisper.encoder(expected[name + "/features"].as<float>());
    CHECK(distance(features, expected[name + "/features"]) < 1e-3);
    CHECK(distance(encoded, expected[name + "/encoded"]) < 1e-3);
    auto state = whisper.decoder.start(encoded);
    const Tensor<Index> given = expected[name + "/given"].as<Index>();
    std::vector<Tensor<float>> logits;
    for (const Tensor<Index>& token : chunk(given, given.dim(1), 1))
      logits.push_back(whisper.decoder.logits(whisper.decoder(token, state)));
    CHECK(distance(cat(logits, 1), expected[name + "/logits"]) < 1e-3);

    const Json listed = expected.listed(name);
    CHECK(listed["texts"].size() == (name == "whisper-tiny" ? 20 : 2));
    for (std::size_t i = 0; i < listed["texts"].size(); ++i) {
      front::Spoken all;
      for (const front::Spoken& word : transcribe(expected[text("sound", i)].as<float>()).words)
        all.text += word.text, all.tokens.append_range(word.tokens);
      CHECK(all.text == listed["texts"][i].get<std::string>());
      CHECK(listed["tokens"][i] == all.tokens);
    }
  }
}

TEST_CASE("MiniLM agrees with transformers: pieces and features") {
  if (!has_published_models()) return;
  const References expected;
  const front::SentenceEncoder encode(front::models_folder() / "minilm");
  const Json listed = expected.listed("minilm");
  for (Index i = 0; const std::string sentence : listed["texts"]) {
    CHECK(listed["tokens"][i] == encode.pieces(sentence));
    CHECK(distance(encode(sentence), select(expected["minilm/features"].as<float>(), 0, i++)) < 1e-5);
  }
}

TEST_CASE("the ResNets agree with timm, and YuNet with ONNX Runtime") {
  if (!has_published_models()) return;
  const References expected;
  const Tensor<std::uint8_t> picture = expected["picture"].as<std::uint8_t>();
  const Tensor<float> x =
      unsqueeze(models::imagenet_normalised(narrow(narrow(picture, 1, 32, 224), 2, 68, 224)), 0);
  for (const auto& [name, config] :
       {std::pair{"resnet18", models::ResNetConfig::r18()}, {"resnet50", models::ResNetConfig::r50()}})
    CHECK(distance(front::load_published<models::ResNet>(front::models_folder() / name, config)(x),
                   expected[text(name, "/logits")]) < 1e-3);

  const auto detector = front::load_published<models::YuNet>(front::models_folder() / "yunet");
  const Tensor<float> cells = detector(unsqueeze(cast<float>(flip(narrow(picture, 2, 0, 352), 0)), 0));
  CHECK(distance(cat({sigmoid(slice(cells, 2, 0, 2)), slice(cells, 2, 2)}, 2), expected["yunet/cells"]) <
        1e-3);
  const std::vector<ttm::Face> faces = front::find_faces(detector, picture),
                               mirrored = front::find_faces(detector, flip(picture, 2));
  REQUIRE(faces.size() == 1);
  CHECK(std::abs(faces[0].left + mirrored[0].right - 1) < 0.03);
  CHECK(max(abs(slice(faces[0].head, 0, 0, 3))).item() < 0.4);  // he faces the camera
  CHECK(front::find_faces(detector, zeros<std::uint8_t>({3, 720, 1280})).empty());
}

TEST_CASE("silence, noise, knocks and beeps yield no words") {
  if (!has_published_models()) return;
  const front::Transcriber transcriber(front::models_folder() / "whisper-tiny");
  Rng rng;
  const std::array<std::function<double(double)>, 5> sounds{
      [](double) { return 0; }, [&](double t) { return t > 2 ? 0.03 * rng.normal() : 0; },
      [&](double t) { return std::fmod(t, 1.3) < 0.3 ? 0.1 * rng.normal() : 0; },
      [](double t) { return 0.5 * std::sin(900 * t) * std::exp(-20 * std::fmod(t, 0.7)); },
      [](double t) {
        return std::fmod(t, 0.5) < 0.3 ? 0.3 * std::sin((2800 + 700 * std::floor(2 * t)) * t) : 0;
      }};
  for (const auto& sound : sounds) {
    front::Listener listener(transcriber);
    CHECK(listener
              .push(to_vector(generate({Index{5} * 16000},
                                       [&](Index i) { return sound(static_cast<double>(i) / 16000); })))
              .empty());
    CHECK(listener.finish().empty());
  }
}
