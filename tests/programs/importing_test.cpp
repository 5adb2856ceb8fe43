// The path that all importers share.
#include "importing.hpp"
#include "support/films.hpp"

using namespace ego;
using namespace ego::testing;

namespace {

/// Recordings of 12 MB, so that three fill a shard. `before` is called with each one's number.
Import large_import(const std::function<void(int)>& before) {
  Import import{{.sensors = {{"x", SensorKind::series, 1, {1}, 1}}}};
  for (int i = 0; i < 8; ++i) {
    const std::string split = i < 6 ? "train" : "test";
    import.jobs.push_back({text(i), split, [=] {
                             before(i);
                             const TensorMap tensors{{"x", full({3'000'000, 1}, static_cast<float>(i))},
                                                     {"time", zeros<double>({1})}};
                             return Imported{.recordings = {{split, {text(i), tensors}}}};
                           }});
  }
  return import;
}

}  // namespace

TEST_CASE("an interrupted import goes on, and gives the set of an unbroken one") {
  const Folder folder;
  Progress silent;
  const auto bad_second = [](int i) { return i == 1 ? fail_in("1", "is bad") : void(); };
  run_import(large_import(bad_second), {.source = "s", .out = folder / "whole"}, silent);
  CHECK(Set(folder / "whole").examples("train") == 5);

  ImportOptions options{.source = "s", .out = folder / "set"};
  const auto interrupt = [&](int i) { return i == 5 ? throw std::runtime_error("stop") : bad_second(i); };
  CHECK_THROWS_WITH(run_import(large_import(interrupt), options, silent), "stop");
  CHECK_ERROR(Set(folder / "set"), "unfinished");
  put(folder / "set/shard-00001.safetensors.partial-1", "what a kill leaves");
  options.limit = 5;
  CHECK_ERROR(run_import(large_import(bad_second), options, silent), "unfinished import", "--force");
  options.limit = 0;
  std::atomic<int> reads = 0;
  run_import(large_import([&](int) { ++reads; }), options, silent);
  CHECK(reads == 4);
  CHECK((snapshot(folder / "set") == snapshot(folder / "whole")));

  run_import(large_import([](int) {}), {.source = "s", .out = folder / "few", .limit = 5}, silent);
  CHECK(Set(folder / "few").examples("test") == 1);
}

TEST_CASE("a full disk is named, and leaves the earlier set") {
  const Shell shell;
  make_film(shell, "own/a/1.mp4");
  shell.must("ego-data import clips own --out set");
  const auto before = snapshot(shell / "set");
  for (const char* size : {"64x64", "256x256"}) {  // while writing a shard, and while reading
    shell(text("trap '' XFSZ && ulimit -f 400 && ego-data import clips own --out set --force --size ", size))
        .check_failed(1, {"set", "cannot write", "too large"});
    CHECK((snapshot(shell / "set") == before));
  }

  Import endless = large_import([](int) {});
  endless.jobs[0].seconds = [] { return 1e16; };
  Progress silent;
  CHECK_ERROR(run_import(endless, {.source = "s", .out = shell / "other"}, silent), "disk is too full");
  shell("ego-data import clips own --out other --dry-run").check_failed(0, {"Expect up to 1 MB"});
  CHECK_FALSE(exists(shell / "other"));
}
