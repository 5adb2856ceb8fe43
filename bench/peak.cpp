#include <array>

#include <benchmark/benchmark.h>
#include <ego/base.hpp>
#include <ego/kernels/simd/dispatch.hpp>

#include "peak.hpp"

// The probes are built for each instruction set just as kernels are.
#ifndef EGO_KERNEL_BODIES
#define EGO_KERNEL_BODIES
#endif
#include <ego/kernels/simd/vectors.hpp>
#define EGO_KERNEL_BODY "peak.inl"
#include <ego/kernels/simd/each_isa.inl>

namespace ego::bench {
namespace {

using namespace kernels;

/// The rate at which all threads together do work(thread).
template <class Work>
double joint_rate(const Work& work) {
  std::vector<double> done(thread_count());
  return billions_a_second([&] {
    parallel_parts(thread_count(), [&](Index thread) { done[thread] = work(thread); });
    return done[0] * thread_count();
  });
}

}  // namespace

double peak_gflops() {
  return joint_rate([](Index) {
    std::array<float, 16> values{0.5F, 1.F};
    benchmark::DoNotOptimize(values);
    const double flops = EGO_PICK(multiply_add)(1'000'000, values.data());
    benchmark::DoNotOptimize(values);
    return flops;
  });
}

double peak_gigabytes(Index bytes) {
  const Index share = round_up(bytes / 4 / thread_count(), 64), passes = ceil_div(4'000'000, share);
  pool::Vector<float> buffer(share * thread_count());
  const auto rate = [&](bool writes) {
    return joint_rate([&](Index thread) {
      for (Index pass = 0; pass < passes; ++pass)
        benchmark::DoNotOptimize(EGO_PICK(stream)(&buffer[thread * share], share, writes));
      return static_cast<double>(passes * share * (writes ? 8 : 4));
    });
  };
  return std::max(rate(false), rate(true));
}

}  // namespace ego::bench
