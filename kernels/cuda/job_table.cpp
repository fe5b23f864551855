#include "kernels/cuda/job_table.hpp"

#include <algorithm>
#include <limits>

#include "kernels/cuda/error.hpp"

namespace monitor::kernels::cuda {
namespace {

constexpr std::uint64_t kMaxBlocks = std::numeric_limits<std::int32_t>::max();

// Takes as many jobs as fit, from `first` on, and gives their number of blocks.
std::uint64_t fill(JobTable& table, const JobList& jobs, std::size_t first, const JobLaunch& launch) {
  std::uint64_t blocks = 0;
  std::size_t free_end = kTableWords;  // the jobs' own words grow down from the end
  table.jobs = 0;
  for (std::size_t job = first; job < jobs.size(); ++job) {
    const auto words = jobs.words_of(job);
    const std::uint64_t more = launch.blocks_for(jobs[job]);
    if (table.jobs + 1 + words.size() > free_end || blocks + more > kMaxBlocks) break;
    free_end -= words.size();
    std::ranges::copy(words, table.words.begin() + free_end);
    table.words[table.jobs++] = blocks << 32 | free_end;
    blocks += more;
  }
  if (table.jobs == 0) throw DeviceError("a tensor needs more blocks than a launch can have");
  return blocks;
}

}  // namespace

void launch_jobs(const JobList& jobs, const JobLaunch& launch, cudaStream_t stream) {
  JobTable table{};
  std::array<void*, 2> parameters{&table, const_cast<void*>(launch.arguments)};
  for (std::size_t first = 0; first < jobs.size(); first += table.jobs) {
    const auto blocks = static_cast<unsigned>(fill(table, jobs, first, launch));
    check(cudaLaunchKernel(launch.kernel, blocks, launch.threads, parameters.data(), launch.shared_bytes,
                           stream),
          "cannot launch a kernel");
  }
}

void clear(const Flag& flag, cudaStream_t stream) {
  check(cudaMemsetAsync(flag.address, 0, sizeof(float), stream), "cannot clear the flag");
}

}  // namespace monitor::kernels::cuda
