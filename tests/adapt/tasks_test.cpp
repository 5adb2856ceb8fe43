#include "ego/adapt.hpp"

#include "support/files.hpp"
#include "support/toy_set.hpp"

using namespace ego;
using namespace ego::adapt;
using namespace ego::testing;

namespace {

Index calls_of(const Profile& profile, std::string_view op) {
  Index calls = 0;
  for (const Profile::Row& row : profile.rows()) calls += row.op == op ? row.calls : 0;
  return calls;
}

}  // namespace

TEST_CASE("a closed microphone is neither heard nor transformed, and its gate still learns") {
  ArrayEncoder encoder({"audio", SensorKind::audio, 8000, {3}, 512}, {.width = 8, .features = 16});
  encoder.eval();
  const Tensor<float> sound = randn({4, 512, 3}),
                      gates = tensor({4, 3}, {1, 0, 1, 1, 0, 0, 0, 0, 1, 0, 0, 0});
  const Profile profile;
  const Tensor<float> skipped = encoder.partly(sound, gates);
  CHECK(calls_of(profile, "spectrogram") == 2);
  CHECK(max(abs(select(skipped, 0, 3))).item() == 0);
  CHECK(distance(encoder.partly(where(unsqueeze(gates, 1) > 0, sound, randn(sound.shape())), gates),
                 skipped) == 0);

  const Tensor<float> learned = leaf(clone(gates)), multiplied = encoder.partly(sound, learned);
  CHECK(distance(multiplied, skipped) < 1e-5);
  sum(multiplied).backward();
  CHECK(abs(learned.grad()).at({0, 1}) > 0);
}

TEST_CASE("frames that are not picked are never encoded") {
  FrameEncoder encoder({"video", SensorKind::video, 10, {1, 16, 16}, 5},
                       {.channels = 8, .width = 8, .features = 16}, "1,1", 0);
  encoder.eval();
  const Tensor<std::uint8_t> clips = randint<std::uint8_t>(0, 255, {2, 5, 1, 16, 16});
  const Tensor<float> gates = one_hot(tensor<Index>({2}, {3, 0}), 5);
  Tensor<float> token;
  const auto macs = [&](const Tensor<float>& open) {
    const Profile profile;
    token = encoder.partly(clips, open);
    return profile.macs();
  };
  const Index all = macs(ones({2, 5}));
  CHECK(all == 5 * macs(gates));
  CHECK(distance(select(token, 0, 0), narrow(select(encoder(clips), 0, 0), 0, 3, 1)) < 1e-5);
  CHECK(distance(token, encoder.partly(clips, leaf(clone(gates)))) < 1e-5);
}

TEST_CASE("the preview scores frames alike in training and at inference") {
  const GateLayout layout(
      {{"video", SensorKind::video, 10, {1, 16, 16}, 5}, {"audio", SensorKind::audio, 8000, {1}, 4000}},
      {Gating::frames, Gating::whole}, 1);
  Preview preview(layout, {.width = 16});
  const Batch batch{{"audio", randn({3, 4000, 1})}};
  const Tensor<float> in_training = preview.margins(batch).detach();
  preview.eval();
  CHECK(distance(preview.margins(batch), in_training) < 1e-5);
}

TEST_CASE("a head scores the largest logit in its box") {
  const Tensor<float> maps = zeros({1, kMapRows, kMapCols});
  maps.set({0, 8, 7}, 3);    // the last cell of the first box
  maps.set({0, 9, 8}, 9);    // in no box
  maps.set({0, 2, 20}, 2);   // in the second
  maps.set({0, 17, 31}, 1);  // under the third, which is smaller than a cell
  const Batch targets{
      {"boxes", tensor({1, 4, 4}, {0, 0, 0.25, 0.5, 0.5, 0, 0.75, 0.5, 0.999, 0.999, 1, 1, 0, 0, 1, 1})},
      {"speaking", tensor<Index>({1, 4}, {1, 0, 1, -1})}};
  CHECK(speaker_scores(maps, targets)["map"] == 83.33);  // precisions of 1 and 2/3
  CHECK_FALSE(Speaker().correct(maps, targets).item());
  maps.set({0, 2, 20}, 0);
  CHECK(Speaker().correct(maps - 0.5F, targets).item());
  CHECK(std::abs(Speaker().distillation(maps, maps, 10).item()) < 1e-3);
}

TEST_CASE(
    "the paper's speaker model has at most 0.39 million parameters, with all six of EasyCom's microphones") {
  Speaker task;
  const Recipe recipe = Recipe::preset(task, "paper");
  const Model model(task,
                    {{{"video", SensorKind::video, 20, {3, 144, 256}, 4},
                      {"audio", SensorKind::audio, 48000, {6}, 9600},
                      {"pose", SensorKind::series, 20, {7}, 4}}},
                    recipe);
  CHECK(model.parameter_count() <= 390'000);
  CHECK(model.layout().count() == 8);
}

TEST_CASE("distillation on directions is that of logits on a fine grid over the sphere") {
  constexpr Index kPoints = 20000;
  const Tensor<float> grid = generate({3, kPoints}, [](Index i) {
    const auto k = static_cast<double>(i % kPoints);
    const double z = 1 - (2 * k + 1) / kPoints, angle = k * std::numbers::pi * (3 - std::sqrt(5.0));
    return i >= 2 * kPoints ? z : std::sqrt(1 - z * z) * (i < kPoints ? std::cos(angle) : std::sin(angle));
  });
  for (const float sharpness : {0.5F, 5.F, 60.F}) {
    const Tensor<float> teacher = randn({6, 3}) * sharpness,
                        student = teacher + randn({6, 3}) * sharpness / 2;
    CHECK(mean(Directions(teacher).divergence_to(Directions(student))).item() ==
          doctest::Approx(kd_loss(matmul(student, grid), matmul(teacher, grid)).item()).epsilon(0.002));
  }
}

TEST_CASE("a gaze is predicted from the latest one, or from straight ahead if its gate is closed") {
  const Behavior task;
  Network network(task, Role::student, {.sensors = {{"gaze", SensorKind::series, 20, {3}, 4}}});
  network.eval();
  for (const Tensor<float>& weight : network.parameters()) assign(weight.detach(), 0);
  const Tensor<float> gaze = normalize(randn({2, 4, 3}));
  const Tensor<float> y = normalize(network({{"gaze", gaze}}, tensor({2, 1, 1}, {1, 0})).logits.detach());
  CHECK(max(abs(select(select(y, 0, 0), 0, 0) - select(select(gaze, 0, 0), 0, 3))).item() < 1e-5);
  CHECK(min(select(select(y, 0, 1), -1, 2)).item() > 0.9999);
}

TEST_CASE("drift moves past and future gaze together, and leaves the head and masks alone") {
  Behavior task;
  task.mirror = false;
  const Tensor<float> ahead = tensor({3}, {0, 0, 1}), future = clone(expand(ahead, {4, 3, 3, 3}));
  assign(select(future, 2, 2), 0);
  Batch batch{{"gaze", expand(ahead, {4, 5, 3})}, {"future", future}};
  task.augment(batch, {.sensors = {{"gaze", SensorKind::series, 20, {3}, 5}}});
  const Tensor<float> past = batch["gaze"].as<float>(), moved = batch["future"].as<float>();
  CHECK(max(abs(past - ahead)).item() > 0.01);
  CHECK(distance(narrow(select(moved, 1, 0), 1, 0, 2), narrow(past, 1, 0, 2)) < 1e-6);
  CHECK(distance(slice(moved, 1, 1), slice(future, 1, 1)) == 0);
  CHECK(max(abs(select(moved, 2, 2))).item() == 0);
}

TEST_CASE("angular errors are great-circle degrees, without the masked directions") {
  const Tensor<float> truth = contiguous(expand(tensor({2, 1, 1, 3}, {0, 0, 1, 0, 1, 0}), {2, 3, 3, 3}));
  assign(select(select(truth, 0, 1), 0, 2), 0);
  const Json errors = angular_errors(expand(tensor({3}, {7, 0, 7}), truth.shape()), truth);
  CHECK(errors["gaze"] == Json{67.5, 67.5, 67.5});
  CHECK(errors["trajectory"] == Json{45.0, 45.0, 45.0});
}

TEST_CASE("events lead their window and pass the threshold, or else the best frame is one") {
  const FrameScores scores{{-5, 2, 1, 1.5, -4, -3, -2, -3, 3, -5}, {0, 0, 1, 0, 0, 0, 0, 0, 0, 1}};
  const auto frames = [&](const EventRule& rule) {
    std::vector<Index> all;
    for (const Event& event : rule(scores)) all.push_back(event.frame);
    return all;
  };
  CHECK(frames({0, 1}) == std::vector<Index>{1, 3, 8});
  CHECK(frames({0, 2}) == std::vector<Index>{1, 8});
  CHECK(frames({0, 2, 1}) == std::vector<Index>{2, 9});
  CHECK(frames({9, 1}) == std::vector<Index>{8});

  const Recording recording{"", {{"span", tensor<double>({2, 2}, {0, 0.4, 0.5, 0.8})}}};
  const Recording longer{"", {{"span", tensor<double>({2, 2}, {0, 0.4, 0.7, 1})}}};
  PickTally tally;
  tally.add(EventRule{-2.5, 1}(scores), recording, 10);  // frames 1, 3, 6 and 8
  CHECK(tally.one_pick() == 50);
  CHECK(tally.silent() == 25);
  PickTally tuned;
  tuned.add(tuned_rule({scores}, {longer}, 10, 4)(scores), longer, 10);
  CHECK(tuned.one_pick() == 100);
  CHECK(tuned.silent() == 0);
}

TEST_CASE("verbs and nouns come from the actions' names") {
  const Schema schema{.classes = {"take cup", "wash cup", "take tea pot", "dry plate"}};
  const ActionParts parts(schema.classes);
  CHECK(parts.classes[1] == std::vector<std::string>{"cup", "tea pot", "plate"});
  CHECK_FALSE(ActionParts({"take cup", "wait"}).present);
  // A model that knows only the first three, on "wash cup" and "dry plate".
  const Json scores = action_scores(
      {tensor({2, 3}, {1, 0, 0, 1, 0, 0}), tensor({2, 2}, {0, 1, 0, 1}), tensor({2, 2}, {0, 1, 0, 1})},
      {{"label", tensor<Index>({2}, {1, 3})}}, schema);
  CHECK(
      scores ==
      Json::parse(
          R"({"accuracy": 0, "top5": 50, "verb": {"accuracy": 50, "top5": 50}, "noun": {"accuracy": 0, "top5": 50},)"
          R"("pairs": {"accuracy": 0, "top5": 50}})"));
}
