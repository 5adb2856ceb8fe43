// Quantised runs and the on-device example, as users run them.
#include "support/shell.hpp"

using namespace ego;
using namespace ego::testing;

TEST_CASE("quantize writes small runs that every command takes") {
  const Shell shell;
  shell.must("ego-data simulate classify --out set --recordings 48");
  const Json trained =
      shell(text("ego-classify train set --out run --preset device --set energy.power_mw=audio=2", kBrief))
          .json();
  CHECK(trained["learned_policy"]["sensor_on"]["video"] < 1);
  CHECK(trained["learned_policy"]["sensor_on"]["audio"] == 1);

  for (const auto& [bits, share] : {std::pair{16, 0.55}, {8, 0.33}, {4, 0.3}}) {
    const Json metrics =
        shell(text("ego-classify quantize run set --out small --force --bits ", bits)).json();
    CHECK(metrics["quantized"]["file_bytes"] == file_size(shell / "small/model.safetensors"));
    CHECK(metrics["quantized"]["file_bytes"] < share * metrics["float"]["file_bytes"].get<double>());
    CHECK(shell("ego-classify eval small set --split validation").json()["accuracy"] ==
          metrics["quantized"]["accuracy"]);
  }
  CHECK(lines(shell("on_device small").out) == 20);
  shell("ego-classify quantize run set --out small").check_failed(1, {"small", "--force"});
  shell("ego-classify quantize run set --out run/. --force").check_failed(1, {"the float run itself"});
  shell("ego-classify quantize small set --out smaller").check_failed(1, {"already quantised"});
  shell("ego-classify quantize run set --out smaller --bits 2").check_failed(2, {"--bits"});
  shell("ego-classify train set --out bad --set energy.wake_delay=vidoe=1").check_failed(1, {"'vidoe'"});
  shell("truncate -s -5 small/model.safetensors && on_device small")
      .check_failed(1, {"small/model.safetensors"});

  const Json rows = shell(text("ego-classify ablate set --out tables --seeds 1 --table precision", kBrief))
                        .json()["precision"];
  CHECK(rows.size() == 8);
  for (const char* key : {"file_bytes", "modelled_power_mw"})
    CHECK(rows[2]["mean"][key] < rows[0]["mean"][key]);
}

TEST_CASE("every trainer quantises") {
  for (const std::string task : {"speaker", "action", "behavior", "ttm"}) {
    const Shell shell;
    shell.must(text("ego-data simulate ", task, " --out set --recordings 12"));
    shell.must(text("ego-", task, " train set --out run",
                    task == "ttm" ? " --budget 0.5 --set epochs=3 --set teacher.epochs=1" : kBrief));
    const Json metrics = shell(text("ego-", task, " quantize run set --out small")).json();
    CHECK(metrics["quantized"]["file_bytes"] < metrics["float"]["file_bytes"].get<double>() / 2);
    const Json scores = shell(text("ego-", task, " eval small set --split validation")).json();
    CHECK_MESSAGE(scores.front() == metrics["quantized"].front(), task);
  }
}
