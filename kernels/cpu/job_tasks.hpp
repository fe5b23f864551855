// Sharing a list of jobs among threads.
#pragma once

#include <cstdint>
#include <functional>

#include "kernels/core/jobs.hpp"

// Has a loop compiled for several instruction sets, of which the loader picks one.
#if defined(__x86_64__) && !defined(__clang__)
#define MONITOR_CLONED __attribute__((flatten, target_clones("default", "arch=x86-64-v3", "arch=x86-64-v4")))
#else
#define MONITOR_CLONED
#endif

namespace monitor::kernels::cpu {

using TileWork = std::function<bool(const Job& job, std::uint64_t first_tile, std::uint64_t end_tile)>;

// Covers every tile once, and tells whether any call gave true. A thread's task may span many small jobs.
bool for_each_tile_range(const JobList& jobs, std::uint64_t tiles_per_task, int threads,
                         const TileWork& work);

}  // namespace monitor::kernels::cpu
