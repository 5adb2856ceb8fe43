#include "ego/ops.hpp"

#include "motion/eyenavgs.hpp"
#include "support/shell.hpp"

using namespace ego;
using namespace ego::testing;

namespace {

/// Three seconds at 40 rows a second. The head turns about Y at 20 degrees a second, the gaze leads it by 10
/// degrees unless it is stuck, and the wearer walks along the room's X.
std::string made_up_trace(bool stuck = false) {
  std::string csv =
      "ViewIndex,Timestamp,PositionX,PositionY,PositionZ,QuaternionX,QuaternionY,QuaternionZ,QuaternionW,"
      "GazeQX,GazeQY,GazeQZ,GazeQW\n";
  for (int ms = 0; ms <= 3000; ms += 25) {
    const double head = ms * 0.01 * std::numbers::pi / 180,
                 gaze = (stuck ? 0 : head) + std::numbers::pi / 36;  // half angles
    for (const int eye : {0, 1}) {
      csv += text(eye, ',', ms + eye, ',', ms * 0.002, ",0,", eye * 0.126, ",0,", std::sin(head), ",0,",
                  std::cos(head), ",0,", std::sin(gaze), ",0,", std::cos(gaze), '\n');
    }
  }
  return csv;
}

}  // namespace

TEST_CASE("a trace means the same however it was saved, and a bad one is named") {
  const Folder folder;
  const auto motion = [&](const std::string& bytes) {
    const Set set = eyenavgs::read_trace(put(folder / "a.csv", bytes), {}, {});
    return clone(set.recordings("test")[0].tensors.at("motion").as<float>());
  };
  const std::string clean = made_up_trace();
  CHECK(distance(slice(norm(motion(clean), 1), 0, 1), ones({60})) < 1e-3);  // two units are a metre

  std::string european = "\xEF\xBB\xBFMy export\r\n\r\n";
  for (const char c : clean)
    european += c == ','    ? " ;"
                : c == '.'  ? ","
                : c == '\n' ? ";\r\n;;\r\n"
                            : std::string(1, static_cast<char>(std::tolower(c)));
  CHECK(distance(motion(european), motion(clean)) == 0);

  CHECK_ERROR(motion("ViewIndex,PositionX\n"), "a.csv", "timestep or timestamp", "gazeqw");
  CHECK_ERROR(motion(clean + "0,3025,1"), "line 244", "PositionY must be a number");
  CHECK_ERROR(motion(clean + "0,7,0,0,0,0,0,0,1,0,1,0,0"), "line 244", "goes back");
  CHECK_ERROR(motion(clean + "0,3025,0,0,0,0,0,0,0,0,1,0,0"), "line 244", "not a rotation");
  CHECK_ERROR(motion(clean + "0,1e15,0,0,0,0,0,0,1,0,1,0,0"), "24 hours");
}

TEST_CASE("traces import by user, and holding the last direction errs by the turn since") {
  const Shell shell;
  for (const int user : {1, 118, 20, 21})
    put(shell / text("traces/room/user", user, "_room.csv"), made_up_trace(user == 21));
  CHECK(
      shell("ego-data import eyenavgs traces --out set").err.contains("dropped traces/room/user21_room.csv"));
  const Json splits = shell("ego-data inspect set").json()["splits"];
  for (const char* split : {"train", "validation", "test"}) CHECK(splits[split]["count"] == 61 - 19 - 14);
  shell.must(text("ego-behavior train set --out run", kBrief));
  CHECK(shell("ego-behavior eval run set").json()["hold"] ==
        Json::parse(R"({"gaze": [6, 10, 14], "head": [6, 10, 14], "trajectory": [0, 0, 0]})"));
  CHECK(lines(shell("ego-behavior predict run traces/room/user1_room.csv").out) == 1 + 61 - 19);
}

TEST_CASE("real EyeNavGS traces import by the protocol, and a brief run beats holding") {
  const Shell shell;
  if (!shell.link_data("eyenavgs.tar.xz")) return;
  shell.must("mkdir traces && tar xf eyenavgs.tar.xz -C traces");
  const Json splits =
      shell("ego-data import eyenavgs traces --out set && ego-data inspect set").json()["splits"];
  CHECK(splits["train"]["count"] == 112036);
  CHECK(splits["validation"]["count"] == 21006);
  CHECK(splits["test"]["count"] == 33844);
  shell.must(text("ego-behavior train set --out run --budget 1", kBrief));
  const Json scores = shell("ego-behavior eval run set").json();
  CHECK(scores["hold"]["gaze"] == Json{9.12, 13.73, 17.61});
  CHECK(scores["hold"]["head"] == Json{7.33, 11.56, 15.33});
  CHECK(scores["errors"]["gaze"][0] < 8.3);
  CHECK(scores["errors"]["head"][0] < 5.5);
}
