// ego-bench: each kernel family through its public op, as a share of this machine's measured peak.
// OMP_NUM_THREADS and EGO_ISA choose the threads and the instruction set.
#include <algorithm>
#include <functional>
#include <string>

#include <benchmark/benchmark.h>
#include <ego/nn.hpp>
#include <ego/ops.hpp>
#include <ego/signal.hpp>
#include <ego/train/optimizer.hpp>

#include "peak.hpp"

namespace ego::bench {

void eigen_gemm(std::ptrdiff_t m, std::ptrdiff_t n, std::ptrdiff_t k, const float* a, const float* b,
                float* c);

namespace {

using Floats = Tensor<float>;
using Step = std::function<void()>;

/// What one step does at least: multiply-adds, or else bytes moved over a working set.
struct Work {
  Step step;
  Index macs = 0, bytes = 0, working_set = bytes;
};

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// make() runs only if the benchmark is chosen.
void add(const std::string& name, const std::function<Work()>& make) {
  const auto run = [make](benchmark::State& state) {
    const Work work = make();
    work.step();
    for ([[maybe_unused]] const auto iteration : state) work.step();
    // Work and probe take turns, so that both meet the same clock speed and the same neighbours.
    std::vector<double> rates, shares;
    for (int round = 0; round < 9; ++round) {
      const double rate = billions_a_second(
          [&] { return work.step(), static_cast<double>(work.macs > 0 ? 2 * work.macs : work.bytes); });
      rates.push_back(rate);
      shares.push_back(100 * rate / (work.macs > 0 ? peak_gflops() : peak_gigabytes(work.working_set)));
    }
    state.counters[work.macs > 0 ? "GFLOP/s" : "GB/s"] = median(rates);
    state.counters["%peak"] = median(shares);
    pool::release();
  };
  benchmark::RegisterBenchmark(name.c_str(), run)->UseRealTime()->Unit(benchmark::kMicrosecond);
}

enum class Bound { compute, memory };

/// An op forward, and then with its backward. That counts as three times the forward multiply-adds, or as
/// twice its bytes. The counts are the profile's.
void add_op(const std::string& name, Bound bound, const std::vector<Shape>& shapes,
            Floats (*op)(const std::vector<Floats>&)) {
  for (const bool backward : {false, true}) {
    add(name + (backward ? "/train" : "/forward"), [=] {
      std::vector<Floats> x;
      for (const Shape& shape : shapes) {
        x.push_back(shape.rank() == 4 && x.empty() ? channels_last(randn(shape)) : 0.1F * randn(shape));
        x.back().set_requires_grad(backward);
      }
      const Profile profile;
      const Floats dy = ones_like(op(x));
      const Step step = [=] {
        for (const Floats& input : x) input.zero_grad();
        backward ? op(x).backward(dy) : void(op(x));
      };
      return bound == Bound::compute ? Work{step, profile.macs() * (backward ? 3 : 1)}
                                     : Work{step, 0, profile.bytes() * (backward ? 2 : 1)};
    });
  }
}

#define OP(...) [](const std::vector<Floats>& x) { return __VA_ARGS__; }

void add_gemms() {
  for (const Dims& size : {Dims{2048, 2048, 2048},
                           {1024, 1024, 1024},
                           {4096, 768, 768},
                           {1000, 999, 1001},
                           {768, 128, 128},
                           {64, 64, 64},
                           {1, 1024, 1024}}) {
    const Index m = size[0], n = size[1], k = size[2];
    add(text("gemm/", join(size, "x"), "/ego"),
        [=] { return Work{[a = randn({m, k}), b = randn({k, n})] { matmul(a, b); }, m * n * k}; });
    add(text("gemm/", join(size, "x"), "/eigen"), [=] {
      return Work{[=, a = randn({m, k}), b = randn({k, n}), c = empty({m, n})] {
                    eigen_gemm(m, n, k, a.data(), b.data(), c.mutable_data());
                  },
                  m * n * k};
    });
  }
}

template <Cell Kind>
Floats recur(const std::vector<Floats>& x) {
  const RecurrentWeights<float> weights{x[1], x[2], x[3], x[3]};
  RecurrentState<float> state;
  return recurrent(Kind, x[0], std::span(&weights, 1), state);
}

void add_compute_bound() {
  const Bound b = Bound::compute;
  add_op("linear_gelu/788x256x1024", b, {{788, 256}, {1024, 256}, {1024}},
         OP(linear(x[0], x[1], {x[2], Activation::gelu})));
  add_op("conv2d/8x64x56x56", b, {{8, 64, 56, 56}, {64, 64, 3, 3}}, OP(conv2d(x[0], x[1], {.padding = 1})));
  add_op("conv2d_stride2/64x16x32x32", b, {{64, 16, 32, 32}, {32, 16, 3, 3}}, OP(conv2d(x[0], x[1], {2, 1})));
  add_op("conv1d_causal/16x128x256", b, {{16, 128, 256}, {128, 128, 3}},
         OP(conv1d(x[0], x[1], {.causal = true})));
  add_op("attention/4x197x256", b, {{4, 197, 768}}, OP(self_attention(x[0], 4)));
  add_op("attention_window32/4x640x256", b, {{4, 640, 768}}, OP(self_attention(x[0], 4, {true, 32})));
  add_op("attention_window32/4x6400x256", b, {{4, 6400, 768}}, OP(self_attention(x[0], 4, {true, 32})));
  add_op("lstm/32x50x256", b, {{32, 50, 256}, {1024, 256}, {1024, 256}, {1024}}, recur<Cell::lstm>);
  add_op("gru/32x50x256", b, {{32, 50, 256}, {768, 256}, {768, 256}, {768}}, recur<Cell::gru>);
  for (const float size : {1.F, 1e-41F}) {  // their speeds should be alike
    add(size == 1 ? "conv2d_weights/normal" : "conv2d_weights/denormal", [size] {
      const Weight<float> weight =
          generate({64, 64, 3, 3}, [size](Index i) { return size * static_cast<float>(1 + i % 7); });
      const Step step = [weight, x = channels_last(randn({8, 64, 56, 56}))] { conv2d(x, weight, {2, 1}); };
      return Work{step, Index{8} * 64 * 28 * 28 * 64 * 9};
    });
  }
  add("log_mel/32x16000", [] {
    const Step step = [log_mel = LogMel(), sound = randn({32, 16000})] { log_mel(sound); };
    const Profile profile;
    step();
    return Work{step, profile.macs()};
  });
}

void add_memory_bound(Index rows) {
  const Bound b = Bound::memory;
  const Shape matrix{rows, 1024}, images{rows / 64, 64, 32, 32};
  const auto named = [&](const char* op) { return text(op, '/', rows, "K"); };
  add_op(named("add"), b, {matrix, matrix}, OP(x[0] + x[1]));
  add_op(named("relu"), b, {matrix}, OP(relu(x[0])));
  add_op(named("gelu"), b, {matrix}, OP(gelu(x[0])));
  add_op(named("dropout"), b, {matrix}, OP(dropout(x[0], 0.1)));
  add_op(named("transpose"), b, {matrix}, OP(contiguous(transpose(x[0]))));
  add_op(named("sum_rows"), b, {matrix}, OP(sum(x[0], 1)));
  add_op(named("sum_columns"), b, {matrix}, OP(sum(x[0], 0)));
  add_op(named("softmax"), b, {matrix}, OP(softmax(x[0])));
  add_op(named("layer_norm"), b, {matrix, {1024}}, OP(layer_norm(x[0], {x[1], x[1]})));
  add_op(named("batch_norm"), b, {images, {64}},
         OP(batch_norm(x[0], {x[1], x[1], zeros({64}), ones({64}), true})));
  add_op(named("max_pool"), b, {images}, OP(max_pool2d(x[0], 2)));
  add_op(named("depthwise"), b, {images, {64, 1, 3, 3}},
         OP(conv2d(x[0], x[1], {.padding = 1, .groups = 64})));
  add(named("adamw"), [=] {
    const Floats weight = nn::parameter(randn(matrix));
    sum(square(weight)).backward();
    return Work{[optimizer = std::make_shared<AdamW>(Parameters{weight})] { optimizer->step(); }, 0,
                7 * weight.bytes(), 4 * weight.bytes()};
  });
}

}  // namespace
}  // namespace ego::bench

int main(int argc, char** argv) {
  using namespace ego;
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  benchmark::AddCustomContext("ego", text(name(active_isa()), ", ", thread_count(), " threads, FMA peak ",
                                          std::max(bench::peak_gflops(), bench::peak_gflops()), " GFLOP/s"));
  bench::add_gemms();
  bench::add_compute_bound();
  for (const Index rows : {128, 8192}) bench::add_memory_bound(rows);
  benchmark::RunSpecifiedBenchmarks();
}
