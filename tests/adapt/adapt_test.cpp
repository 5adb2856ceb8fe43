#include "ego/adapt.hpp"

#include "support/files.hpp"
#include "support/toy_set.hpp"

using namespace ego;
using namespace ego::adapt;
using namespace ego::testing;
using run_folder::Existing;

namespace {

/// Small, cut into segments if asked, and able to break down at a given step.
class Toy : public Classify {
 public:
  explicit Toy(Index segments = 1) : segments_(segments) {
    teacher = student = {.channels = 4, .width = 16, .blocks = 1, .features = 64, .dropout = 0};
  }

  Index segments() const override { return segments_; }
  void augment(Batch& batch, const Schema& schema) const override {
    ++steps_;
    Classify::augment(batch, schema);
  }
  Tensor<float> loss(const Tensor<float>& logits, const Batch& batch) const override {
    return Classify::loss(logits, batch) *
           (steps_ == breaks_at ? std::numeric_limits<float>::quiet_NaN() : 1);
  }

  Index steps() const { return steps_; }

  Index breaks_at = -1;

 private:
  Index segments_;
  mutable Index steps_ = 0;
};

/// Two steps an epoch: 4 for the teacher, then 4, 2 and 4.
Recipe brief() { return {.epochs = 5, .teacher_epochs = 2}; }

Json train_toy(const Path& run, Toy& task, const Recipe& recipe, Existing existing = Existing::refuse,
               Index recordings = 24) {
  Progress silent;
  return train(task, recipe, toy_set(recordings), run_folder::Writer(run, existing), silent);
}

}  // namespace

TEST_CASE("if every gate closes, the likeliest opens") {
  const Tensor<float> margins = tensor({3, 1, 2}, {1, 2, -3, -1, 1, -1});
  CHECK(to_vector(decide(margins)) == std::vector<float>{1, 1, 0, 1, 1, 0});
  const Tensor<float> closed = leaf(full({50, 1, 2}, -9)), gates = sample(closed, 5);
  CHECK(distance(sum(gates, -1), ones({50, 1})) == 0);
  sum(gates).backward();
  CHECK(min(closed.grad()).item() > 0);
}

TEST_CASE("calibration meets a budget from below") {
  const Tensor<float> margins = randn({500, 2, 3}) * 4, counted = tensor({3}, {1, 0, 0});
  for (const double budget : {0.0, 0.123, 0.7, 1.0}) {
    const double used = usage(decide(margins + calibrate(margins, counted, budget) * counted), counted);
    CHECK(used <= budget);
    CHECK(used > budget - 0.002);
  }
  CHECK_ERROR(calibrate(margins, counted, 70), "from 0 to 1");
}

TEST_CASE("skipping a sensor gives what multiplying by its gate gives") {
  const Loader loader(toy_set(), "validation");
  const Batch batch = loader(loader.all());
  for (const auto& [segments, late_fusion] : {std::pair{1, false}, {2, false}, {2, true}}) {
    Network student(Toy(segments), Role::student, loader.schema(), late_fusion);
    student.eval();
    const Tensor<float> gates = student.layout().random(batch, 0.5), learned = leaf(clone(gates));
    const Tensor<float> multiplied = student(batch, learned).logits;
    CHECK(distance(student(batch, gates).logits, multiplied) < 1e-5);
    CHECK(distance(student(batch).logits, multiplied) > 1e-3);
    sum(square(multiplied)).backward();
    CHECK((late_fusion || min(abs(learned.grad())).item() > 0));
  }
}

TEST_CASE("a closed gate costs nothing, feature extraction included") {
  const Loader loader(toy_set(), "validation");
  const Batch batch = loader(loader.all());
  Network student(Toy(), Role::student, loader.schema());
  student.eval();
  const auto macs = [&](Index hearing) {
    const Tensor<float> gates = ones(student.layout().shape(batch));
    assign(slice(select(gates, 2, 1), 0, hearing), 0);
    const Profile profile;
    student(batch, gates);
    CHECK(std::ranges::any_of(profile.rows(), [](const Profile::Row& row) {
            return row.op == "spectrogram";
          }) == (hearing > 0));
    return profile.macs();
  };
  CHECK(macs(1) > macs(0));
  CHECK(macs(10) - macs(0) == 10 * (macs(1) - macs(0)));
}

TEST_CASE("a batch that does not fit the model is refused") {
  const Model model(Toy(), toy_schema(), {});
  const Loader loader(toy_set(), "validation");
  Batch batch = loader(loader.all());
  batch["video"] = zeros<std::uint8_t>({64, 4, 1, 8, 9});
  CHECK_ERROR(model(batch), "'video'", "[64, 4, 1, 8, 9]", "[batch, 4, 1, 8, 8]");
  batch.erase("video");
  CHECK_ERROR(model(batch), "no sensor 'video'");
}

TEST_CASE("the policy learns to look only when it cannot hear, and the run loads back") {
  const Folder folder;
  Toy task, fresh;
  const Json metrics = train_toy(
      folder.path(), task,
      {.epochs = 30, .teacher_epochs = 10, .rate = 0.01, .teacher_rate = 0.01, .loop = {.batch = 16}},
      Existing::refuse, 72);
  const Json& learned = metrics["learned_policy"];
  CHECK(learned["accuracy"] > 90);
  CHECK(learned["accuracy"].get<double>() > metrics["random_policy"]["accuracy"].get<double>() + 5);
  CHECK(learned["usage"]["video"] <= 0.5);
  CHECK(learned["usage"] == metrics["random_policy"]["usage"]);
  CHECK(learned["conditions"]["clean"]["usage"]["video"] < 0.15);
  CHECK(learned["conditions"]["<loud>"]["usage"]["video"] > 0.85);
  CHECK_FALSE(contents(folder / "report.html").contains("<loud>"));

  fresh.student.width = 32;  // the run's settings replace the task's
  const Model model = Model::load(fresh, folder.path());
  const Loader loader(toy_set(72), "validation");
  const Evaluation again(fresh, loader, loader.all(), model);
  CHECK(again.results(model.energy())["conditions"] == learned["conditions"]);
  std::ostringstream csv;
  write_csv(csv, again.table(false));
  CHECK(csv.str().starts_with("id,label,prediction,condition,gate_video,gate_audio,gate_motion\ntake/2:0,"));
  CHECK(csv.str().contains(",\"'=mid,\"\"dle\"\"\","));
}

TEST_CASE("a run that stops in any stage resumes to the very same weights") {
  const Folder folder;
  Toy task;
  train_toy(folder / "whole", task, brief());
  for (const Index step : {4, 7, 10, 14}) {
    INFO(step);
    const Path run = folder / text(step);
    Toy breaking;
    breaking.breaks_at = step;
    CHECK_ERROR(train_toy(run, breaking, brief()), "epoch", "loss is not finite");
    CHECK_ERROR(Model::load(task, run), "unfinished");
    CHECK_ERROR(train_toy(run, task, brief()), "--resume");
    CHECK_ERROR(train_toy(run, task, {.epochs = 6, .teacher_epochs = 2}, Existing::resume),
                "settings/epochs");
    train_toy(run, task, brief(), Existing::resume);
    CHECK((contents(run / "model.safetensors") == contents(folder / "whole" / "model.safetensors")));
    CHECK_FALSE(exists(run / "checkpoint.safetensors"));
  }
}

TEST_CASE("stage 2 leaves the student alone, and lambda follows the budget unless it is fixed") {
  const Loader loader(toy_set(), "train");
  const Toy task;
  for (const bool fixed : {false, true}) {
    const Folder folder;
    Recipe recipe = brief();
    recipe.budget = 1, recipe.fixed_lambda = fixed;
    TaskStages stages(task, recipe, loader, loader);
    assign(stages.model.policy->state_dict().at("gates.bias").as<float>().detach(),
           tensor({6}, {3, 0, 0, 3, 0, 3}));
    const auto bytes = [](const nn::Module& module) {
      std::ostringstream out;
      write_safetensors(out, module.state_dict());
      return out.str();
    };
    const std::string student = bytes(stages.model.student), policy = bytes(*stages.model.policy);
    Progress silent;
    const Json history =
        Loop(stages, loader, recipe.loop, {}).run({stages.list()[2]}, folder / "checkpoint", silent);
    CHECK((bytes(stages.model.student) == student));
    CHECK((bytes(*stages.model.policy) != policy));
    CHECK(history[0]["lambda"].get<double>() ==
          doctest::Approx(fixed ? 1 : 1 - 2 * 0.8 * recipe.lambda_step));
  }
}

TEST_CASE("a shared stage is trained once, and neither it nor a forecast changes the weights") {
  const Folder folder;
  Progress silent;
  Recipe other = brief();
  other.eta1 = 0.5;
  Toy alone, first, second, foreseen;
  train_toy(folder / "alone", alone, other);
  train(first, brief(), toy_set(), run_folder::Writer(folder / "first", Existing::refuse), silent,
        folder.path());
  train(second, other, toy_set(), run_folder::Writer(folder / "second", Existing::refuse), silent,
        folder.path());
  CHECK(first.steps() == 14);
  CHECK(second.steps() == 4);

  Training training(foreseen, other, toy_set());
  CHECK(training.forecast()["parameters"]["policy"] > 0);
  training.run(run_folder::Writer(folder / "foreseen", Existing::refuse), silent);
  const auto weights = [&](const char* run) { return contents(folder / run / "model.safetensors"); };
  CHECK((weights("second") == weights("alone")));
  CHECK((weights("foreseen") == weights("alone")));
  CHECK((weights("first") != weights("alone")));
}

TEST_CASE("the baseline policies open what they should") {
  const Loader loader(toy_set(), "validation");
  const std::vector<Item> items = loader.all();  // clean, and then as many loud ones
  const auto open = [&](const std::string& kind, const std::string& inputs = "all") {
    Model model(Toy(), toy_schema(), {.policy = kind, .inputs = inputs});
    model.eval();
    model.policy->calibrate(loader, items, 0.5);
    return mean(reshape(model(loader(items)).gates, {2, -1, 3}), 1);
  };
  CHECK(to_vector(open("heuristic")) == std::vector<float>{1, 1, 1, 0, 1, 1});
  CHECK(to_vector(open("fixed", "motion, video")) == std::vector<float>{1, 0, 1, 1, 0, 1});
  CHECK(to_vector(mean(open("vs_vio"), 0)) == std::vector<float>{0.5, 1, 1});
  CHECK_ERROR(open("fixed", "smell"), "'smell'", "video, audio, motion");
  CHECK_ERROR(open("oracle"), "no policy 'oracle'");
}

TEST_CASE("a woken sensor stays on for a second, and overlapping time counts once") {
  const EnergyModel energy;
  CHECK(energy.seconds_on({{0, 0.5, false}, {0.5, 1, true}, {1, 2, false}, {2, 3, false}}) == 1);
  CHECK(energy.seconds_on({{0, 2, true}, {1, 3, true}, {5, 5.25, true}}) == 3.25);
  CHECK(energy.seconds_on({{0, 2, false}}) == 0);
}

TEST_CASE("a sensor that the policy reads is always on, and energy adds up") {
  const Toy task;
  const Loader loader(toy_set(), "validation");
  for (const bool sees : {true, false}) {
    Model model(task, toy_schema(), {.policy_video = sees});
    model.eval();
    model.policy->calibrate(loader, loader.all(), 0);
    const Json cost = Evaluation(task, loader, loader.all(), model).summary(model.energy());
    CHECK(cost["sensor_seconds"] == Json{{"video", sees ? 1.0 : 0.0}, {"audio", 1.0}, {"motion", 1.0}});
    const double expected =
        4.6e-9 * cost["macs"].get<double>() + 80e-9 * cost["bytes"].get<double>() + (sees ? 16 : 1);
    CHECK(cost["modelled_energy_mj"]["total"].get<double>() == doctest::Approx(expected));
  }
}
