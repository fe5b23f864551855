#include "kernels/cpu/parallel.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "kernels/cpu/thread_pool.hpp"

namespace monitor::kernels::cpu {
namespace {

constexpr int kMaxDefaultThreads = 16;

struct SharedPool {
  std::mutex in_use;
  ThreadPool pool;
};

// Never destroyed, since a program's static objects may still use it. A forked child has none of its threads
// and starts afresh.
SharedPool& shared_pool() {
  static SharedPool* shared = [] {
    pthread_atfork(nullptr, nullptr, [] { shared = new SharedPool; });
    return new SharedPool;
  }();
  return *shared;
}

}  // namespace

std::size_t thread_count(int asked) {
  if (asked > 0) return asked;
  cpu_set_t allowed;
  const bool fits_the_set = sched_getaffinity(0, sizeof(allowed), &allowed) == 0;
  return fits_the_set ? std::min(CPU_COUNT(&allowed), kMaxDefaultThreads) : kMaxDefaultThreads;
}

void parallel_for(std::size_t tasks, std::size_t threads,
                  const std::function<void(std::size_t, std::size_t)>& work) {
  const DefaultFloatMode float_mode;
  std::atomic<std::size_t> next = 0;
  const auto take_tasks = [&](std::size_t seat) {
    for (std::size_t task = next++; task < tasks; task = next++) work(task, seat);
  };
  if (const std::size_t seats = std::min(tasks, threads); seats > 1) {
    SharedPool& shared = shared_pool();
    if (const std::unique_lock lock(shared.in_use, std::try_to_lock); lock) {
      shared.pool.run(seats - 1, std::ref(take_tasks));
      return;
    }
  }
  take_tasks(0);
}

}  // namespace monitor::kernels::cpu
