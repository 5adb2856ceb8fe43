#include <thread>

#include "ego/adapt.hpp"

#include "support/allocations.hpp"
#include "support/files.hpp"

namespace ego::adapt {
namespace {

using testing::distance;

/// One long recording of random sensors, with examples that follow each other without a gap.
Set random_recording(const std::vector<std::string>& kinds = {"video", "audio", "pose"}) {
  constexpr Index kExamples = 12;
  Schema schema{{{"video", SensorKind::video, 20, {1, 16, 16}, 4},
                 {"audio", SensorKind::audio, 8000, {2}, 1600},
                 {"pose", SensorKind::series, 20, {3}, 4}},
                {},
                {"a", "b", "c"}};
  std::erase_if(schema.sensors, [&](const Sensor& s) { return !std::ranges::contains(kinds, s.name); });
  seed(1);
  const Tensor<float> loudness = reshape(expand(exp(8 * rand({kExamples, 1})), {kExamples, 1600}), {-1, 1});
  return {schema,
          {{"test",
            {{"r",
              {{"video", cast<std::uint8_t>(randint(0, 256, {4 * kExamples, 1, 16, 16}))},
               {"audio", cast<std::int16_t>(randn({1600 * kExamples, 2}) * loudness)},
               {"pose", randn({4 * kExamples, 3})},
               {"time", arange<double>(kExamples) * 0.2 + 0.1}}}}}}};
}

/// Untrained, but with gates that open half of the time.
Model half_open(Task& task, const Set& set, const std::string& preset = "small") {
  Recipe recipe = Recipe::preset(task, preset);
  recipe.energy.wake_delay = "";
  task.bind(set.schema());
  Model model(task, set.schema(), recipe);
  model.eval();
  const Loader loader(set.seen_by(model.schema()), "test");
  model.policy->calibrate(loader, loader.all(), 0.5);
  const Tensor<float> shift = model.policy->state_dict().at("shift").as<float>();
  assign(shift, shift - 1e-5F);  // calibration leaves one example on the very edge, where rounding decides
  model.policy->operating_points = model.policy->find_operating_points(loader);
  return model;
}

/// Example i's share of a sensor.
AnyTensor piece(const Set& set, const Sensor& sensor, Index i) {
  const AnyTensor& all = set.recordings("test")[0].tensors.at(sensor.name);
  return all.view(all.shape().with(0, sensor.window), all.strides(), i % 12 * sensor.window * all.stride(0));
}

Prediction step_on(Stream& stream, const Set& set, Index i) {
  for (const Sensor& sensor : set.schema().sensors) {
    if (stream.needs(sensor.name)) stream.feed(sensor.name, piece(set, sensor, i));
  }
  return stream.step();
}

TEST_CASE("a stream equals the batch pass, and under the device preset its camera sleeps") {
  const Set set = random_recording();
  for (const std::string preset : {"small", "device"}) {
    Classify task;
    const Model model = half_open(task, set, preset);
    const Loader loader(set.seen_by(model.schema()), "test");
    const Prediction expected = model(loader.inputs(loader.all()));
    Stream stream(model);
    step_on(stream, set, 0);
    Index asleep = 0;
    for (Index i = 1; i < 12; ++i) {
      CHECK(stream.needs("audio"));
      asleep += stream.needs("video") ? 0 : 1;
      const Prediction own = step_on(stream, set, i);
      CHECK(distance(own.gates, narrow(expected.gates, 0, i, 1)) == 0);
      CHECK(distance(own.logits, narrow(expected.logits, 0, i, 1)) < 1e-4);
    }
    CHECK((preset == "device" ? asleep >= 5 : asleep == 0));
    for (const double budget : {0.0, 1.0}) {
      stream.set_budget(budget);
      step_on(stream, set, 0);  // which may have been planned already
      CHECK(step_on(stream, set, 1).gates.at({0, 0, 0}) == budget);
    }
  }
}

TEST_CASE("a stream takes pieces, strides and absent sensors, and refuses bad input unchanged") {
  const Set set = random_recording();
  const auto& sensors = set.schema().sensors;
  Classify task;
  const Model model = half_open(task, set);
  Stream stream(model), plain(model);
  stream.set_budget(1), plain.set_budget(1);

  const Tensor<std::uint8_t> frames = piece(set, sensors[0], 3).as<std::uint8_t>();
  const Tensor<float> sound = cast<float>(piece(set, sensors[1], 3)) / 32768;
  stream.feed("video", transpose(contiguous(transpose(frames))));
  stream.feed("audio", randn({700, 2}));
  for (const Tensor<float>& part : chunk(sound, 4)) stream.feed("audio", part);
  stream.feed("pose", piece(set, sensors[2], 3));
  CHECK_ERROR(stream.feed("pose", zeros({2, 3}) / 0), "'pose'", "NaN");
  CHECK_ERROR(stream.feed("pose", zeros({2, 4})), "'pose'", "[2, 4]", "[samples, 3]");
  CHECK_ERROR(stream.feed("video", zeros({1, 1, 16, 16})), "'video'", "F32", "U8");
  CHECK_ERROR(stream.feed("lidar", zeros({1})), "'lidar'", "video, audio, pose");
  CHECK_ERROR(stream.set_budget(1.5), "from 0 to 1");
  CHECK(distance(stream.step().logits, step_on(plain, set, 3).logits) == 0);

  CHECK_ERROR(stream.step(), "no sensor was fed");
  stream.feed("audio", sound);
  CHECK(to_vector(stream.step().gates) == std::vector<float>{0, 1, 0});
}

TEST_CASE("after a warm-up, 1000 steps allocate nothing while the gates switch") {
  const auto check = [](Task&& task, const Set& set, Index bits) {
    INFO(task.name(), " in ", bits, " bits");
    Model model = half_open(task, set);
    if (bits < 32) quantize(model, Set(set.schema(), {{"train", set.recordings("test")}}), {bits});
    pool::release();
    Stream stream(model);
    stream.warm_up();
    const std::int64_t before = testing::heap_allocations();
    float open = 0;
    Index switches = 0;
    for (Index i = 0; i < 1000; ++i) {
      stream.set_budget(static_cast<double>(i % 7) / 6);
      const float now = sum(step_on(stream, set, i).gates).item();
      switches += std::exchange(open, now) != now ? 1 : 0;
    }
    const std::int64_t after = testing::heap_allocations();
    CHECK(after == before);
    CHECK(switches > 100);
  };
  check(Classify(), random_recording(), 8);
  check(Speaker(), random_recording(), 32);
  check(Action(), random_recording({"video", "audio"}), 32);
  check(Behavior(), random_recording(), 32);
}

TEST_CASE("eight threads share one model from its first call, and match one thread") {
  const Set set = random_recording();
  Classify task;
  Model model = half_open(task, set);
  quantize(model, Set(set.schema(), {{"train", set.recordings("test")}}), {8});
  nn::load_quantized(model, nn::quantized_state_dict(model));  // which drops the packed copies
  const auto run = [&](Tensor<float>& result) {
    Stream stream(model);
    std::vector<Tensor<float>> logits;
    for (Index i = 0; i < 24; ++i) logits.push_back(step_on(stream, set, i).logits);
    result = cat(logits);
  };
  std::array<Tensor<float>, 9> results;
  {
    std::vector<std::jthread> threads;
    for (std::size_t i = 1; i < results.size(); ++i) threads.emplace_back(run, std::ref(results[i]));
  }
  run(results[0]);
  for (const Tensor<float>& result : results) CHECK(distance(result, results[0]) == 0);
}

TEST_CASE("a run loads from memory, and a damaged or foreign one is refused") {
  const Set set = random_recording();
  Classify task;
  Recipe recipe = Recipe::preset(task);
  const Model model = half_open(task, set);
  const std::string config = to_text(run_config(task.name(), recipe.settings(task), set));
  std::ostringstream out;
  write_safetensors(out, model.state_dict());
  const std::string weights = out.str();

  const Model loaded = Model::load(task, run_folder::from_memory(config, weights));
  Stream one(model), other(loaded);
  CHECK(distance(step_on(one, set, 2).logits, step_on(other, set, 2).logits) == 0);
  CHECK_ERROR(other.set_budget(0.5), "operating_points");
  CHECK_ERROR(run_folder::from_memory(config, weights.substr(0, weights.size() - 9)), "model.safetensors");
  CHECK_ERROR(run_folder::from_memory(config.substr(9), weights), "config.json");
  Speaker speaker;
  CHECK_ERROR(Model::load(speaker, run_folder::from_memory(config, weights)),
              "\"classify\", not \"speaker\"");
}

}  // namespace
}  // namespace ego::adapt
