// From segments to labelled frames, and from predictions to scores. Labels are written as letters.
#include "ego/ttm.hpp"

#include "support/checks.hpp"

namespace ego::ttm {
namespace {

constexpr std::string_view kLetters = "bsom";

/// A dot is a frame without a label.
std::vector<Index> spelled(std::string_view letters) {
  std::vector<Index> labels;
  for (const char c : letters)
    labels.push_back(c == '.' ? kUnlabelled : static_cast<Index>(kLetters.find(c)));
  return labels;
}

std::vector<bool> marks(std::string_view letters) {
  std::vector<bool> all;
  for (const char c : letters) all.push_back(c == 'x');
  return all;
}

Timeline timeline(std::string_view truth, std::string_view predicted) {
  return {spelled(truth), 3 * one_hot(tensor<Index>({std::ssize(predicted)}, spelled(predicted)), kStates)};
}

TEST_CASE("segments become frames by rank, and gaps stay unlabelled") {
  Builder builder({{"cue", SensorKind::series, 10, {1}, 1}}, Json::object());
  Video video{"a",
              "test",
              10,
              {{0.1, 0.5, kSelf}, {0.3, 0.4, kToMe}, {0.25, 0.61, kToOthers}, {0.8, 5, kBackground}}};
  video.tensors["cue"] = zeros({10, 1});
  const Set set(builder.schema(), {{"test", {builder(video).recording}}});
  CHECK(Clips(set, "test", {set.schema(), "all", ""}, 4).labels(0) == spelled(".ssmooo.bb"));
  CHECK(Clips(set, "test", {set.schema(), "all", ""}, 4, true).labels(0) == spelled(".bbmbbb.bb"));
  CHECK(Builder::statistics(builder(video).counts)["statistics"]["after"]["ttm_percent"] == 12.5);

  video.segments.push_back({2, 1, kSelf});
  CHECK_ERROR(builder(video), "a:", "runs backwards");
  const Tensor<double> times = set.recordings("test")[0].tensors.at("time").as<double>();
  assign(times, flip(times, 0));
  CHECK_ERROR(Clips(set, "test", {set.schema(), "all", ""}, 4), "recording 'a'", "times must rise",
              "example 1");
}

TEST_CASE("a video without a split gets one by its name, in the paper's shares") {
  Builder builder({{"cue", SensorKind::series, 10, {1}, 1}}, Json::object());
  std::map<std::string, double> shares;
  for (int i = 0; i < 1000; ++i) shares[builder({text("clip", i), "", 1}).split] += 1e-3;
  CHECK(std::abs(shares["train"] - 334.0 / 406) < 0.04);
  CHECK(std::abs(shares["test"] - 51.0 / 406) < 0.03);
  CHECK(builder({"clip7", "", 1}).split == builder({"clip7", "", 2}).split);
}

TEST_CASE("cleaning drops runs that are over 40% black, or faceless where a face is needed") {
  std::vector<Index> labels = spelled("mmmmmooooosssssbbbbbmmmmm");
  clean(labels, marks("               xxx  x    "), marks("xx   xxx  xxxxx      xx  "));
  CHECK(labels == spelled("mmmmm.....sssss.........."));
}

TEST_CASE("resampling keeps TTM, its context and the transitions, and thins the rest") {
  const std::vector<Index> all = spelled(std::string(5000, 'b') + std::string(900, 'm') +
                                         std::string(3000, 'o') + std::string(3000, 's'));
  std::vector<Index> kept = all;
  resample(kept, Rng());
  for (const Range range :
       {Range{5000 - kContext, 5900 + kContext}, Range{8900 - kContext / 2, 8900 + kContext / 2}})
    CHECK(std::equal(all.begin() + range.begin, all.begin() + range.end, kept.begin() + range.begin));
  Counts counts;
  count_labels(counts, "", kept);
  CHECK(std::abs(label_statistics(counts, "")["ttm_percent"].get<double>() - 41.5) < 6);
}

TEST_CASE("talking-to-me scores, worked by hand") {
  const std::vector timelines{timeline("bbmmmm.oos", "bbbommmmos"), timeline("mmoo", "oomm")};
  const Json json = scores(timelines, 10);
  CHECK(json["f1"] == Json{{"mean", 60.34}, {"BG", 80}, {"SELF", 100}, {"TTO", 25}, {"TTM", 36.36}});
  CHECK(json["always_ttm"]["f1"]["TTM"] == 63.16);  // 2 * 6 / (6 + 13)
  CHECK(json["ttm_errors"]["missed_as"] == Json{{"BG", 1}, {"SELF", 0}, {"TTO", 3}});
  CHECK(json["ttm_errors"]["false_alarms_on"]["TTO"] == 3);
  CHECK(json["onsets"]["TTM"] == Json{{"missed", 50}, {"median_ms", 200}, {"mean_ms", 200}});
  // By their chance of TTM the runs rank: TTO; TTM and TTO together; TTM. Either AP is then a half.
  CHECK(json["segments"]["map"] == 50);
  CHECK(metrics::average_precision({{3, false}, {2, true}, {1, true}}, true) == doctest::Approx(200.0 / 3));
  CHECK(metrics::average_precision({{3, false}, {2, true}, {1, true}}) == doctest::Approx(700.0 / 12));
}

TEST_CASE("balancing finds a state that never quite wins") {
  const std::vector timelines{timeline("mmmooo", "mmmmmm")};
  assign(slice(select(timelines[0].logits, 1, kToOthers), 0, 3), 2.5F);
  CHECK(Confusion(timelines).mean_f1() < 34);
  CHECK(Confusion(timelines, balancing_offsets(timelines)).mean_f1() == 100);
}

TEST_CASE("shuffled transcripts keep the silences") {
  const Tensor<float> words = tensor({12, 1}, {0, 1, 1, 0, 2, 0, 3, 3, 0, 4, 0, 5});
  Batch frames;
  shuffled_text()(frames, {"a", {{"text", words}}}, {0, 12});
  const Tensor<float> dealt = squeeze(frames["text"].as<float>(), 0);
  CHECK(all((dealt == 0) == (words == 0)));
  CHECK(any(dealt != words));
  CHECK(sum(dealt).item() == sum(words).item());
}

}  // namespace
}  // namespace ego::ttm
