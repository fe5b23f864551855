#include "kernels/cuda/job_table.hpp"

#include <algorithm>
#include <limits>

#include "kernels/cuda/error.hpp"

namespace monitor::kernels::cuda {
namespace {

constexpr std::uint64_t kMaxBlocks = std::numeric_limits<std::int32_t>::max();

}  // namespace

JobTable::JobTable(const JobList& list, std::size_t first, const BlockCount& blocks_for) {
  std::size_t free_end = kWords;
  for (std::size_t job = first; job < list.size(); ++job) {
    const auto words = list.words_of(job);
    const std::uint64_t more = blocks_for(list[job]);
    if (jobs_ + 1 + words.size() > free_end || blocks_ + more > kMaxBlocks) break;
    free_end -= words.size();
    std::ranges::copy(words, words_.begin() + free_end);
    words_[jobs_++] = std::uint64_t{blocks_} << 32 | free_end;
    blocks_ += more;
  }
  if (jobs_ == 0) throw DeviceError("a tensor needs more blocks than a launch can have");
  fill_buckets();
}

void JobTable::fill_buckets() {
  while ((blocks_ - 1) >> bucket_log2_ >= kBuckets) ++bucket_log2_;
  std::uint32_t job = 0;
  const auto job_of = [&](std::uint32_t block) {
    while (job + 1 < jobs_ && first_block(job + 1) <= block) ++job;
    return job;
  };
  for (std::uint32_t bucket = 0; bucket << bucket_log2_ < blocks_; ++bucket) {
    const std::uint32_t first = job_of(bucket << bucket_log2_);
    const std::uint32_t last = job_of(((bucket + 1) << bucket_log2_) - 1);
    buckets_[bucket] = (last - first + 1) << 16 | first;
  }
}

void launch_jobs(const JobList& jobs, const JobLaunch& launch, cudaStream_t stream) {
  for (std::size_t first = 0; first < jobs.size();) {
    JobTable table(jobs, first, launch.blocks_for);
    std::array<void*, 2> parameters{&table, const_cast<void*>(launch.arguments)};
    check(cudaLaunchKernel(launch.kernel, table.blocks(), launch.threads, parameters.data(),
                           launch.shared_bytes, stream),
          "cannot launch a kernel");
    first += table.jobs();
  }
}

void clear(const Flag& flag, cudaStream_t stream) {
  check(cudaMemsetAsync(flag.address, 0, sizeof(float), stream), "cannot clear the flag");
}

}  // namespace monitor::kernels::cuda
