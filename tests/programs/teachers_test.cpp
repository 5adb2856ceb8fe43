#include "ego/data/set.hpp"
#include "ego/ops.hpp"

#include "support/shell.hpp"

using namespace ego;
using namespace ego::testing;

TEST_CASE("an outside teacher is matched by id and class name, scored, and distilled") {
  const Shell shell;
  shell.must("ego-data simulate action --out set --recordings 12");
  const Json listed = shell("ego-data export set").json();
  REQUIRE(listed["examples"].size() == 60);
  CHECK(listed["verb.classes"] == Json{"take", "open", "shake"});
  CHECK(listed["examples"][0]["end"].get<double>() - listed["examples"][0]["start"].get<double>() ==
        doctest::Approx(1));

  // A teacher that knows every label, with rows and columns backwards, and a class too many.
  std::vector<std::string> classes(listed["classes"].rbegin(), listed["classes"].rend()), ids;
  classes.emplace_back("other thing");
  std::vector<Index> answers;
  for (auto example = listed["examples"].rbegin(); example != listed["examples"].rend(); ++example) {
    if ((*example)["split"] == "test") continue;
    ids.push_back((*example)["id"]);
    answers.push_back(std::ranges::find(classes, (*example)["label"].get<std::string>()) - classes.begin());
  }
  const Tensor<float> known = one_hot(tensor<Index>({50}, answers), 13);
  const auto add = [&](const TensorMap& tensors) {
    save_safetensors(shell / "oracle.safetensors", tensors,
                     {{"ids", Json(ids).dump()}, {"classes", Json(classes).dump()}});
    return shell("ego-data import teacher oracle.safetensors --out set");
  };
  const auto before = snapshot(shell / "set");
  add({{"logits", known}}).check_failed(1, {"oracle.safetensors", "probabilities, name them so"});
  add({{"probabilities", known * 3}}).check_failed(1, {"outside 0 to 1"});
  add({{"logits", log(known)}}).check_failed(1, {"NaN or infinity", ids[0]});
  add({{"logits", narrow(known * 3, 0, 0, 49)}}).check_failed(1, {"[49, 13]", "50 ids"});
  const std::string id = std::exchange(ids[0], "nobody:0");
  add({{"probabilities", known}})
      .check_failed(1, {"lacks 1 of the 10 validation examples", id, "'nobody:0'"});
  ids[0] = id, classes[0] += 's';
  add({{"probabilities", known}}).check_failed(1, {"lacks the set's class 'shake plate'"});
  classes[0].pop_back();
  CHECK((snapshot(shell / "set") == before));

  const Json scores = add({{"probabilities", known}, {"features", known}}).json()["scores"];
  CHECK(scores["train"]["accuracy"] == 100);
  CHECK(scores["validation"]["noun"]["accuracy"] == 100);
  add({{"probabilities", known}}).check_failed(1, {"already has a teacher 'oracle'", "--force"});
  shell.must("ego-data import teacher oracle.safetensors --out set --force");
  CHECK(snapshot(shell / "set").size() == before.size() + 1);

  for (const char* program : {"ego-action", "ego-classify"}) {
    const Result trained =
        shell(text(program, " train set --out run --force --teacher oracle --set epochs=3"));
    CHECK(trained.json()["teacher"]["accuracy"] == 100);
    CHECK_FALSE(trained.err.contains("teacher 1/"));
  }
  CHECK(shell("ego-classify eval run set").json()["examples"] == 10);
  shell("ego-action train set --out other --teacher sage").check_failed(1, {"no teacher 'sage'", "oracle"});
  CHECK(shell("ego-action ablate set --dry-run").json()["teachers"].contains("oracle"));
}
