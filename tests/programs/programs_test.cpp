// The programs, run as users run them.
#include "ego/data/set.hpp"

#include "grid/align.hpp"
#include "support/shell.hpp"

using namespace ego;
using namespace ego::testing;

namespace {

constexpr const char* kAlign =
    "0 5000 sil\r\n5000 15000 bin\r\n15000 16000 sp\r\n16000 28000 blue\r\n28000 37500 sil\r\n";

/// Like the corpus, but drawn: a patch that flickers low in the picture, and a beep at 0.4 s.
void make_clip(const Shell& shell, const std::string& file, const std::string& options = "") {
  shell.must(
      text("ffmpeg -v error -f lavfi -i color=gray:360x288:25:1.5 -f lavfi -i "
           "'aevalsrc=between(t\\,0.4\\,0.6)*sin(3000*t)/2:s=44100:d=1.5' ",
           "-vf 'drawbox=180:210:40:20:white:fill:enable=mod(n\\,2)' -ac 2 ", options, ' ', file));
}

}  // namespace

TEST_CASE("simulate, inspect, train, eval and predict") {
  const Shell shell;
  shell.must("ego-data simulate classify --out set --recordings 24");
  const Json set = shell("ego-data inspect set").json();
  CHECK(set["splits"]["train"]["count"] == 64);
  CHECK(set["splits"]["test"]["classes"].size() == 8);
  shell("ego-data simulate classify --out set").check_failed(1, {"--force"});

  const Json trained = shell(text("ego-classify train set --out run --budget 0.25", kBrief)).json();
  CHECK(trained["simulated"] == true);
  CHECK(trained["learned_policy"]["usage"]["video"] <= 0.25);
  CHECK(shell("ego-classify eval run set --split validation").json()["conditions"] ==
        trained["learned_policy"]["conditions"]);
  const Json none = shell("ego-classify eval run set --budget 0").json(),
             all = shell("ego-classify eval run set --budget 1 --predictions p.csv").json();
  CHECK(none["usage"]["video"] == 0);
  CHECK(all["usage"]["video"] == 1);
  CHECK(all["macs"] > 2 * none["macs"].get<Index>());
  CHECK(lines(contents(shell / "p.csv")) == 1 + 16 * 4);
  CHECK(lines(shell("ego-classify predict run set").out) == 1 + 16 * 4);

  const auto run = snapshot(shell / "run");
  put(shell / "config.json", R"({"teacher": {"epoch": 3}})");
  shell("ego-classify train set --out run").check_failed(1, {"run", "--force"});
  shell("ego-classify train set --out run --force --config config.json")
      .check_failed(1, {"config.json", "'teacher.epoch'"});
  shell("ego-classify train set --out run --force --set epoch=3").check_failed(2, {"'epoch'"});
  shell("ego-classify train set --out run --force --budget 70").check_failed(2, {"--budget"});
  shell("ego-classify train set --out run --force --set teacher.rate=1e30")
      .check_failed(1, {"teacher, epoch 1", "not finite"});
  shell("ego-classify eval run set --predictions p.csv").check_failed(1, {"p.csv", "--force"});
  shell("ego-classify eval set run").check_failed(1, {"set: is not a run"});
  shell("ego-classify predict run p.csv").check_failed(1, {"p.csv", "not a video"});
  CHECK(shell("ego-classify train set --out run --resume").json() == trained);
  CHECK((snapshot(shell / "run") == run));

  shell.must("ego-classify train set --out again --config run/config.json");
  CHECK((contents(shell / "again" / "model.safetensors") == run.at("model.safetensors")));
  shell("truncate -s -9 again/model.safetensors && ego-classify eval again set")
      .check_failed(1, {"model.safetensors", "cut off"});
}

TEST_CASE("the examples run") {
  const Shell shell;
  CHECK(shell("quickstart").out.starts_with("1.5 squared is about 2.2"));
  shell.must("custom_task simulate set");
  const Json metrics = shell("custom_task train set --out run --set epochs=10 --set teacher.epochs=4").json();
  CHECK(metrics["learned_policy"]["error"] < metrics["random_policy"]["error"]);
  CHECK(shell("custom_task eval run set").json()["usage"]["camera"] < 0.6);

  shell.must("custom_task quantize run set --out small");
  std::istringstream streamed(shell("custom_task stream small").out);
  double error = 0, size = 0;
  for (double truth = 0, predicted = 0; streamed >> truth >> predicted;)
    error += std::abs(truth - predicted), size += std::abs(truth);
  CHECK(error < size / 2);
}

TEST_CASE("an .align file means the same however it was saved") {
  const Folder folder;
  const auto words = [&](const std::string& bytes) {
    std::string all;
    for (const grid::Word& word : grid::read_align(put(folder / "a.align", bytes)))
      all += text(word.start, ' ', word.end, ' ', word.text, ';');
    return all;
  };
  CHECK(words(kAlign) == "0.2 0.6 bin;0.64 1.12 blue;");
  CHECK(words("\xEF\xBB\xBFSpeaker "
              "1\nstart;end;word\n\n5000;15000;\"BIN\"\r15000\t16000\tSP\n;;\n16000.0,28000,Blue") ==
        words(kAlign));
  CHECK_ERROR(words("0 5000 sil\n5000 bin\n"), "a.align: line 2", "2 fields");
  CHECK_ERROR(words("0.2 0.6 bin\n"), "line 1", "1/25,000 s");
  CHECK_ERROR(words("200 600 bin\n"), "1/25,000 s");
  CHECK_ERROR(words("0 9000 bin\n5000 15000 blue\n"), "line 2", "before the line above ends");
  CHECK_ERROR(words("0 75000 sil\n"), "no words");
}

TEST_CASE("GRID clips import in either form, and bad ones are named") {
  const Shell shell;
  shell.must("mkdir -p corpus/s7 bad");
  make_clip(shell, "corpus/s7/a.mpg", "-q:v 2");
  make_clip(shell, "corpus/s7/b.MP4", "-ar 16000 -movflags faststart");
  for (const char* name : {"a", "b"}) put(shell / text("corpus/alignments/s7/", name, ".align"), kAlign);
  shell.must("ego-data import grid corpus/s7 --out set");
  const Set set(shell / "set");
  CHECK(set.schema().classes == std::vector<std::string>{"bin", "blue"});
  for (const Recording& recording : set.recordings("train")) {
    INFO(recording.name);
    CHECK(to_vector(recording.tensors.at("time").as<double>()) == std::vector{0.4, 0.88});
    const Tensor<std::uint8_t> video = recording.tensors.at("video").as<std::uint8_t>();
    CHECK(video.at({10, 0, 16, 24}) < 160);
    CHECK(video.at({11, 0, 16, 24}) > 220);
    const std::vector<std::int16_t> sound = to_vector(recording.tensors.at("audio").as<std::int16_t>());
    CHECK(std::abs(std::ranges::find_if(sound, [](int sample) { return sample > 4000; }) - sound.begin() -
                   6400) < 80);
  }

  shell.must(text("ego-classify train set --out run", kBrief));
  CHECK(shell("ego-classify predict run corpus/s7/a.mpg").out.contains("\na:1,blue,"));
  CHECK(shell("cp corpus/s7/a.mpg lone.mpg && ego-classify predict run lone.mpg").out.contains("\nlone:5,,"));

  const auto before = snapshot(shell / "set");
  const auto refused = [&](const std::string& file, std::string_view cause) {
    put(shell / Path(file).replace_extension(".align"), kAlign);
    shell("ego-data import grid bad --out set --force").check_failed(1, {file, cause});
    shell("ego-classify predict run " + file).check_failed(1, {file, cause});
    std::filesystem::rename(shell / file, shell / "last.mpg");
  };
  shell.must("head -c 8000 corpus/s7/a.mpg > bad/x.mpg");
  refused("bad/x.mpg", "cut off");
  shell.must("head -c -2000 corpus/s7/b.MP4 > bad/x.mp4");
  refused("bad/x.mp4", "cut off");
  put(shell / "bad/x.mp4", "<html>not found</html>");
  refused("bad/x.mp4", "not a video");
  make_clip(shell, "bad/x.mpg", "-an");
  refused("bad/x.mpg", "has no sound");
  CHECK((snapshot(shell / "set") == before));
  CHECK(lines(shell("ego-classify predict run last.mpg --input audio=lone.mpg --input align=bad/x.align")
                  .out) == 3);

  shell.must("cp last.mpg corpus/s7/c.mpg");
  shell("ego-data import grid corpus --out other --strict").check_failed(1, {"c.mpg", "no .align file"});
  CHECK_FALSE(exists(shell / "other"));
  CHECK(shell("ego-data import grid corpus --out other && ego-data inspect other")
            .json()["splits"]["train"]["count"] == 4);
}

TEST_CASE("real GRID clips import by the protocol, and a brief run learns from them") {
  const Shell shell;
  if (!shell.link_data("grid")) return;
  const Json splits = shell("ego-data import grid grid --out set && ego-data inspect set").json()["splits"];
  CHECK(splits["train"]["count"] == 4200);
  CHECK(splits["validation"]["count"] == 600);
  CHECK(splits["test"]["classes"].size() == 51);

  shell.must(
      "ego-classify train set --out run --budget 0.7 --set epochs=8 --set teacher.epochs=3 --set "
      "teacher.channels=16");
  const Json scores = shell("ego-classify eval run set").json();
  CHECK(scores["accuracy"] > 55);
  CHECK(scores["accuracy"] > scores["random_policy"]["accuracy"]);
  CHECK(scores["conditions"]["-10"]["usage"]["video"] > 0.8);
  CHECK(scores["conditions"]["clean"]["usage"]["video"] < 0.25);
  CHECK(lines(shell("ego-classify predict run grid/s1/bbaf2n.mp4").out) == 7);

  shell.must("ego-action train set --out picker --set epochs=5 --set distil.alpha=0 --set distil.beta=0");
  const Json events = shell("ego-action eval picker set").json()["events"];
  CHECK(events["actions"] == 600);
  CHECK(events["one_pick"] > 80);
  CHECK(events["in_silence"] < 3);
  CHECK(std::abs(lines(shell("ego-action predict picker grid/s1/bbaf2n.mp4").out) - 7) <= 1);
}
