#pragma once

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <exception>
#include <utility>

#ifdef _OPENMP
#include <omp.h>
#include <pthread.h>
#endif

#include "ego/base/cpu_quota.hpp"
#include "ego/base/error.hpp"
#include "ego/base/floats.hpp"
#include "ego/base/index.hpp"

namespace ego {
namespace detail {

inline std::atomic<int> chosen_threads = 0;  // 0 until the first use

inline thread_local bool alone = false;  // see OneThread

using PartFunction = void (*)(const void* body, Index part);

#ifdef _OPENMP

inline std::atomic<bool> forked = false;

inline int default_threads() {
  const int offered = omp_get_max_threads();  // the affinity mask, or OMP_NUM_THREADS
  return std::getenv("OMP_NUM_THREADS") != nullptr ? offered : cores_within_quota(offered);
}

inline bool may_start_team() { return !alone && omp_in_parallel() == 0 && !forked; }

/// The team always has the same size, as OpenMP allocates when it changes.
inline void run_team(int threads, Index parts, PartFunction run, const void* body) {
  // A forked child has none of the workers that OpenMP would wait for.
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { forked = true; });
  std::exception_ptr error;
  std::atomic<bool> failed = false;
#pragma omp parallel num_threads(threads)
  {
    const FlushDenormals flush;
    try {
      for (Index part = omp_get_thread_num(); part < parts; part += omp_get_num_threads()) run(body, part);
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }
  if (error) std::rethrow_exception(error);
}

#else

inline int default_threads() { return 1; }
inline bool may_start_team() { return false; }
inline void run_team(int /*threads*/, Index /*parts*/, PartFunction /*run*/, const void* /*body*/) {}

#endif

}  // namespace detail

/// OMP_NUM_THREADS if set, else the cores that the affinity mask and the container allow.
inline int thread_count() {
  if (detail::chosen_threads == 0) detail::chosen_threads = detail::default_threads();
  return detail::chosen_threads;
}

inline void set_thread_count(int threads) {
  if (threads < 1) fail("set_thread_count", "needs at least 1 thread, not ", threads);
  detail::chosen_threads = threads;
}

/// While it lives, ops that this thread calls stay on it. OpenMP's workers spin for some 10 ms after each op,
/// so between the frames of a stream they would never sleep.
class OneThread {
 public:
  explicit OneThread(bool on = true) : before_(std::exchange(detail::alone, on || detail::alone)) {}
  ~OneThread() { detail::alone = before_; }
  OneThread(const OneThread&) = delete;
  OneThread& operator=(const OneThread&) = delete;

 private:
  bool before_;
};

/// Into how many parts to cut `n` items, each as much work as touching `cost` floats.
/// One, if the work would not repay a parallel region or we are inside one already.
inline Index parts_for(Index n, Index cost) {
  constexpr Index kWorthAThread = 16384;
  const Index worthwhile = std::min(n, n * cost / kWorthAThread);
  return worthwhile > 1 && detail::may_start_team() ? std::min<Index>(worthwhile, thread_count()) : 1;
}

namespace detail {

[[gnu::noinline]] inline void run_parts(Index parts, PartFunction run, const void* body) {
  if (parts > 1 && may_start_team()) return run_team(thread_count(), parts, run, body);
  [[maybe_unused]] const FlushDenormals flush;
  for (Index part = 0; part < parts; ++part) run(body, part);
}

}  // namespace detail

/// Calls body(part) for each part, in parallel, with denormals flushed. Rethrows what a part throws.
template <class Body>
void parallel_parts(Index parts, const Body& body) {
  detail::run_parts(
      parts, [](const void* erased, Index part) { (*static_cast<const Body*>(erased))(part); }, &body);
}

/// Calls body(range) on pieces that cover [0, n). The cut depends only on the arguments and the thread
/// count, so results repeat, and successive ops find their rows in the same core's cache.
template <class Body>
void parallel_for(Index n, Index cost, const Body& body) {
  if (n <= 0) return;
  const Index parts = parts_for(n, cost);
  parallel_parts(parts, [&](Index part) { body(share_of(n, part, parts)); });
}

}  // namespace ego
