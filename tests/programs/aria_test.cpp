// Miniature Aria recordings. The video starts at 100 s of the device's time, the gaze at 99.8 s and the poses
// at 100.5 s. The head is upright and turns left at 0.2 radians a second, and the eye's yaw tells the time.
#include <Eigen/Geometry>

#include "importing.hpp"
#include "support/films.hpp"

using namespace ego;
using namespace ego::testing;

namespace {

/// After `lost_at` the poses are in another world.
void make_walk(const Shell& shell, const std::string& folder, double lost_at = 99) {
  std::string
      gaze = "tracking_timestamp_us,pitch_rads_cpf,depth_m,yaw_rads_cpf\n",
      poses =
          "graph_uid,tracking_timestamp_us,utc_timestamp_ns,tx_world_device,ty_world_device,tz_world_device,"
          "qx_world_device,qy_world_device,qz_world_device,qw_world_device\n",
      times = "mp4_time_ns,relative_vrs_device_time_ns,vrs_device_time_ns\n";
  for (Index i = -2; i < 80; ++i)
    gaze += text(100'000'000 + i * 100'000, ",0,,", static_cast<double>(i) / 100, '\n');
  Eigen::Matrix3d head_in_device, head_in_world;
  head_in_device << -0.031860, -0.998629, -0.041521, 0.793353, 0, -0.608761, 0.607927, -0.052336, 0.792266;
  head_in_world << 0, 0, 1, 1, 0, 0, 0, 1, 0;  // facing x
  for (Index us = 500'000; us < 8'000'000; us += 900 + us % 7 * 40) {
    const double time = static_cast<double>(us) / 1e6;
    const Eigen::Quaterniond q(Eigen::AngleAxisd(0.2 * time, Eigen::Vector3d::UnitZ()) * head_in_world *
                               head_in_device.transpose());
    poses += text(time < lost_at ? "a," : "b,", 100'000'000 + us, ",-1,", time, ",0,0,", q.x(), ',', q.y(),
                  ',', q.z(), ',', q.w(), '\n');
  }
  for (Index ns = 0; ns < 8'000'000'000; ns += 50'000'000)
    times += text(ns, ',', ns, ',', 100'000'000'000 + ns, '\n');
  put(shell / folder / "mps/eye_gaze/general_eye_gaze.csv", gaze);
  put(shell / folder / "mps/slam/closed_loop_trajectory.csv", poses);
  put(shell / folder / "log/mp4_to_vrs_time_ns.csv", times);
  make_film(shell, Path(folder) / "video.mp4", {8, "20", "48x48"});
}

std::string scene_in(const std::string& split) {
  for (int i = 1;; ++i) {
    if (stable_split(text("loc1_script1_seq", i)) == split) return text("loc1_script1_seq", i);
  }
}

}  // namespace

TEST_CASE("Aria recordings import on the device's clock, train, evaluate and predict") {
  const Shell shell;
  const std::string train = scene_in("train"), test = scene_in("test") + "_rec1";
  make_walk(shell, "aea/" + train + "_rec1");
  make_walk(shell, "aea/" + train + "_rec2", 4);
  make_walk(shell, "aea/" + test);
  make_walk(shell, "aea/unaligned");
  std::filesystem::remove(shell / "aea/unaligned/log/mp4_to_vrs_time_ns.csv");
  // Extracted sound has seven channels and starts later than the video. The older folder names serve too.
  make_film(shell, "aea/" + test + "/audio/231-1-0000-100.250.wav",
            {.seconds = 8, .channels = 7, .options = "-ss 0.25 -c:a pcm_s32le"});
  shell.must(text(
      "cd aea/", test,
      " && mv mps MPS && mv MPS/slam MPS/trajectory && cd MPS/eye_gaze && mv * generalized_eye_gaze.csv"));

  const Result result = shell("ego-data import aria aea --out set --size 32x32");
  result.check_failed(0, {"unaligned/video.mp4", "mp4_to_vrs_time_ns.csv"});
  CHECK_FALSE(result.err.contains("upright"));
  const Set set(shell / "set");
  CHECK(set.recordings("train").size() == 3);  // both wearers of the scene, and one in two pieces
  for (const Recording& recording : {named(set, "train", train + "_rec1"), named(set, "test", test)}) {
    check_lined_up(recording, set.schema(), 20, 0.45);  // the first tick ends at the first pose
    const auto sample = [&](const char* name, const Dims& index) {
      return recording.tensors.at(name).as<float>().at(index);
    };
    CHECK(10 * std::atan2(sample("gaze", {40, 0}), sample("gaze", {40, 2})) ==
          doctest::Approx(2.5).epsilon(0.001));
    CHECK(sample("head", {40, 1}) == doctest::Approx(0.2).epsilon(0.03));
    CHECK(sample("head", {40, 4}) == doctest::Approx(1).epsilon(0.001));
    CHECK(sample("motion", {40, 2}) == doctest::Approx(std::cos(0.5)).epsilon(0.1));
    CHECK(sample("future", {0, 1, 1, 0}) == doctest::Approx(std::sin(0.1)).epsilon(0.003));
  }

  shell.must(text("ego-behavior train set --out run", kBrief));
  CHECK(shell("ego-behavior eval run set").json()["hold"]["head"][1].get<double>() ==
        doctest::Approx(5.73).epsilon(0.01));
  CHECK(lines(shell(text("ego-behavior predict run aea/", test, "/MPS/eye_gaze/*.csv")).out) >
        set.examples("test"));
}
