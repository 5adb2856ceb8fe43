// A miniature of Ego4D's audio-visual and social benchmark.
#include "support/films.hpp"

using namespace ego;
using namespace ego::testing;

namespace {

Json frames_between(int first, int last, const Json& person, const Json& target = nullptr,
                    bool at_me = false) {
  return {{"start_frame", first},
          {"end_frame", last},
          {"video_start_frame", first + 9000},
          {"video_end_frame", last + 9000},
          {"person", person},
          {"target", target},
          {"is_at_me", at_me}};
}

/// Person 1 fills the blue quarter, reaching past the picture's corner, and is lost at frames 100 to 104.
Json social_clip(const std::string& id, double scale = 1) {
  Json track;
  for (int frame = 0; frame < 180; ++frame) {
    const bool lost = frame >= 100 && frame < 105;
    track.push_back({{"x", -2 + 64 * (scale - 1)},
                     {"y", -2},
                     {"width", lost ? 0 : 34},
                     {"height", 20},
                     {"frame", frame},
                     {"video_frame", frame + 9000},
                     {"clip_frame", nullptr}});
  }
  const Json wearer{{"person_id", "0"},
                    {"camera_wearer", true},
                    {"tracking_paths", Json::array()},
                    {"voice_segments", Json::array({frames_between(70, 79, "0")})}};
  const Json other{{"person_id", "'1'"},
                   {"camera_wearer", false},
                   {"tracking_paths", Json::array({{{"track_id", "track_0"}, {"track", track}}})},
                   {"voice_segments", {frames_between(10, 29, "1"), frames_between(150, 159, "1")}}};
  return {{"clip_uid", id},
          {"valid", id != "invalid"},
          {"camera_wearer", wearer},
          {"persons",
           {wearer, other, {{"person_id", "2"}, {"tracking_paths", nullptr}, {"voice_segments", nullptr}}}},
          {"social_segments_talking",
           {frames_between(10, 29, "'1'", "0", true), frames_between(40, 49, "1"),
            frames_between(50, 59, "-1", "1"), frames_between(70, 79, "0", "1", true),
            frames_between(120, 129, nullptr), frames_between(170, 400, "1")}},
          {"social_segments_looking", Json::array({frames_between(130, 139, "1")})},
          {"transcriptions", Json::array({{{"transcription", "a \"} ]\\"}}})}};
}

void make_social(const Shell& shell) {
  make_film(shell, "ego4d/v2/clips/a.mp4",
            {.options = "-c:v libvpx-vp9 -lossless 1 -deadline realtime -c:a alac"});
  shell.must("cd ego4d/v2/clips && for id in b c small invalid; do cp a.mp4 $id.mp4; done");
  const auto annotate = [&](const char* split, const Json& clips) {
    put(shell / text("ego4d/v2/annotations/av_", split, ".json"),
        Json{{"videos", Json::array({{{"video_uid", "v"}, {"clips", clips}}})}}.dump(1));
  };
  annotate("train", {social_clip("a"), social_clip("b"), social_clip("gone"), social_clip("invalid"),
                     social_clip("small", 2)});
  annotate("val", Json::array({social_clip("c")}));
}

}  // namespace

TEST_CASE("Ego4D imports under either rule, trains and evaluates") {
  const Shell shell;
  make_social(shell);
  const auto states = [&](const std::string& folder) {
    const Set set(shell / folder);
    std::vector<std::string> all;
    for (const double frame : {9, 10, 29, 30, 45, 55, 75, 125, 135, 155})
      all.push_back(state_at(named(set, "test", "c"), set.schema(), (frame + 0.5) / 30));
    return join(all, " ");
  };
  shell("ego-data import ego4d ego4d --out set --size 32x32")
      .check_failed(0, {"gone.mp4: the video is missing", "not valid", "clips_540ss", "past the end",
                        "target and is_at_me differ"});
  CHECK(states("set") == "BG TTM TTM BG TTO TTM SELF TTO BG none");
  shell.must("ego-data import ego4d ego4d --out other --size 32x32 --ttm-rule is_at_me --protocol paper");
  CHECK(states("other") == "BG TTM TTM BG TTO TTO SELF TTO BG none");

  const Set set(shell / "set"), paper(shell / "other");
  const Recording clip = named(set, "test", "c");
  const Sensor& face = set.schema().sensors[0];
  CHECK(colour_at(clip, face, 0, 0, 0.5, 0.5) == 0);  // a box at frame 0 is dropped, and no box is black
  for (Index frame = 1; frame < 180; frame += 7) {
    CHECK(std::abs(30 * shown(clip, face, frame) - static_cast<double>(frame)) < 1);
    CHECK(colour_at(clip, face, frame, 2, 0.5, 0.5) > 180);
  }
  CHECK(heard(clip, set.schema().sensors[2], 3) == doctest::Approx(3).epsilon(0.001));
  for (const Set* own : {&set, &paper})
    CHECK(named(*own, "test", "c").tensors.at("box").as<float>().at({102, 0}) == doctest::Approx(0.25));

  shell.must("ego-ttm train set --out run --set epochs=1");
  const Json scores = shell("ego-ttm eval run set").json();
  CHECK(scores["ttm_rule"] == "target");
  CHECK(scores["segments"]["accuracy"].is_number());
  shell("truncate -s -99 ego4d/v2/annotations/av_val.json && ego-data import ego4d ego4d --out cut")
      .check_failed(1, {"av_val.json", "cut off"});
}

TEST_CASE("a user's own speaking states import, with or without faces") {
  const Shell shell;
  make_film(shell, "a.mov", {.rate = "25"});
  shell.must("cp a.mov b.mov");
  std::string faces = "time,left,top,right,bottom\n";
  for (int i = 0; i < 60; ++i) faces += text(i / 10.0, ",0,0,0.5,0.5\n");
  put(shell / "faces.csv", faces);
  put(shell / "states.csv",
      "Path;Start;End;State;Split;Faces\r\n"
      "a.mov;0;1,5;bg;train;\r\na.mov;1,5;0:03;Talking to me;train;\r\n"
      "b.mov;0;1;SELF;test;faces.csv\r\nb.mov;1;2,5;TTO;test;\r\nb.mov;4;;ttm;test;\r\n");
  shell("ego-data import states states.csv --out set --size 32x32").check_failed(0, {"whole picture"});
  const Set set(shell / "set");
  const Recording b = named(set, "test", "b.mov");
  check_lined_up(b, set.schema(), 25);
  std::vector<std::string> states;
  for (const double time : {0.98, 1.02, 2.48, 2.52, 5.98}) states.push_back(state_at(b, set.schema(), time));
  CHECK(join(states, " ") == "SELF TTO TTO none TTM");
  CHECK(colour_at(b, set.schema().sensors[0], 50, 2, 0.7, 0.7) > 180);
  shell.must("ego-ttm train set --out run --set epochs=1");
  CHECK(shell("ego-ttm eval run set").json()["f1"]["mean"].is_number());

  put(shell / "faces.csv", "time,left,top,right,bottom\n0,10,10,30,30\n");
  shell("ego-data import states states.csv --out bad --strict")
      .check_failed(1, {"faces.csv: line 2", "pixels"});
  put(shell / "states.csv", "path,state\na.mov,chat\n");
  shell("ego-data import states states.csv --out bad").check_failed(1, {"line 2", "'chat'"});
}
