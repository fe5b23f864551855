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

// Leaves 2 KB of a kernel's 32,764 bytes of parameters.
inline constexpr std::size_t kTableWords = 3839;

struct JobTable {
  // First a word for each job, with its first block in the upper half and its first word in the lower.
  std::array<std::uint64_t, kTableWords> words;
  std::uint32_t jobs;

  struct Place {
    const std::uint64_t* job;
    std::uint32_t block;  // within the job
  };

  [[nodiscard]] MONITOR_HD Place place_of(std::uint32_t block) const {
    std::uint32_t low = 0;
    for (std::uint32_t left = jobs; left > 1; left -= left / 2) {
      if (first_block(low + left / 2) <= block) low += left / 2;
    }
    return {&words[static_cast<std::uint32_t>(words[low])], block - first_block(low)};
  }

 private:
  [[nodiscard]] MONITOR_HD std::uint32_t first_block(std::uint32_t job) const { return words[job] >> 32; }
};

// The kernel's parameters are a JobTable and `*arguments`.
struct JobLaunch {
  const void* kernel;
  const void* arguments;
  unsigned threads;
  std::size_t shared_bytes;
  std::function<std::uint64_t(const Job&)> blocks_for;
};

// One launch for each tableful, on the current device.
void launch_jobs(const JobList& jobs, const JobLaunch& launch, cudaStream_t stream);

void clear(const Flag& flag, cudaStream_t stream);

}  // namespace monitor::kernels::cuda
