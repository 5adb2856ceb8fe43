#include "ego/nn.hpp"
#include "ego/train.hpp"

#include "support/files.hpp"
#include "support/toy_set.hpp"

using namespace ego;
using namespace ego::testing;

namespace {

template <class Options>
void check_optimizer(const std::string& group, const Options& options) {
  INFO(group);
  on_each_isa([&] {
    const Tensor<float> weight = leaf(clone(stored(group).at("start").as<float>()));
    Optimizer<Options> optimizer({weight}, options);
    for (Index step = 0; step < 6; ++step) {
      optimizer.zero_grad();
      sum(square(square(weight))).backward();
      clip_grad_norm({weight}, 3);
      optimizer.step(schedule::cosine(step, 6));
    }
    CHECK(distance(weight, stored(group).at("end")) < 1e-5);
  });
}

}  // namespace

TEST_CASE("optimisers, clipping and the cosine schedule match PyTorch") {
  check_optimizer("sgd", SgdOptions{0.1});
  check_optimizer("nesterov", SgdOptions{0.1, 0.9, 0.1, true});
  check_optimizer("adam", AdamOptions<false>{0.1, 0.1});
  check_optimizer("adamw", AdamOptions<true>{0.1});
}

TEST_CASE("groups have their own rates, and gradients add up until they are dropped") {
  const Machine threads(active_isa(), 3);
  const Tensor<float> a = leaf(zeros({50001})), b = leaf(transpose(zeros({3, 2})));
  Sgd optimizer({a}, {.rate = 1});
  optimizer.add_group({b}, {.rate = 0.25});
  const Tensor<float> slope = randn({2, 3});
  for (int pass = 0; pass < 2; ++pass) (sum(a) + sum(b * slope)).backward();
  optimizer.step();
  CHECK(distance(a, full({50001}, -2)) == 0);
  CHECK(distance(b, slope * -0.5F) == 0);
  clip_grad_value({a}, 0.5);
  CHECK(max(a.grad()).item() == 0.5);
  CHECK_ERROR(optimizer.add_group({a}, {}), "twice");
}

TEST_CASE("a skipped branch keeps its weights and its optimiser state") {
  const nn::Linear used(3, 3), skipped(3, 3);
  const nn::Sequential both(used, skipped);
  AdamW optimizer(both.parameters());
  sum(both(randn({2, 3}))).backward();
  optimizer.step();
  optimizer.zero_grad();
  const Tensor<float> weights = clone(skipped.bias),
                      moment = clone(optimizer.state_dict().at("3.moment0").as<float>());
  sum(used(randn({2, 3}))).backward();
  optimizer.step();
  CHECK(distance(skipped.bias, weights) == 0);
  CHECK(distance(optimizer.state_dict().at("3.moment0"), moment) == 0);
  CHECK(to_vector(optimizer.state_dict().at("steps").as<Index>()) == std::vector<Index>{2, 2, 1, 1});
}

TEST_CASE("warm-up and step schedules") {
  CHECK(schedule::warmup(0, 4) == 0.25);
  CHECK(schedule::warmup(9, 4) == 1);
  CHECK(schedule::warmup(0, 0) == 1);
  CHECK(schedule::stepped(9, 10, 0.5) == 1);
  CHECK(schedule::stepped(20, 10, 0.5) == 0.25);
  CHECK(schedule::cosine(99, 10, 0.125) == 0.125);
}

TEST_CASE("settings take nested or dotted keys, and refuse what they do not know") {
  Index epochs = 5;
  double rate = 0.5;
  bool fixed = false;
  Settings settings;
  settings.add("epochs", epochs, 1, 100, "");
  settings.add("teacher.rate", rate, 0, 1, "");
  settings.add("fixed", fixed, "");
  settings.read(Json::parse(R"({"teacher": {"rate": 0.25}, "fixed": true})"), "c.json");
  settings.set("epochs=1e1", "--set");
  CHECK(settings.to_json() == Json{{"epochs", 10}, {"teacher.rate", 0.25}, {"fixed", true}});
  settings.set("teacher.rate=.125", "--set");
  CHECK(rate == 0.125);

  CHECK_ERROR(settings.read({{"teacher", {{"rat", 1}}}}, "c.json"), "c.json", "unknown setting 'teacher.rat'",
              "teacher.rate");
  CHECK_ERROR(settings.set("epochs=2.5", "--set"), "whole number from 1 to 100");
  CHECK_ERROR(settings.set("teacher.rate=0,5", "--set"), "teacher.rate", "0,5");
  CHECK_ERROR(settings.set("teacher.rate=nan", "--set"), "teacher.rate");
  CHECK_ERROR(settings.set("fixed=1", "--set"), "true or false");
  CHECK_ERROR(settings.set("epochs", "--set"), "KEY=VALUE");
}

TEST_CASE("progress draws a bar only on a terminal") {
  for (const bool terminal : {false, true}) {
    std::ostringstream out;
    Progress progress(out, terminal);
    progress.start("work", 4, "things");
    progress.advance(1, "loss 2");
    progress.line("done");
    CHECK((terminal ? out.str().starts_with("work [####............] loss 2, ") : out.str() == "done\n"));
  }
}

TEST_CASE("a report keeps text as text, and draws flat or empty charts") {
  Report report("<script>");
  report.table({{"a&b"}, {"<td>"}});
  report.chart({"<x>", "<y>", {{"<flat>", {{1, 1}}}, {"empty"}}});
  for (const char* raw : {"<script>", "<x>", "<y>", "<flat>", "a&b", "nan"})
    CHECK_FALSE(report.html().contains(raw));
  CHECK(aligned({{"name", "n"}, {"a", "100"}}) == "name     n\na      100\n");
}

TEST_CASE("micro-batches add up to the whole batch") {
  const Loader loader(toy_set(), "train");
  const auto trained = [&](Index micro_batch) {
    seed(1);
    const nn::Linear layer(2, 3);
    const auto loss = [&](const Batch& batch, Index) {
      return cross_entropy(layer(mean(batch.at("motion").as<float>(), 1)), batch.at("label").as<Index>());
    };
    Progress silent;
    Loop(layer, loader, {.batch = 32, .micro_batch = micro_batch}, {})
        .run({{"only", 3, 0.1, layer.parameters(), [] {}, loss, [] { return Json::object(); }}},
             Folder() / "checkpoint", silent);
    return layer.weight.values();
  };
  CHECK(distance(trained(5), trained(32)) < 1e-5);
}

TEST_CASE("metrics agree with scikit-learn") {
  const TensorMap stored = load_safetensors(EGO_SOURCE_DIR "/tests/reference/metrics.safetensors").tensors;
  const Tensor<float> scores = stored.at("scores").as<float>();
  const Tensor<Index> labels = stored.at("labels").as<Index>();
  const auto expected = [&](const std::string& key) {
    return doctest::Approx(stored.at(key).as<double>().item());
  };
  for (const Index k : {1, 5}) CHECK(metrics::top_k_accuracy(scores, labels, k) == expected(text("top", k)));
  for (const std::string name : {"smooth", "tied"}) {
    std::vector<std::pair<float, bool>> cases;
    for (const float score : to_vector(stored.at(name).as<float>()))
      cases.emplace_back(score, labels.at({std::ssize(cases)}) < 3);
    CHECK(metrics::average_precision(cases) == expected(name + "_precision"));
  }
  CHECK(metrics::top_k_accuracy(tensor({2, 2}, {1, 0, 0, 1}), tensor<Index>({2}, {0, 7}), 5) == 50);
}
