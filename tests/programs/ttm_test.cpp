// ego-ttm and its data, run as users run them.
#include "support/shell.hpp"

using namespace ego;
using namespace ego::testing;

TEST_CASE("ttm: train, eval, predict and ablate") {
  const Shell shell;
  shell.must(
      "ego-data simulate ttm --out set --recordings 12 && ego-data simulate speaker --out other --recordings "
      "12");
  shell.must("ego-data simulate ttm --out leaky --recordings 12 --protocol paper");
  const Json set = shell("ego-data inspect set").json();
  CHECK(set["source"]["statistics"]["before"]["frames"] == 12 * 192);

  CHECK(shell("ego-ttm train set --out run --set epochs=1").json()["protocol"] == "causal");
  CHECK(contents(shell / "run/report.html").contains("predicted"));
  const Json scores = shell("ego-ttm eval run set --predictions p.csv").json();
  CHECK(scores["examples"] == set["splits"]["test"]["count"]);
  CHECK(lines(contents(shell / "p.csv")) == scores["examples"].get<Index>() + 1);
  CHECK(shell("ego-ttm eval run leaky").json()["protocol"] == "paper");
  const std::string rows = shell("ego-ttm predict run set").out;
  CHECK(rows.starts_with("id,label,prediction,condition,time,BG,SELF,TTO,TTM\nttm-4:0,"));
  CHECK(lines(rows) == 2 * 192 + 1);

  shell("ego-ttm eval run set --budget 0.5").check_failed(1, {"no gates"});
  shell("ego-ttm train other --out bad").check_failed(1, {"other", "no target 'label'"});
  shell("ego-ttm train set --out bad --set branches=nose").check_failed(1, {"'nose'", "vit, mouth"});
  shell("ego-ttm train set --out bad --set branches=audio --budget 0.5").check_failed(1, {"has none"});
  CHECK_FALSE(exists(shell / "bad"));

  const Json tables = shell(
                          "ego-ttm ablate set --out tables --seeds 1 --set epochs=3 --set teacher.epochs=1 "
                          "--set width=16 --set vit.layers=1 --set batch=2 --set rate=0.01")
                          .json();
  CHECK(tables["baselines"].size() == 6);
  CHECK(tables["baselines_without_text"].size() == 6);
  CHECK(tables["components"].back()["runs"] == tables["baselines"].back()["runs"]);
  CHECK(tables["formulation"].size() == 3);
  CHECK(tables["budgets"][3]["mean"]["macs"] < tables["budgets"][0]["mean"]["macs"]);
  std::map<std::string, Json> spoiled;
  for (const Json& row : tables["robustness"]) {
    CHECK(row["runs"] == tables["robustness"][0]["runs"]);
    spoiled[row["row"]] = row["mean"];
  }
  CHECK(spoiled.size() == 7);
  CHECK(spoiled["audio zeroed"]["f1.BG"] < spoiled["all inputs"]["f1.BG"]);
  CHECK(spoiled["face zeroed"]["segments.map"] != spoiled["all inputs"]["segments.map"]);
  CHECK(std::abs(spoiled["50% of boxes dropped"]["usage.face"].get<double>() - 0.5) < 0.1);
}

TEST_CASE("ttm: each branch alone beats chance on its own cue") {
  const Shell shell;
  shell.must("ego-data simulate ttm --out set --recordings 240");
  const auto alone = [&](const char* branch) {
    shell.must(
        text("ego-ttm train set --out run --force --set epochs=4 --set batch=4 --set branches=", branch));
    return shell("ego-ttm eval run set").json();
  };
  for (const char* branch :
       {"vit", "head", "geometry", "text"})  // TTM or TTO; chance is about 50, and words tell least
    CHECK_MESSAGE(alone(branch)["segments"]["map"] > (std::string(branch) == "text" ? 57 : 65),
                  std::string(branch));
  const Json mouth = alone("mouth")["confusion"];  // whether the face speaks
  const auto heard = [&](const char* state) {
    const Json& row = mouth[state];
    const double speech = row["TTM"].get<double>() + row["TTO"].get<double>();
    return speech / (speech + row["BG"].get<double>() + row["SELF"].get<double>());
  };
  CHECK(heard("TTM") - heard("BG") > 0.5);
  const Json audio = alone("audio")["f1"];
  CHECK(audio["SELF"] > 90);
  CHECK(audio["BG"] > 90);
}

TEST_CASE("ttm: gates halve the MACs for under a point") {
  const Shell shell;
  shell.must("ego-data simulate ttm --out set");
  const Json trained = shell("ego-ttm train set --out run --budget 0.35 --set teacher.epochs=3").json();
  CHECK(trained["usage"]["face"] <= 0.35);
  CHECK(2 * trained["macs"].get<double>() <= trained["teacher"]["macs"]);
  CHECK(trained["f1"]["mean"].get<double>() + 1 >= trained["teacher"]["f1"]["mean"]);
  CHECK(shell("ego-ttm eval run set --budget 0").json()["usage"]["face"] == 0);
}

TEST_CASE("AMI: a meeting in miniature, and its errors") {
  const Shell shell;
  const auto layer = [&](const std::string& file, const std::string& body) {
    put(shell / "ami" / file,
        "<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?>\r\n<nite:root>\r\n" + body + "</nite:root>");
  };
  for (const char who : {'A', 'B', 'C', 'D'}) {
    layer(text("words/IS1008a.", who, ".words.xml"), "");
    layer(text("dialogueActs/IS1008a.", who, ".dialog-act.xml"), "");
    layer(text("focus/IS1008a.", who, ".foa.xml"), R"(<foa starttime="9" endtime="1" place="table"/>)");
  }
  const auto words = [&](const char* end) {
    layer("words/IS1008a.A.words.xml",
          text(R"(<w nite:id="w0" starttime="0.2" endtime=")", end, "\">caf\xe9</w>\r\n",
               R"(<w nite:id="w1" starttime="0.9" endtime="0.9" punc="true">.</w>)",
               R"(<w nite:id="w2" starttime="0.8" endtime="1">so</w>)"));
  };
  words("0.5");
  layer(
      "dialogueActs/IS1008a.A.dialog-act.xml",
      R"-(<dact addressee="B,C"><nite:child href="x#id(w0)..id(w1)"/></dact><dact><nite:child href="x#id(w2)"/></dact>)-");
  shell.must("ego-data import ami ami --out set");
  CHECK(shell("ego-data inspect set").json()["splits"]["test"]["classes"] ==
        Json{{"BG", 20}, {"SELF", 5}, {"TTO", 3}, {"TTM", 6}});
  words("0.1");
  shell("ego-data import ami ami --out bad").check_failed(1, {"IS1008a.A.words.xml:3", "backwards"});
  words("0,5");
  shell("ego-data import ami ami --out bad").check_failed(1, {"IS1008a.A.words.xml:3", "'0,5'"});
}

TEST_CASE("AMI: the protocol's frames, and a model as good as the boosted trees") {
  const Shell shell;
  if (!shell.link_data("ami.tar.xz")) return;
  shell.must("mkdir ami && tar xf ami.tar.xz -C ami && ego-data import ami ami --out set");
  CHECK(shell("ego-data inspect set").json()["splits"]["test"]["classes"] ==
        Json{{"BG", 36120}, {"SELF", 50548}, {"TTO", 26524}, {"TTM", 100759}});
  shell.must("ego-ttm train set --out run");
  const Json scores = shell("ego-ttm eval run set").json();
  CHECK(scores["always_ttm"]["f1"]["TTM"].get<double>() == doctest::Approx(64).epsilon(0.001));
  CHECK(scores["f1"]["mean"] >=
        82);  // the trees get 81.2 and 82.3; another CPU rounds its way to another run
}
