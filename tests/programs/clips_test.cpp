// A user's own recordings and lists.
#include "ego/io/npy.hpp"

#include "importing.hpp"
#include "media/record.hpp"
#include "support/films.hpp"

using namespace ego;
using namespace ego::testing;

namespace {

/// 50 rows a second, whose channel x is the time.
std::string ramp_table(double seconds) {
  std::string rows = "time,y,note,x\n";
  for (int i = 0; i < 50 * seconds; ++i) rows += text(i / 50.0, ",-1.5,fine,", i / 50.0, '\n');
  return rows;
}

/// As a spreadsheet under Windows saves it, where decimals have commas.
std::string respelled(const std::string& csv) {
  std::string own = "\xEF\xBB\xBFMy table;;\r\n\r\n";
  bool header = true;
  for (std::size_t i = 0; i < csv.size(); ++i) {
    const char c = csv[i];
    header = header && c != '\n';
    own += c == ','                                    ? ";"
           : c == '.' && std::isdigit(csv[i + 1]) != 0 ? ","
           : c == '\n'                                 ? "\r\n;;\r\n"
           : c == '/' ? "\\"
                      : text(header ? static_cast<char>(std::toupper(c)) : c);
  }
  return own;
}

}  // namespace

TEST_CASE("any container, rate, rotation and channel count lines up") {
  const Shell shell;
  const std::vector<Sensor> sensors{ImportOptions().camera("video", {32, 32}, 8, 1, false),
                                    ImportOptions().microphones(1)};
  const auto read = [&](const std::string& file) {
    return Recording{file, media::record(shell / file, sensors, shell.path()).tensors};
  };
  const std::string lossless = "-crf 0 -preset ultrafast -c:a flac";
  make_film(shell, "ntsc.mkv", {4, "24000/1001", "50x38", 22050, 3, "", lossless});
  make_film(shell, "slow.avi", {4, "5", "64x36", 8000, 2, "", "-c:v ffv1 -c:a pcm_s16le"});
  make_film(shell, "late.mkv", {.seconds = 4, .options = lossless + " -output_ts_offset 50"});
  make_film(
      shell, "variable.mp4",
      {4, "60", "64x36", 44100, 1, ",select='lt(t,2)+not(mod(n,6))'", "-fps_mode vfr -crf 1 -c:a alac"});
  for (const auto& [file, rate] :
       {std::pair{"ntsc.mkv", 24}, {"slow.avi", 5}, {"late.mkv", 30}, {"variable.mp4", 10}}) {
    CHECK(std::abs(read(file).tensors.at("video").dim(0) - 32) <= 1);
    check_lined_up(read(file), {sensors}, rate);
  }

  shell.must(
      "ffmpeg -v error -i late.mkv -ss 1 -i late.mkv -filter_complex [1:a]asetpts=PTS+1/TB[a] -map 0:v -map "
      "[a] "
      "-c:v copy -c:a flac delayed.mkv");
  CHECK(heard(read("delayed.mkv"), sensors[1], 0.5) == 0);
  CHECK(std::abs(heard(read("delayed.mkv"), sensors[1], 2) - 2) < 0.01);

  // FFmpeg's own command turns the picture when it encodes it anew.
  for (const int degrees : {90, 180, 270}) {
    shell.must(text("(ffmpeg -v error -y -display_rotation ", degrees,
                    " -i variable.mp4 -c copy turned.mp4 || ",
                    "ffmpeg -v error -y -i variable.mp4 -c copy -metadata:s:v rotate=", degrees,
                    " turned.mp4) && ffmpeg -v error -y -i turned.mp4 -crf 0 -c:a copy upright.mp4"));
    const Recording turned = read("turned.mp4"), upright = read("upright.mp4");
    CHECK(colour_at(turned, sensors[0], 0, 2, 0.25, 0.25) < 20);
    for (const auto& [x, y] : {std::pair{0.25, 0.75}, {0.75, 0.25}, {0.75, 0.75}})
      CHECK(std::abs(colour_at(turned, sensors[0], 0, 2, x, y) - colour_at(upright, sensors[0], 0, 2, x, y)) <
            20);
  }
}

TEST_CASE("a folder of classes imports and trains; predict reads as training did; --init starts from a run") {
  const Shell shell;
  make_film(shell, "plain.mp4", {.seconds = 2});
  make_film(shell, "negative.mp4", {.seconds = 2, .filters = ",negate"});
  shell.must(
      "mkdir -p own/plain 'own/<b>=neg' && for i in $(seq 12); do cp plain.mp4 own/plain/$i.mp4; "
      "cp negative.mp4 own/'<b>=neg'/$i.MP4; done && ffmpeg -v error -i plain.mp4 -an -c copy "
      "own/plain/mute.mp4");
  put(shell / "own/plain/broken.mp4", "not a film");
  shell("ego-data import clips own --out set --size 32x32").check_failed(0, {"broken.mp4", "gets silence"});
  const Set set(shell / "set");
  CHECK(set.schema().conditions.size() == 1);
  CHECK(set.examples("train") + set.examples("validation") + set.examples("test") == 25);
  for (const auto& [split, recordings] : set.splits()) {
    for (const Recording& recording : recordings) CHECK(split == stable_split("recording " + recording.name));
  }
  shell("ego-data inspect set").check_failed(0, {"contact-sheet.html"});
  const std::string sheet = contents(shell / "set/contact-sheet.html");
  CHECK((sheet.contains("data:image/") && sheet.contains("&lt;b&gt;=neg") && !sheet.contains("<b>=neg")));

  shell.must(
      "ego-classify train set --out run --budget 1 --set epochs=30 --set teacher.epochs=10 --set "
      "teacher.channels=8");
  CHECK(shell("ego-classify eval run set").json()["accuracy"] == 100);
  shell.must(text("ego-classify predict run set --logits set.npy && ego-classify predict run ",
                  Path(set.recordings("test")[0].file), " --logits file.npy"));
  CHECK(distance(load_npy(shell / "file.npy"), narrow(load_npy(shell / "set.npy").as<float>(), 0, 0, 1)) <
        1e-4);

  shell.must("cp -r own/plain own/third && ego-data import clips own --out more --size 32x32");
  const std::string tune =
      "ego-classify train more --set epochs=3 --set teacher.epochs=1 --force --out tuned --init ";
  shell(tune + "run --set rate=1e-9").check_failed(0, {"From run, the model takes"});
  CHECK(read_json(shell / "tuned/config.json")["settings"]["flip"] == 0.5);
  const TensorMap before = load_safetensors(shell / "run/teacher.safetensors").tensors,
                  after = load_safetensors(shell / "tuned/teacher.safetensors").tensors;
  Index heads = 0;
  for (const auto& [name, x] : after) {
    heads += x.shape() != before.at(name).shape() ? 1 : 0;
    if (x.rank() > 2) CHECK_MESSAGE(distance(x, before.at(name)) < 0.01, name);
  }
  CHECK(heads == 2);
  save_safetensors(shell / "other.safetensors", {{"nothing", zeros({2, 2})}});
  shell(tune + "other.safetensors").check_failed(1, {"other.safetensors", "none of its tensors"});
  shell(tune + "plain.mp4").check_failed(1, {"convert_weights.py"});
}

TEST_CASE("a list with sensors means the same however it was saved, and in any locale") {
  const Shell shell;
  make_film(shell, "in/a.mp4");
  make_film(shell, "in/b.wav", {.options = "-c:a pcm_s16le"});
  shell.must("cp in/a.mp4 in/c.mp4 && localedef -i de_DE -f UTF-8 ./de_DE.UTF-8");
  const std::string list =
      "path,label,start,end,group,imu\nin/a.mp4,walk,0.5,1.5,kim,in/imu.csv\nin/a.mp4,run,3.25,4.25,,in/"
      "imu.csv\n"
      "in/b.wav,Walk,1,2,kim,in/imu.csv\nin/c.mp4,,1,2,,in/imu.csv\n";
  put(shell / "list.csv", list), put(shell / "in/imu.csv", ramp_table(6));
  shell.must("ego-data import clips list.csv --out set");
  const Set set(shell / "set");
  const std::string split = stable_split("group kim");
  CHECK(set.examples(split) == 3);
  CHECK(set.examples("unlabelled") == 1);
  const Recording a = named(set, split, "in/a.mp4");
  check_lined_up(a, set.schema());
  CHECK(values_of<double>(a, "time") == std::vector{1.0, 3.75});
  CHECK(set.schema().classes == std::vector<std::string>{"run", "walk"});
  CHECK(to_vector(select(a.tensors.at("imu").as<float>(), 0, 125)) == std::vector{2.5F, -1.5F});

  put(shell / "list.csv", respelled(list)), put(shell / "in/imu.csv", respelled(ramp_table(6)));
  const std::string german = "export LOCPATH=$PWD LC_ALL=de_DE.UTF-8 && ";
  CHECK(shell(german + "locale decimal_point").out == ",\n");
  shell.must(german + "ego-data import clips list.csv --out same");
  CHECK((snapshot(shell / "same") == snapshot(shell / "set")));

  const auto refused = [&](const char* file, const std::string& bytes,
                           std::initializer_list<std::string_view> words) {
    put(shell / "list.csv", list), put(shell / file, bytes);
    shell("ego-data import clips list.csv --out bad --strict").check_failed(1, words);
  };
  refused("list.csv", "path,label,start\nin/a.mp4,walk,1,5\n", {"list.csv: line 2", "4 fields"});
  refused("list.csv", "path,label,start_ms\nin/a.mp4,walk,1500\n", {"'start_ms'", "seconds"});
  refused("list.csv", "path,label,end\nin/a.mp4,walk,9\n", {"line 2", "past the end"});
  refused("list.csv", "path,label\nin/z.mp4,walk\n", {"z.mp4", "missing"});
  refused("list.csv", "path,kind\nin/a.mp4,walk\n", {"list.csv", "label"});
  refused("in/imu.csv", "time;x\n0;1,5\n1;1.500\n", {"imu.csv: line 3", "decimal mark"});
  refused("in/imu.csv", "time,x\n0,1\n20,1\n40,1\n", {"imu.csv", "time_ms"});
  refused("in/imu.csv", "time,x\n0,1\n1,1\n0.5,1\n", {"imu.csv: line 4", "goes back"});
}

TEST_CASE("tables alone are clips too, and a config reads as Windows saves it") {
  const Shell shell;
  for (const char* split : {"train", "val"}) {
    for (const char* label : {"short", "long"})
      put(shell / "own" / split / label / "a.csv", ramp_table(*label == 's' ? 2 : 3));
  }
  put(shell / "config.json", "\xEF\xBB\xBF{\r\n \"Epochs\": 3,\r\n \"TEACHER\": {\"epochs\": 1}\r\n}\r\n");
  shell.must("ego-data import clips own --out set && ego-classify train set --out run --config config.json");
  CHECK(read_json(shell / "run/config.json")["settings"]["epochs"] == 3);
  CHECK(lines(shell("ego-classify predict run own/val/long/a.csv").out) == 2);
  put(shell / "config.json", R"({"rate": 0,001})");
  shell("ego-classify train set --out bad --config config.json").check_failed(1, {"config.json", "line 1"});
}
