#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>
#include <numeric>
#include <set>
#include <thread>
#include <vector>

#include <unistd.h>

#include "ego/base.hpp"

#include "support/checks.hpp"

namespace ego::testing {
namespace {

/// The cores that may be used out of `cores`, under a cgroup folder with these files.
int cores_under(int cores, std::initializer_list<std::pair<const char*, const char*>> files) {
  const std::filesystem::path root = std::filesystem::temp_directory_path() / text("ego-cgroup-", getpid());
  std::filesystem::create_directories(root / "cpu");
  for (const auto& [file, contents] : files) std::ofstream(root / file) << contents << '\n';
  const int allowed = cores_within_quota(cores, root);
  std::filesystem::remove_all(root);
  return allowed;
}

TEST_CASE("threads: the count is the smallest limit, and at least 1") {
  CHECK(cores_under(8, {}) == 8);
  CHECK(cores_under(8, {{"cpu.max", "max 100000"}}) == 8);
  CHECK(cores_under(8, {{"cpu.max", "250000 100000"}}) == 2);
  CHECK(cores_under(8, {{"cpu.max", "20000 100000"}}) == 1);
  CHECK(cores_under(2, {{"cpu.max", "600000 100000"}}) == 2);
  CHECK(cores_under(8, {{"cpu/cpu.cfs_quota_us", "300000"}, {"cpu/cpu.cfs_period_us", "100000"}}) == 3);
  CHECK(cores_under(8, {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}}) == 8);

  const Machine machine(active_isa(), 77);
  CHECK(thread_count() == 77);
  CHECK_ERROR(set_thread_count(0), "set_thread_count", "at least 1");
}

TEST_CASE("threads: parallel_for visits every position once") {
  const Machine machine(active_isa(), 3);
  for (const Index n : {0, 1, 2, 3, 100, 1001}) {
    std::vector<int> visits(n);
    parallel_for(n, 100000, [&](Range r) {
      for (Index i = r.begin; i < r.end; ++i) ++visits[i];
    });
    CHECK(std::ranges::count(visits, 1) == n);
  }
}

TEST_CASE("threads: an error in a part reaches the caller, and the next call works") {
  const Machine machine(active_isa(), 3);
  const auto fail_last = [](Index part) {
    if (part == 2) fail("part", "number ", part);
  };
  CHECK_ERROR(parallel_parts(3, fail_last), "ego::part: number 2");
  std::atomic<Index> total = 0;
  parallel_parts(5, [&](Index part) { total += part; });
  CHECK(total == 10);
}

#ifdef _OPENMP
TEST_CASE("threads: small work and nested work open no region") {
  const Machine machine(active_isa(), 3);
  const auto level_for = [](Index n) {
    std::atomic<int> level = 0;
    parallel_for(n, 1, [&](Range) { level = omp_get_level(); });
    return level.load();
  };
  CHECK(level_for(1000) == 0);
  CHECK(level_for(1000000) == 1);
  std::atomic<int> levels = 0;
#pragma omp parallel num_threads(2)
  levels += level_for(1000000) - omp_get_level();
  CHECK(levels == 0);
}
#endif

#ifdef __SSE2__
TEST_CASE("threads: denormals are flushed in every part, and only there") {
  const Machine machine(active_isa(), 3);
  const auto keeps_denormals = [] {
    const volatile float smallest_normal = std::numeric_limits<float>::min();
    const volatile float half = smallest_normal / 2;
    return half != 0;
  };
  for (const Index parts : {1, 3}) {
    std::atomic<int> kept = 0;
    parallel_parts(parts, [&](Index) { kept += keeps_denormals(); });
    CHECK(kept == 0);
    CHECK(keeps_denormals());
    CHECK_ERROR(parallel_parts(parts, [](Index) { fail("part", "stops"); }), "stops");
    CHECK(keeps_denormals());
  }
}
#endif

TEST_CASE("pool: blocks are aligned, and hold what was asked for") {
  for (std::size_t bytes = 1; bytes < 3000000; bytes += 1 + bytes / 7) {
    const pool::Scratch<char> block(static_cast<Index>(bytes));
    CHECK(reinterpret_cast<std::uintptr_t>(block.data()) % pool::kAlignment == 0);
    const std::size_t given = pool::detail::class_bytes(pool::detail::class_of(bytes));
    CHECK(given >= bytes);
    CHECK(given <= std::max<std::size_t>(64, bytes + bytes / 4));
  }
  CHECK_ERROR(pool::allocate(pool::kLargestBlock + 1), "out of memory");
}

#ifndef EGO_ADDRESS_SANITIZER
TEST_CASE("pool: a freed block is used again, until it is released") {
  pool::release();
  const std::size_t before = pool::held_bytes();
  void* block = pool::allocate(100000);
  SUBCASE("freed by its own thread") { pool::deallocate(block); }
  SUBCASE("freed by another") { std::thread(pool::deallocate, block).join(); }
  CHECK(pool::Scratch<char>(99999).data() == block);
  CHECK(pool::held_bytes() >= before + 100000);
  pool::release();
  CHECK(pool::held_bytes() == before);
}

TEST_CASE("pool: a block outlives its thread, and threads that come and go hold no more") {
  const auto fill_in_thread = [] {
    pool::Vector<int> values;
    std::thread([&] { values.assign(10000, 7); }).join();
    return values.back();
  };
  CHECK(fill_in_thread() == 7);
  const std::size_t held = pool::held_bytes();
  for (int i = 0; i < 20; ++i) fill_in_thread();
  CHECK(pool::held_bytes() == held);
}
#endif

TEST_CASE("pool: thousands of sizes hold less than eight times the largest") {
  pool::release();
  const std::size_t before = pool::held_bytes(), largest = 1 << 22;
  Rng rng;
  for (int i = 0; i < 5000; ++i) pool::deallocate(pool::allocate(1 + rng.below(largest >> rng.below(12))));
  CHECK(pool::held_bytes() - before < 8 * largest);
  pool::release();
  CHECK(pool::held_bytes() == before);
}

TEST_CASE("random: a seed and keys decide the draws") {
  CHECK(Rng(5).bits() == Rng(5).bits());
  const Rng rng(5);
  const std::set draws{Rng(5).bits(), Rng(6).bits(), rng.fork(1, 2).bits(), rng.fork(2, 1).bits()};
  CHECK(draws.size() == 4);
  CHECK(rng.fork(1, 2).bits() == rng.fork(1, 2).bits());
  seed(5);
  CHECK(default_rng().bits() == Rng(5).bits());
}

TEST_CASE("random: normal draws have the right moments, and a shuffle is a permutation") {
  Rng rng(1);
  constexpr int kDraws = 40000;
  double mean = 0, variance = 0;
  for (int i = 0; i < kDraws; ++i) {
    const double draw = rng.normal();
    mean += draw / kDraws;
    variance += draw * draw / kDraws;
  }
  CHECK(std::abs(mean) < 0.02);
  CHECK(std::abs(variance - 1) < 0.03);

  std::vector<int> sorted(50);
  std::iota(sorted.begin(), sorted.end(), 0);
  std::vector<int> shuffled = sorted;
  rng.shuffle(shuffled);
  CHECK(shuffled != sorted);
  CHECK(std::is_permutation(shuffled.begin(), shuffled.end(), sorted.begin()));
}

TEST_CASE("floats: 16-bit values widen exactly") {
  CHECK(static_cast<float>(Half{0xc100}) == -2.5F);
  CHECK(static_cast<float>(Half{0x7bff}) == 65504);
  CHECK(static_cast<float>(Half{0x0001}) == 0x1p-24F);
  CHECK(static_cast<float>(BFloat16{0x4049}) == 3.140625F);
  CHECK_FALSE(is_finite(static_cast<float>(Half{0x7c00})));
  CHECK_FALSE(is_finite(static_cast<float>(Half{0x7e00})));
}

}  // namespace
}  // namespace ego::testing
