// Streams as a device runs them: one frame a call, on one thread. The weights are untrained, and every gate
// is open.
#include <algorithm>
#include <chrono>
#include <ctime>
#include <thread>

#include <benchmark/benchmark.h>
#include <ego/adapt/stream.hpp>
#include <ego/adapt/tasks/classify.hpp>
#include <ego/adapt/tasks/speaker.hpp>
#include <ego/nn/quantize.hpp>
#include <ego/ttm/stream.hpp>

namespace {

using namespace ego;
using enum SensorKind;
using Bytes8 = Tensor<std::uint8_t>;

/// Steps back to back for the latencies, then two seconds at 30 frames a second for the process's CPU time.
void measure(benchmark::State& state, const std::function<void()>& step) {
  std::vector<double> seconds;
  for ([[maybe_unused]] const auto turn : state) {
    const Stopwatch clock;
    step();
    seconds.push_back(clock.seconds());
  }
  std::ranges::sort(seconds);
  std::this_thread::sleep_for(std::chrono::milliseconds(50));  // until the workers of the set-up sleep
  const auto start = std::chrono::steady_clock::now();
  const std::clock_t before = std::clock();
  for (int frame = 1; frame <= 60; ++frame)
    step(), std::this_thread::sleep_until(start + frame * std::chrono::microseconds(33333));
  state.counters["cpu_ms_at_30fps"] = 1e3 * static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC / 60;
  state.counters["median_ms"] = 1e3 * seconds[seconds.size() / 2];
  state.counters["p99_ms"] = 1e3 * seconds[seconds.size() * 99 / 100];
  const Profile profile;
  step();
  state.counters["MMACs"] = 1e-6 * static_cast<double>(profile.macs());
}

/// As a camera gives it, with the colours of a pixel side by side.
Bytes8 camera_frame(const Shape& shape) {
  return movedim(cast<std::uint8_t>(randint(0, 256, {shape[1], shape[2], shape[0]})), 2, 0);
}
Tensor<std::int16_t> noise(Index samples, Index channels) {
  return cast<std::int16_t>(randint(-3000, 3000, {samples, channels}));
}

/// Each step brings one video frame's worth of every sensor.
void stream_task(benchmark::State& state, adapt::Task& task, const char* preset, const Schema& schema) {
  const adapt::Recipe recipe = adapt::Recipe::preset(task, preset);
  adapt::Model model(task, schema, recipe);
  model.eval();
  assign(model.policy->state_dict().at("shift").as<float>(), adapt::kCertain);
  TensorMap fresh;
  for (const Sensor& s : schema.sensors) {
    const Index count = std::llround(s.rate / schema.sensors[0].rate);
    fresh[s.name] = s.kind == video   ? AnyTensor(unsqueeze(camera_frame(s.shape), 0))
                    : s.kind == audio ? AnyTensor(noise(count, s.shape[0]))
                                      : randn({count, s.shape[0]});
  }
  adapt::Stream stream(model);
  const auto step = [&] {
    for (const auto& [name, samples] : fresh) stream.feed(name, samples);
    return stream.step().logits;
  };
  if (state.range(0) < 32) nn::quantize(model, [&] { return stream.reset(), step(); }, {state.range(0)});
  stream.warm_up();
  measure(state, step);
}

void speaker(benchmark::State& state) {
  adapt::Speaker task;
  stream_task(state, task, "paper",
              {{{"video", video, 20, {3, 360, 640}, 2},
                {"audio", audio, 48000, {6}, 4800},
                {"pose", series, 20, {3}, 2}}});
}

void words(benchmark::State& state) {
  adapt::Classify task;
  stream_task(
      state, task, "small",
      {{{"video", video, 25, {1, 32, 48}, 12}, {"audio", audio, 16000, {1}, 7680}}, {}, {"yes", "no"}});
}

/// A face in a 640 x 360 picture, with sound, head features and text.
class Talk {
 public:
  explicit Talk(const char* preset)
      : model_({{{"face", video, 30, {3, side(preset), side(preset)}, 1},
                 {"box", series, 30, {ttm::kBoxValues}, 1},
                 {"head", series, 30, {2048}, 1},
                 {"audio", audio, 16000, {1}, 1067},
                 {"text", series, 30, {384}, 1}}},
               ttm::Recipe::preset(preset)) {
    model_.eval();
  }

  Tensor<float> step() {
    frame_.time += 1.0 / 30;
    return tensor({ttm::kStates}, stream_.push(frame_));
  }
  void quantize(Index bits) {
    nn::quantize(model_, [&] { return stream_.reset(), step(), log(step()); }, {bits, 0.1});
  }

 private:
  static Index side(const char* preset) { return ttm::Recipe::preset(preset).design.face_side; }

  ttm::Model model_;
  ttm::Stream stream_{model_};
  std::array<ttm::Face, 1> faces_{{{0.4F, 0.2F, 0.6F, 0.6F, 0, randn({2048})}}};
  ttm::Frame frame_{0, camera_frame({3, 360, 640}), faces_, noise(533, 1), {{"text", randn({384})}}};
};

void talking_to_me(benchmark::State& state) {
  Talk talk("paper");
  if (state.range(0) < 32) talk.quantize(state.range(0));
  measure(state, [&] { talk.step(); });
}

/// What the pool holds after a minute of frames, and after an hour.
void talking_to_me_hour(benchmark::State& state) {
  pool::release();
  Talk talk("small");
  Index frame = 0;
  for ([[maybe_unused]] const auto turn : state) {
    talk.step();
    if (++frame == 1800) state.counters["minute_bytes"] = static_cast<double>(pool::held_bytes());
  }
  state.counters["hour_bytes"] = static_cast<double>(pool::held_bytes());
}

void by_bits(benchmark::internal::Benchmark* b) {
  b->ArgName("bits")->Arg(32)->Arg(8)->Iterations(1000)->Unit(benchmark::kMillisecond);
}

BENCHMARK(speaker)->Apply(by_bits);
BENCHMARK(words)->Apply(by_bits);
BENCHMARK(talking_to_me)->Apply(by_bits);
BENCHMARK(talking_to_me_hour)->Iterations(108000)->Unit(benchmark::kMillisecond);

}  // namespace

BENCHMARK_MAIN();
