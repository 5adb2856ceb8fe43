// A miniature EasyCom: a picture of 128 x 72 behind a white banner.
#include "support/films.hpp"

using namespace ego;
using namespace ego::testing;

namespace {

struct Table {
  std::string session, stem;
  int banner, frames = 80;
  bool heads_include_banner = true;
};

/// Participant 4 fills the blue quarter, but for frame 10 of the video. 5 sits at the right edge.
Json boxes_at(const Table& table, int first, int left) {
  Json all;
  const auto box = [&](int id, int x, int width) {
    return Json{{"Participant_ID", id}, {"x1", left + x}, {"y1", 0}, {"x2", left + x + width}, {"y2", 36}};
  };
  for (int i = 0; i < table.frames; ++i) {
    Json& frame = all[i] = {{"Frame_Number", i + first}, {"Participants", Json::array({box(5, 112, 16)})}};
    if (i != 10) frame["Participants"].push_back(box(4, 0, 64));
    if (!table.heads_include_banner) frame["Participants"].push_back(box(6, 0, 8));
  }
  return all;
}

void make_table(const Shell& shell, const Table& table) {
  const auto file = [&](const char* kind, const char* extension) {
    return text("EasyCom/Main/", kind, "/Session_", table.session, '/', table.stem, extension);
  };
  const double seconds = table.frames / 20.0;
  make_film(
      shell, file("Video_Compressed", ".mp4"),
      {seconds, "20", "128x72", 8000, 1, text(",pad=iw+", table.banner, ":ih:", table.banner, ":0:white")});
  make_film(shell, file("Glasses_Microphone_Array_Audio", ".wav"),
            {.seconds = seconds, .channels = 6, .options = "-c:a pcm_s32le"});
  put(shell / file("Face_Bounding_Boxes", ".json"), boxes_at(table, 1, table.banner).dump());
  put(shell / file("Head_Bounding_Boxes", ".json"),
      boxes_at(table, 0, table.heads_include_banner ? table.banner : 0).dump());
  Json poses;
  for (int i = 0; i < table.frames; ++i) {  // the wearer turns left at 1 radian a second
    const bool flipped = i == 30;
    poses[i] = {{"Frame_Number", i + 1},
                {"Participants", Json::array({{{"Participant_ID", 2},
                                               {"Quaternion_X", flipped ? 1 : 0},
                                               {"Quaternion_Y", flipped ? 0 : std::sin(i / 40.0)},
                                               {"Quaternion_Z", 0},
                                               {"Quaternion_W", flipped ? 0 : std::cos(i / 40.0)},
                                               {"isUpSideDown", flipped}}})}};
  }
  put(shell / file("Tracked_Poses", ".json"), poses.dump());
  const auto said = [](int id, int first, int last, const char* words, const char* targets) {
    return text(R"({"Participant_ID":)", id, R"(,"Start_Frame":)", first, R"(,"End_Frame":)", last,
                R"(,"Transcription":")", words, R"(","Target_of_Speech":)", targets, '}');
  };
  put(shell / file("Speech_Transcriptions", ".json"),
      '[' +
          join(std::array{said(4, 5, 16, "caf\xE9", "[2]"), said(2, 21, 28, "yes", "[4]"),
                          said(5, 31, 38, "and you", "[4]"), said(4, 41, 48, "all", R"(["Group", 3])"),
                          said(5, 51, 58, "[L]", R"(["None"])")}) +
          ']');
}

void make_dinners(const Shell& shell) {
  for (const Table& table : {Table{"1", "00-00-000", 22}, Table{"1", "02-00-288", 30, 60, false},
                             Table{"4", "00-00-000", 16}, Table{"10", "00-00-000", 22}})
    make_table(shell, table);
  put(shell / "EasyCom/Main/Speech_Transcriptions/Session_2/00-00-000.json", "[]");
  put(shell / "EasyCom/Main/Close_Microphone_Audio/Session_1/00-00-000_Participant_ID_4.wav", "");
  put(shell / "EasyCom/Extra/Video_Compressed/Session_3/00-00-000.mp4", "");
}

}  // namespace

TEST_CASE("EasyCom imports for the speaker task, trains and evaluates") {
  const Shell shell;
  make_dinners(shell);
  const Result result = shell("ego-data import easycom EasyCom --out set --size 64x36");
  result.check_failed(
      0, {"Skipped 1: ", "Session_2/00-00-000.mp4: the video is missing",
          "3 times: x in Head_Bounding_Boxes was seen to include", "seen to leave out the banner"});
  const Set set(shell / "set");
  CHECK(set.examples("train") == 20 + 15);
  CHECK(set.examples("validation") == 77);
  const Sensor& camera = set.schema().sensors[0];
  for (const Recording& recording : set.recordings("train")) {
    check_lined_up(recording, set.schema(), 20);
    CHECK(colour_at(recording, camera, 0, 0, 0.05, 0.8) < 40);  // no banner
    CHECK(to_vector(select(select(recording.tensors.at("boxes").as<float>(), 0, 0), 0, 3)) ==
          std::vector{0.F, 0.F, 0.5F, 0.5F});
    CHECK(heard(recording, set.schema().sensors[1], 1, 5) == doctest::Approx(1).epsilon(0.01));
    const Tensor<float> turning = recording.tensors.at("pose").as<float>();
    CHECK(turning.at({20, 1}) == doctest::Approx(1));
    CHECK(max(turning).item() < 1.01);
  }

  const Tensor<Index> speaking =
      named(set, "test", "Session_10/00-00-000").tensors.at("speaking").as<Index>();
  const auto speaks = [&](Index frame, Index id) { return speaking.at({frame - 3, id - 1}); };
  CHECK(std::array{speaks(3, 4), speaks(4, 4), speaks(10, 4), speaks(15, 4), speaks(16, 4)} ==
        std::array<Index, 5>{0, 1, -1, 1, 0});
  CHECK(speaks(22, 2) == -1);  // the wearer has no head
  CHECK(speaks(55, 5) == 1);   // a laugh

  shell.must(text("ego-speaker train set --out run", kBrief));
  CHECK(shell("ego-speaker eval run set").json()["map"] > 0);
}

TEST_CASE("EasyCom imports for talking-to-me from its speech targets") {
  const Shell shell;
  make_dinners(shell);
  shell.must("ego-data import easycom EasyCom --task ttm --out set --size 32x32");
  const Set set(shell / "set");
  const Recording& recording = set.recordings("test")[0];
  check_lined_up(recording, set.schema(), 20);
  std::vector<std::string> states;
  for (const double frame : {3, 4, 15, 16, 22, 32, 42, 52})
    states.push_back(state_at(recording, set.schema(), (frame + 0.5) / 20));
  CHECK(join(states, " ") == "BG TTM TTM BG SELF TTO TTM none");
  CHECK(colour_at(recording, set.schema().sensors[0], 5, 2, 0.5, 0.5) > 180);
  shell.must("ego-ttm train set --out run --set epochs=1");
  CHECK(shell("ego-ttm eval run set").json()["protocol"] == "causal");
}
