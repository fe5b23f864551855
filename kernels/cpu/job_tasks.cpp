#include "kernels/cpu/job_tasks.hpp"

#include <algorithm>
#include <atomic>
#include <vector>

#include "kernels/cpu/parallel.hpp"

namespace monitor::kernels::cpu {

bool for_each_tile_range(const JobList& jobs, std::uint64_t tiles_per_task, int threads,
                         const TileWork& work) {
  std::vector<std::uint64_t> starts{0};
  for (std::size_t job = 0; job < jobs.size(); ++job) starts.push_back(starts.back() + jobs[job].tiles());
  const std::size_t tasks = (starts.back() + tiles_per_task - 1) / tiles_per_task;

  std::atomic<bool> any = false;
  parallel_for(tasks, tasks > 1 ? thread_count(threads) : 1, [&](std::size_t task, std::size_t /*seat*/) {
    const std::uint64_t first = task * tiles_per_task;
    const std::uint64_t end = std::min(first + tiles_per_task, starts.back());
    for (auto job = std::ranges::upper_bound(starts, first) - starts.begin() - 1; starts[job] < end; ++job) {
      const std::uint64_t start = starts[job];
      if (work(jobs[job], std::max(first, start) - start, std::min(end, starts[job + 1]) - start)) any = true;
    }
  });
  return any;
}

}  // namespace monitor::kernels::cpu
