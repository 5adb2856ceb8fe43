// Talking-to-me from a raw video.
#include "ego/front/perception.hpp"

#include "files/search.hpp"
#include "grid/align.hpp"
#include "live/segment_log.hpp"
#include "media/play.hpp"
#include "support/films.hpp"
#include "support/published.hpp"

using namespace ego;
using namespace ego::testing;

namespace {

/// The four probabilities of each row, from their place at its end.
Tensor<float> chances_in(const Result& result) {
  REQUIRE_MESSAGE(result.status == 0, result.err);
  std::vector<float> all;
  std::istringstream in(result.out.substr(result.out.find('\n') + 1));
  for (std::string row; std::getline(in, row);) {
    for (std::size_t i = 4; i > 0; --i) all.push_back(std::stof(row.substr(row.size() + 1 - 7 * i, 6)));
  }
  return tensor({std::ssize(all) / 4, 4}, all);
}

/// A run on talk.mkv, which is also its test split.
void train_on_talk(const Shell& shell, const std::string& options) {
  put(shell / "states.csv",
      "path,start,end,state,split\ncopy.mkv,0,1,BG,train\ncopy.mkv,1,3,TTM,train\ncopy.mkv,3,4,SELF,"
      "train\ncopy.mkv,4,6,TTO,train\n"
      "talk.mkv,0,6,TTM,test\n");
  shell.must(
      "cp talk.mkv copy.mkv && ego-data import states states.csv --out set --size 32x32 --pictures raw " +
      options);
  shell.must("ego-ttm train set --out run --set epochs=20");
}

}  // namespace

TEST_CASE("a video gives what its import does, from a file or a pipe, and cut short the same until then") {
  const Shell shell;
  make_film(shell, "talk.mkv",
            {.rate = "25", .options = "-crf 0 -preset ultrafast -af asetpts=PTS+0.2/TB -c:a flac"});
  train_on_talk(shell, "");
  const Tensor<float> all =
      chances_in(shell("ego-ttm predict run talk.mkv --segments s.csv --render drawn.mp4"));
  REQUIRE(all.dim(0) == 180);
  CHECK(max(variance(all, 0)).item() > 1e-3);
  const auto agrees = [&](const std::string& command, Index frames) {
    return distance(narrow(chances_in(shell(command)), 0, 0, frames), narrow(all, 0, 0, frames)) < 3e-4;
  };
  CHECK(agrees("ego-ttm predict run set", 180));
  CHECK(
      agrees("ffmpeg -v error -i talk.mkv -c copy -f nut - | OMP_NUM_THREADS=1 ego-ttm predict run -", 180));
  CHECK(agrees("ffmpeg -v error -i talk.mkv -t 3 -c copy cut.mkv && ego-ttm predict run cut.mkv", 89));

  CHECK(contents(shell / "s.csv").starts_with("start,end,state,transcript\n0.000,"));
  const media::Probe drawn = media::probe(shell / "drawn.mp4");
  CHECK((drawn.width == 64 && drawn.channels == 1 && std::abs(drawn.seconds - 6) < 0.05));
  shell("ego-ttm predict run talk.mkv --render drawn.mp4").check_failed(1, {"drawn.mp4", "--force"});
  shell("ego-ttm predict run drawn.mp4 --render drawn.mp4 --force").check_failed(1, {"named twice"});

  shell.must("ffmpeg -v error -i talk.mkv -an -c copy mute.mkv -vn -c copy blind.flac");
  shell("ego-ttm predict run mute.mkv").check_failed(0, {"no sound", "180 frames"});
  shell("ego-ttm predict run blind.flac").check_failed(0, {"no picture", "180 frames"});
  const std::string bytes = contents(shell / "talk.mkv");
  put(shell / "half.mkv", bytes.substr(0, bytes.size() / 2));
  const Result half = shell("ego-ttm predict run half.mkv");
  half.check_failed(1, {"half.mkv", "cut off"});
  CHECK(lines(half.out) > 30);

  shell(
      "ego-data simulate ttm --out other --recordings 12 && ego-ttm train other --out made-up --set epochs=1 "
      "&& "
      "ego-ttm predict made-up talk.mkv")
      .check_failed(1, {"no front end makes", "--front-ends"});
  shell("EGO_MODELS=none ego-data import states states.csv --out bad --front-ends default")
      .check_failed(1, {"ego-data fetch yunet"});
  shell("echo x > yunet_n_dynamic.onnx && EGO_MODELS=models ego-data fetch yunet --from .")
      .check_failed(1, {"checksum"});
  CHECK(is_empty(shell / "models/yunet"));
}

TEST_CASE("segments ignore a flicker, and take words that come late as text") {
  std::ostringstream out;
  live::SegmentLog log(out);
  for (int i = 0; i < 30; ++i)
    log.add_frame(i / 10.0, (i + 1) / 10.0, i < 10 || i == 15 ? ttm::kBackground : ttm::kToMe);
  log.add_words(std::vector<front::Spoken>{{0.2, 0.5, " =so"}, {0.9, 1.4, " Hello,"}, {2, 9, " you"}});
  log.finish();
  CHECK(out.str() == "start,end,state,transcript\n0.000,1.000,BG,'=so\n1.000,3.000,TTM,\"Hello, you\"\n");
}

TEST_CASE("YuNet finds the face in GRID's frames, and Whisper's word times fit its alignments") {
  const Shell shell;
  if (!has_published_models() || !shell.link_data("grid")) return;
  const front::FrontEnds ends("default");
  const std::vector<Path> clips = files_under(shell / "grid", {".mp4"});
  double frames = 0, found = 0;
  std::vector<double> errors;
  for (const Path& clip : clips | std::views::stride(std::getenv("EGO_TEST_ALL") != nullptr ? 1 : 45)) {
    std::vector<float> sound;
    media::play(clip, {.frame_rate = 25, .sample_rate = 16000, .colours = 3},
                [&](const Tensor<std::uint8_t>& picture, auto samples) {
                  ++frames, found += front::find_faces(*ends.detector, picture).size() == 1 ? 1 : 0;
                  for (const float sample : samples) sound.push_back(sample / 32768);
                });
    if (errors.size() >= 20) continue;
    const std::vector<front::Spoken> words = (*ends.transcriber)(tensor({std::ssize(sound)}, sound)).words;
    const std::vector<grid::Word> truth = grid::read_align(Path(clip).replace_extension(".align"));
    errors.append_range(std::array{std::abs(words.back().start - truth.back().start),
                                   std::abs(words.back().end - truth.back().end)});
  }
  std::ranges::sort(errors);
  MESSAGE("one face in ", found, " of ", frames, " frames; median error of word times ",
          errors[errors.size() / 2], " s");
  CHECK(found / frames >= 0.99);
  CHECK(errors[errors.size() / 2] < 0.15);
}

TEST_CASE("with the front ends, import and live use agree, nothing looks ahead, and others are refused") {
  const Shell shell;
  if (!has_published_models() || !shell.link_data("grid")) return;
  shell.must(
      "ffmpeg -v error -i grid/s1/bbaf2n.mp4 -i grid/s1/pbav4p.mp4 -filter_complex concat=n=2:v=1:a=1 -s "
      "900x720 "
      "-preset ultrafast -c:a flac talk.mkv");
  train_on_talk(shell, "--front-ends default,resnet18");
  const Set set(shell / "set");
  const TensorMap& own = set.recordings("test")[0].tensors;
  CHECK(own.at("head").dim(1) == 512);
  const Tensor<float> heard = norm(own.at("text").as<float>(), 1);
  CHECK((heard.at({25}) == 0 && heard.at({95}) > 0.99));

  const Tensor<float> all = chances_in(shell("ego-ttm predict run talk.mkv --segments s.csv"));
  CHECK(lower_case(contents(shell / "s.csv")).contains("please"));
  CHECK(distance(narrow(chances_in(shell("ego-ttm predict run set")), 0, 0, 179), narrow(all, 0, 0, 179)) <
        3e-4);
  const Tensor<float> cut =
      chances_in(shell("ffmpeg -v error -i talk.mkv -t 3.5 -c copy cut.mkv && ego-ttm predict run cut.mkv"));
  CHECK(distance(narrow(cut, 0, 0, 104), narrow(all, 0, 0, 104)) == 0);
  make_film(shell, "empty.mp4", {.seconds = 2});
  shell("ego-ttm predict run empty.mp4").check_failed(0, {"60 frames, 0 with a face"});

  shell(
      "ego-data import states states.csv --out other --size 32x32 --front-ends default,resnet18 --language "
      "de --limit 1 && "
      "ego-ttm eval run other --split train")
      .check_failed(1, {"other front ends"});
  shell("sed -i 's/\"yunet\": \"/&0/' run/config.json && ego-ttm predict run talk.mkv")
      .check_failed(1, {"yunet", "other weights"});
}
