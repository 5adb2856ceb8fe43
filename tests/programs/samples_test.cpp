// The data sets' real files. Their expected values were worked out without Ego.
#include <set>

#include "aria/tracks.hpp"
#include "files/csv_file.hpp"
#include "importers.hpp"
#include "media/record.hpp"
#include "support/films.hpp"

using namespace ego;
using namespace ego::testing;

namespace {

std::vector<std::string> column_of(const Path& file, const std::string& name) {
  std::vector<std::string> cells;
  for (CsvFile table(file, {{name}}); table.next();) cells.push_back(table.text(table.column({name})));
  return cells;
}

}  // namespace

TEST_CASE("EPIC's real annotations import, and all of it would fit in 40 GB") {
  const Shell shell;
  if (!shell.link_data("samples")) return;
  const Path folder = shell / "samples/epic";
  CHECK(std::ranges::count(column_of(folder / "EPIC_100_validation.csv", "narrationtimestamp"), "") == 70);
  CHECK(column_of(folder / "EPIC_100_verb_classes.csv", "key").size() == 97);
  CHECK(column_of(folder / "EPIC_100_noun_classes.csv", "key").size() == 300);
  CHECK(column_of(folder / "EPIC_100_tail_verbs.csv", "verb").size() == 86);
  CHECK(column_of(folder / "EPIC_100_tail_nouns.csv", "noun").size() == 228);

  // One long film with a little sound stands in for every video.
  shell.must(
      "mkdir videos && ffmpeg -v error -f lavfi -i color=s=16x16:r=0.1:d=3800 -f lavfi -i sine=d=1 long.mp4");
  const std::vector<std::string> ids = column_of(folder / "EPIC_100_video_info.csv", "videoid");
  CHECK(ids.size() == 700);
  for (const std::string& id : ids) create_symlink(shell / "long.mp4", shell / "videos" / (id + ".MP4"));
  shell.must(
      "ego-data import epic videos --annotations samples/epic --out set --size 8x8 --fps 0.1 --pictures raw");
  const Set set(shell / "set");
  CHECK(set.examples("test") == 9668);
  CHECK(set.recordings("test").size() == 138);
  CHECK(set.examples("unlabelled") == 500);
  CHECK(set.schema().classes.size() == 1352);
  std::set<std::string> verbs, nouns, unseen;
  for (const std::string& action : set.schema().classes)
    verbs.insert(action.substr(0, action.find(' '))), nouns.insert(action.substr(action.find(' ')));
  CHECK(verbs.size() == 78);
  CHECK(nouns.size() == 211);
  for (const Recording& recording : set.recordings("test")) {
    if (recording.tensors.at("unseen").as<bool>().at({0})) unseen.insert(recording.name.substr(0, 3));
  }
  CHECK(unseen == std::set<std::string>{"P18", "P32"});

  double seconds = 0;
  for (const std::string& own : column_of(folder / "EPIC_100_video_info.csv", "duration"))
    seconds += std::stod(own);
  const Import all = epic::plan({.source = shell / "videos", .annotations = folder});
  CHECK(seconds * media::bytes_per_second(all.schema.sensors) < 40e9);
}

TEST_CASE("Aria's real gaze and trajectory files read in every layout") {
  const Shell shell;
  if (!shell.link_data("samples")) return;
  const Path folder = shell / "samples/aria", walks = folder / "gen1/trajectory";
  const auto near = [](const Eigen::Vector3d& a, const Eigen::Vector3d& b, double most) {
    return (a - b).cwiseAbs().maxCoeff() < most;
  };
  const std::vector<aria::Gaze> everyday = aria::read_gaze(folder / "aea/mps/eye_gaze/general_eye_gaze.csv");
  CHECK(everyday.size() == 4);
  CHECK(near(everyday[0].direction, {-0.355246, -0.113724, 0.927829}, 1e-6));
  const std::vector<aria::Gaze> old = aria::read_gaze(folder / "gen1/eye_gaze/eyegaze.csv"),
                                moved = aria::read_gaze(folder / "gen1/eye_gaze/generalized_eye_gaze.csv"),
                                eyes =
                                    aria::read_gaze(folder / "gen1/eye_gaze_vergence/generalized_gaze.csv"),
                                second = aria::read_gaze(folder / "gen2/general_eye_gaze.csv");
  CHECK(std::array{old.size(), moved.size(), eyes.size(), second.size()} ==
        std::array{123UZ, 123UZ, 123UZ, 5UZ});
  CHECK(near(old.back().direction, moved.back().direction, 1e-6));
  const auto yaw = [](const aria::Gaze& gaze) { return std::atan2(gaze.direction.x(), gaze.direction.z()); };
  CHECK(yaw(eyes[0]) == doctest::Approx(0.787797).epsilon(1e-6));
  CHECK(yaw(second[0]) == doctest::Approx(0.0777838).epsilon(1e-6));

  const std::vector<aria::HeadPose> poses = aria::read_poses(walks / "closed_loop_trajectory.csv");
  CHECK(poses.size() == 5000);
  CHECK(poses.front().time == 149'202'610);
  CHECK(poses.back().time == 154'149'580);
  CHECK(near(poses[0].head * Eigen::Vector3d::UnitY(), {-0.052, 0.055, 0.997}, 1e-3));
  CHECK(near(poses[0].head * Eigen::Vector3d::UnitZ(), {-0.576, -0.818, 0.015}, 1e-3));
  CHECK(aria::read_poses(walks / "closed_loop_trajectory_geo_missing.csv").size() == 199);
  CHECK(aria::read_poses(walks / "open_loop_trajectory.csv").size() == 200);

  const std::vector<std::string> words = column_of(folder / "aea/speech.csv", "written");
  CHECK(words.size() == 13);
  CHECK(std::ranges::contains(words, "masters,"));
  shell.must("cp -r samples/aria/gen1 walk && chmod -R u+w walk && cp samples/aria/aea/metadata.json walk");
  const Result result = shell("ego-data import aria walk --out set");
  CHECK_FALSE_MESSAGE(result.err.contains("upright"), result.err);
  CHECK(Set(shell / "set").examples(stable_split("loc1_script1_seq1")) == 33);  // of 99 ticks, every second
}

TEST_CASE("Ego4D's real lists choose the clips, and all of them would fit in 25 GB") {
  const Shell shell;
  if (!shell.link_data("samples")) return;
  Counts listed;
  for (const std::string split : {"train", "val", "test"}) {
    Json clips{{{"clip_uid", "unlisted"}}};
    std::istringstream in(contents(shell / "samples/ego4d" / (split + ".list")));
    for (std::string id; in >> id; ++listed[split])
      clips.push_back({{"clip_uid", id}}), std::ofstream(shell / (id + ".mp4")).put('x');
    put(shell / ("av_" + split + ".json"), Json{{"videos", Json::array({{{"clips", clips}}})}}.dump());
  }
  CHECK(listed == Counts{{"train", 389}, {"val", 50}, {"test", 133}});
  const Import all = ego4d::plan({.source = shell.path()});
  CHECK(all.jobs.size() == 389 + 50);
  CHECK(std::ranges::count(all.jobs, "test", &Job::split) == 50);
  CHECK(all.skipped.size() == 2);
  CHECK(439 * 300 * media::bytes_per_second(all.schema.sensors) < 25e9);
}

TEST_CASE("EasyCom's real Git LFS pointers are named as such") {
  const Shell shell;
  if (!shell.link_data("samples")) return;
  CHECK_ERROR(media::probe(shell / "samples/easycom/lfs_pointer/00-00-000.wav"), "00-00-000.wav", "Git LFS");
  make_film(shell, "Main/Video_Compressed/Session_1/00-00-000.mp4", {.seconds = 1});
  put(shell / "Main/Head_Bounding_Boxes/Session_1/00-00-000.json", "[]");
  put(shell / "Main/Speech_Transcriptions/Session_1/00-00-000.json",
      contents(shell / "samples/easycom/lfs_pointer/00-00-000.json"));
  shell("ego-data import easycom Main --out set").check_failed(1, {"00-00-000.json", "Git LFS"});
}

TEST_CASE("safetensors files of other writers load") {
  const Shell shell;
  if (!shell.link_data("samples")) return;
  const auto load = [&](const char* name) {
    return load_safetensors(shell / "samples/safetensors" / name).tensors;
  };
  const auto total = [](const AnyTensor& x) { return sum(cast<double>(x)).item(); };
  const TensorMap layers = load("multi_layer.safetensors"), wide = load("model_f64.safetensors");
  CHECK(layers.size() == 9);
  CHECK(layers.at("norm1.num_batches_tracked").as<Index>().item() == 1);
  CHECK(layers.at("fc1.weight").shape() == Shape{16, 256});
  CHECK(layers.at("fc1.weight").as<float>().at({0, 0}) == doctest::Approx(0.0592634));
  CHECK(total(layers.at("fc1.weight")) == doctest::Approx(-3.81826));
  CHECK(total(wide.at("weight1")) == doctest::Approx(31.741862));
  CHECK(total(wide.at("weight2")) == doctest::Approx(126.6761));
  const Tensor<Index> codes = load("jfk-codes.safetensors").at("codes").as<Index>();
  CHECK(codes.shape() == Shape{1, 2, 828});
  CHECK(codes.at({0, 0, 0}) == 865);
  CHECK(total(codes) == 960'640);
}
