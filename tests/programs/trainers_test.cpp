// The paper's three tasks, and their ablations, run as users run them.
#include "ego/data/set.hpp"
#include "ego/io/npy.hpp"
#include "ego/ops.hpp"
#include "ego/signal.hpp"

#include "support/shell.hpp"

using namespace ego;
using namespace ego::testing;

TEST_CASE("simulated speakers reach the microphones with the delays of their place in the picture") {
  const Shell shell;
  shell.must("ego-data simulate speaker --out set --recordings 12");
  const Set set(shell / "set");
  Index checked = 0;
  for (const Recording& recording : set.recordings("train")) {
    const Tensor<Index> speaking = recording.tensors.at("speaking").as<Index>();
    const Tensor<float> sound = reshape(cast<float>(recording.tensors.at("audio")), {speaking.dim(0), -1, 4});
    const Spectrogram stft({200, 100, false});
    const auto last_frame = [&](Index mic) { return stft.complex(slice(select(sound, 2, mic), 1, -400)); };
    const Tensor<float> cross = cross_spectrum(last_frame(0), last_frame(3));
    for (Index i = 0; i < speaking.dim(0); ++i) {
      if (count_true(select(speaking, 0, i) == 1) != 1) continue;
      const Tensor<float> box = select(select(recording.tensors.at("boxes").as<float>(), 0, i), 0,
                                       argmax(select(speaking, 0, i)).item());
      const double left = (0.5 - (box.at({0}) + box.at({2})) / 2) * 2 * std::numbers::pi / 3;
      const auto lead = static_cast<float>((0.165 * std::sin(left) + 0.031 * std::cos(left)) / 343);
      const Tensor<float> phases = arange<float>(stft.bins()) * (2 * std::numbers::pi_v<float> * 40 * lead),
                          own = select(cross, 0, i);
      CHECK(sum(own * stack({cos(phases), sin(phases)})).item() > 0.6 * sum(norm(own, 0)).item());
      ++checked;
    }
  }
  CHECK(checked > 20);
}

TEST_CASE("speaker: a gate for each microphone, a heat map, and errors for what does not fit") {
  const Shell shell;
  shell.must(
      "ego-data simulate speaker --out set --recordings 24 && ego-data simulate classify --out other "
      "--recordings 12");
  const Json forecast = shell("ego-speaker train set --preset paper --dry-run --out run").json();
  CHECK(forecast["seconds"] > 0);
  CHECK(forecast["memory_mib"] > 0);
  CHECK_FALSE(exists(shell / "run"));

  const Result trained = shell(text("ego-speaker train set --out run --set segments=2", kBrief));
  CHECK(trained.err.starts_with("Expect about"));
  CHECK(trained.err.ends_with("run/report.html\n"));
  CHECK(trained.json()["learned_policy"]["usage"]["video"] <= 0.5);
  const Json scores = shell("ego-speaker eval run set --predictions p.csv").json();
  CHECK(scores["random_policy"]["gates"] == scores["gates"]);
  CHECK(contents(shell / "p.csv")
            .starts_with("id,label,prediction,condition,gate_video,gate_audio_1,gate_audio_2,gate_audio_3,"
                         "gate_audio_4,gate_pose\n"));
  shell.must("ego-speaker predict run set --logits maps.npy");
  CHECK(load_npy(shell / "maps.npy").shape() == Shape{300, 18, 32});

  shell("ego-speaker train other --out bad").check_failed(1, {"other", "no target 'speaking'"});
  shell("ego-action train set --out bad").check_failed(1, {"set", "no target 'label'"});
  CHECK_FALSE(exists(shell / "bad"));
  shell("ego-behavior eval run set").check_failed(1, {"run", "\"speaker\", not \"behavior\""});
  shell("ego-speaker train set --out bad --preset huge").check_failed(2, {"'huge'"});
}

TEST_CASE("speaker: the policy turns to video as the noise rises, and beats random gates") {
  const Shell shell;
  shell.must("ego-data simulate speaker --out set --recordings 180");
  shell.must("ego-speaker train set --out run --set epochs=15 --set distil.alpha=0 --set distil.beta=0");
  const Json scores = shell("ego-speaker eval run set").json();
  CHECK(scores["map"] > 85);
  CHECK(scores["map"].get<double>() > scores["random_policy"]["map"].get<double>() + 2);
  CHECK(scores["conditions"]["-20"]["usage"]["video"].get<double>() >
        scores["conditions"]["-5"]["usage"]["video"].get<double>() + 0.3);
}

TEST_CASE("action: the picked frame beats blind choices, and a recording gives a timeline") {
  const Shell shell;
  shell.must("ego-data simulate action --out set --recordings 180");
  shell.must(
      "ego-action train set --out run --set epochs=25 --set teacher.epochs=8 --set batch=16 --set "
      "policy.preview.context=24 "
      "--set policy.preview.width=32 --set policy.preview.layers=1 --set student.width=32 --set "
      "teacher.width=32 "
      "--set teacher.channels=12 --set student.channels=16");
  const Json scores = shell("ego-action eval run set").json();
  for (const Json& blind : scores["frames"])
    CHECK(scores["accuracy"].get<double>() > blind["accuracy"].get<double>() + 5);
  CHECK(scores["usage"]["video"] == 0.1);
  CHECK(scores["verb"]["accuracy"] > 80);
  CHECK(scores["events"]["one_pick"] > 80);
  CHECK(shell("ego-action eval run set --budget 0.3").json()["usage"]["video"] == 0.3);
  const std::string timeline = shell("ego-action predict run set").out;
  CHECK(timeline.starts_with("recording,time,frame,prediction,probability,label,verb,noun\n"));
  CHECK(lines(timeline) == 1 + scores["events"]["picks"].get<Index>());
  shell.must("ffmpeg -v error -f lavfi -i color=gray:64x48:25:2 -f lavfi -i sine=200:d=2 clip.mp4");
  CHECK(shell("ego-action predict run clip.mp4").out.contains("\nclip,"));
}

TEST_CASE("ablate: rows share their stages, and a second call goes on from the first") {
  const Shell shell;
  shell.must(
      "ego-data simulate behavior --out set --recordings 12 && ego-data simulate action --out deeds "
      "--recordings 12");
  CHECK(shell("ego-behavior ablate set --dry-run").json()["inputs"].size() == 16);
  const std::string command = text("ego-behavior ablate set --out tables --seeds 2", kBrief);
  const Result first = shell(command + " --table policies");
  const Json rows = first.json()["policies"];
  CHECK(rows[0]["runs"] == rows[2]["runs"]);
  CHECK(rows[0]["mean"]["usage.gaze"] == rows[2]["mean"]["usage.gaze"]);
  CHECK(rows[2]["deviation"]["error"] > 0);
  CHECK(lines(shell("ls tables/runs").out) == 4);
  CHECK(lines(shell("ls tables/stages").out) == 6);
  CHECK(contents(shell / "tables/policies.csv").starts_with("row,seeds,error,error.deviation,"));

  const Result again = shell(command + " --table policies");
  CHECK(again.json()["policies"][2]["mean"]["error"] == rows[2]["mean"]["error"]);
  CHECK_FALSE(again.err.contains("loss"));
  shell(command + " --budget 0.4").check_failed(1, {"tables", "other settings", "--force"});
  shell(command + " --table noise").check_failed(1, {"no table 'noise'", "baselines"});

  const Json tables =
      shell(text("ego-action ablate deeds --out more --seeds 1 --table baselines,frames,noise", kBrief))
          .json();
  CHECK(tables["baselines"].size() == 6);
  CHECK(tables["noise"].size() == 5);
  for (const Json& row : tables["frames"]) {
    CHECK(row["mean"]["usage.video"] == (row["row"] == "all frames"          ? 1
                                         : row["row"] == "fixed stride of 4" ? 0.3
                                                                             : 0.1));
    CHECK(row["mean"]["usage.audio"] == 1);
  }
}
