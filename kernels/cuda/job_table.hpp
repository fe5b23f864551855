// A list of jobs as a kernel parameter. A launch copies its parameters, also into a graph, so a list needs no
// scratch memory and no transfer.
#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "kernels/core/jobs.hpp"
#include "kernels/core/scalar.hpp"

namespace monitor::kernels::cuda {

using BlockCount = std::function<std::uint64_t(const Job&)>;

class JobTable {
 public:
  struct Place {
    const std::uint64_t* job;
    std::uint32_t block;  // within the job
  };

  // Takes as many jobs as fit, from `first` on, and at least one.
  JobTable(const JobList& list, std::size_t first, const BlockCount& blocks_for);

  [[nodiscard]] std::uint32_t jobs() const { return jobs_; }
  [[nodiscard]] std::uint32_t blocks() const { return blocks_; }

  // Every warp pays for this search. Over a whole list it took longer than the work on a tile, so it starts
  // from the block's bucket, which mostly holds one job.
  [[nodiscard]] MONITOR_HD Place place_of(std::uint32_t block) const {
    const std::uint32_t bucket = buckets_[block >> bucket_log2_];
    std::uint32_t low = bucket & 0xFFFF;
    for (std::uint32_t left = bucket >> 16; left > 1; left -= left / 2) {
      if (first_block(low + left / 2) <= block) low += left / 2;
    }
    return {&words_[static_cast<std::uint32_t>(words_[low])], block - first_block(low)};
  }

 private:
  // These leave 2 KB of a kernel's 32,764 bytes of parameters.
  static constexpr std::uint32_t kBuckets = 512;
  static constexpr std::size_t kWords = 3582;

  [[nodiscard]] MONITOR_HD std::uint32_t first_block(std::uint32_t job) const { return words_[job] >> 32; }
  void fill_buckets();

  std::uint32_t jobs_ = 0;
  std::uint32_t blocks_ = 0;
  std::uint32_t bucket_log2_ = 0;
  // For each run of blocks: its number of jobs in the upper half, and the first of them in the lower.
  std::array<std::uint32_t, kBuckets> buckets_{};
  // A word for each job, with its first block in the upper half and its first word in the lower. The jobs'
  // own words grow down from the end.
  std::array<std::uint64_t, kWords> words_{};
};

// The kernel's parameters are a JobTable and `*arguments`.
struct JobLaunch {
  const void* kernel;
  const void* arguments;
  unsigned threads;
  std::size_t shared_bytes;
  BlockCount blocks_for;
};

// One launch for each tableful, on the current device.
void launch_jobs(const JobList& jobs, const JobLaunch& launch, cudaStream_t stream);

void clear(const Flag& flag, cudaStream_t stream);

}  // namespace monitor::kernels::cuda
