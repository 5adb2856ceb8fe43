// Training that is stopped, killed, starved or shared; and files that earlier versions wrote.
#include "ego/io/npy.hpp"

#include "support/shell.hpp"

using namespace ego;
using namespace ego::testing;

namespace {

constexpr const char* kTrain =
    "ego-classify train set --set epochs=5 --set teacher.epochs=2 --set teacher.channels=8 --set "
    "teacher.width=32 ";

/// Runs the command until its progress shows the words, and a little longer; then does `then`, where $! is
/// it.
std::string once_it_says(const std::string& words, const std::string& command, const std::string& then) {
  return text("rm -f log; env --default-signal=INT ", command, " > /dev/null 2> log & until grep -qs '",
              words, "' log || ! kill -0 $!; do sleep 0.01; done; sleep 0.03; ", then, "; wait $!");
}

double between_weights(const Path& a, const Path& b) {
  const TensorMap first = load_safetensors(a / "model.safetensors").tensors,
                  second = load_safetensors(b / "model.safetensors").tensors;
  double squares = 0, size = 0;
  for (const auto& [name, x] : first)
    squares += sum(square(cast<double>(x) - cast<double>(second.at(name)))).item(),
        size += sum(square(cast<double>(x))).item();
  return std::sqrt(squares / size);
}

}  // namespace

TEST_CASE("after Ctrl-C, kill -9 in any stage, or a full disk, a run resumes to the same weights") {
  const Shell shell;
  shell.must(text("ego-data simulate classify --out set --recordings 90 && ", kTrain, "--out whole"));
  const std::string resume = text(kTrain, "--out run --resume");
  CHECK(shell(once_it_says("Expect", resume, "kill -INT $!")).status == 130);
  CHECK(contents(shell / "log").contains("stopped and saved"));
  CHECK(load_safetensors(shell / "run/checkpoint.safetensors").metadata.at("place") != "[0,0.0]");

  const Result second = shell(once_it_says("teacher 1", resume, "kill -STOP $!; " + resume + "; kill -9 $!"));
  CHECK(second.err.contains("another process"));
  const std::string checkpoint = contents(shell / "run/checkpoint.safetensors");
  shell("trap '' XFSZ && ulimit -f 50 && " + resume)
      .check_failed(1, {"checkpoint.safetensors", "cannot write"});
  CHECK((contents(shell / "run/checkpoint.safetensors") == checkpoint));

  put(shell / "run/checkpoint.safetensors.partial-1", "what a kill leaves");
  for (const char* words : {"teacher 2", "distil 1", "distil 2", "policy 1", "joint 2"})
    shell(once_it_says(words, resume, words == std::string("distil 1") ? "kill -TERM $!" : "kill -9 $!"));
  shell.must("ego-classify train set --out run --resume");
  CHECK((contents(shell / "run/model.safetensors") == contents(shell / "whole/model.safetensors")));
  CHECK(read_json(shell / "run/metrics.json")["history"] ==
        read_json(shell / "whole/metrics.json")["history"]);
  CHECK(snapshot(shell / "run").size() == snapshot(shell / "whole").size());
}

TEST_CASE("two and four ranks match one process, and a job whose rank dies resumes") {
  if (EGO_HAS_MPI == 0) return void(std::cout << "skipped: this test needs make test MPI=ON\n");
  const Shell shell;
  const auto ranks = [](int count) {
    return text("mpirun --allow-run-as-root --oversubscribe -n ", count, " -x OMP_NUM_THREADS=1 ");
  };
  shell.must(
      "ego-data simulate classify --out set --recordings 24 && ego-data simulate ttm --out chats "
      "--recordings 12");
  for (const int count : {2, 4}) {
    // With pieces of four and a sensor on in one of ten, ranks often skip a whole encoder.
    const std::string train =
        text(kTrain, "--force --set batch=16 --set teacher.keep=0.1 --set distil.keep=0.1 ");
    shell.must(text("OMP_NUM_THREADS=1 ", train, "--out one", count, " --set micro_batch=", 16 / count));
    CHECK(shell(ranks(count) + train + "--out many").json()["examples"] == 16);
    // A sum of two has no order. With four, rounding grows over the steps, but stays far below other pieces'
    // effect.
    CHECK(between_weights(shell / text("one", count), shell / "many") <=
          between_weights(shell / "one2", shell / "many") / 5);
  }
  const std::string talk =
      "ego-ttm train chats --force --set epochs=1 --set batch=4 --set micro_batch=1 --out ";
  shell.must("OMP_NUM_THREADS=1 " + talk + "one && " + ranks(2) + talk + "many");
  CHECK(between_weights(shell / "one", shell / "many") < 1e-3);
  CHECK(shell(ranks(2) + "ego-ttm eval many chats").err.contains("only train"));

  const std::string train = ranks(2) + kTrain + "--set epochs=15 --resume --out ";
  CHECK(shell(once_it_says("distil 1", train + "broken", "pkill -9 -n -P $!")).status != 0);
  CHECK_FALSE(exists(shell / "broken/config.json"));
  shell.must(train + "broken && " + train + "whole");
  CHECK((contents(shell / "broken/model.safetensors") == contents(shell / "whole/model.safetensors")));
}

TEST_CASE("sets, runs and checkpoints of every format version open") {
  const Shell shell;
  shell.must("cp -r " EGO_SOURCE_DIR "/tests/fixtures/* .");
  for (const auto& [run, set] : {std::pair{"run-1", "set-1"}, {"run-1-int8", "set-1"}, {"run-1", "set-2"}}) {
    shell.must(text("ego-classify predict ", run, ' ', set, " --split validation --force --logits now.npy"));
    CHECK(distance(load_npy(shell / "now.npy"), load_npy(shell / text(run, "-on-", set, ".npy"))) < 1e-3);
  }
  shell.must("ego-classify train set-1 --out checkpoint-1 --resume");
  CHECK(between_weights(shell / "run-1", shell / "checkpoint-1") < 1e-2);
}

TEST_CASE("past a limit, the refusal needs neither time nor memory") {
  const Shell shell;
  shell.must("cp -r " EGO_SOURCE_DIR "/tests/fixtures/* . && cp -r run-1 run");
  const auto refused = [&](const std::string& command, std::string_view cause) {
    shell("ulimit -d 1000000 && ulimit -t 10 && ego-classify " + command).check_failed(1, {cause});
  };
  const auto with_header = [&](const std::string& header, std::uint64_t size) {
    put(shell / "run/model.safetensors", std::string(reinterpret_cast<const char*>(&size), 8) + header);
  };
  with_header("{", 200'000'000), refused("eval run set-1", "limit of 100 MB");
  with_header("{\"a\":" + std::string(5'000'000, '['), 5'000'005), refused("eval run set-1", "levels deep");
  const std::string tall = R"({"a":{"dtype":"U8","shape":[1,1,1,1,1,1,1,1,1],"data_offsets":[0,1]}})";
  with_header(tall + "x", tall.size()), refused("eval run set-1", "at most 8 axes");

  std::string keys = "{";
  for (int i = 0; i < 500'000; ++i) keys += text('"', i, "\":0,");
  put(shell / "keys.json", keys);
  refused("train set-1 --out big --config keys.json", "20000 keys");
  refused("train set-1 --out big --set student.width=2048 --set student.layers=16 --set student.blocks=16",
          "parameters");
  Json config = read_json(shell / "run-1/config.json");
  config["settings"].update({{"student.width", 2048}, {"student.layers", 16}});
  put(shell / "run-1/config.json", config.dump());
  refused("eval run-1 set-1", "does not fit its weights");
}
