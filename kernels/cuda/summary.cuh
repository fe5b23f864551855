// Merging the threads' summaries. The order is fixed, so the bits repeat.
#pragma once

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include <cmath>
#include <cub/util_type.cuh>

#include "kernels/cuda/scan_tables.hpp"

namespace monitor::kernels::cuda {

namespace groups = cooperative_groups;

// All lanes get the result.
template <typename T>
__device__ T warp_sum(T value) {
  return groups::reduce(groups::tiled_partition<kWarpSize>(groups::this_thread_block()), value,
                        groups::plus<T>());
}

template <typename T>
__device__ T warp_min(T value) {
  return groups::reduce(groups::tiled_partition<kWarpSize>(groups::this_thread_block()), value,
                        groups::less<T>());
}

__device__ inline Summary empty_summary() {
  return {{}, 0, INFINITY, -INFINITY, kNowhere, kNowhere, kNowhere};
}

__device__ inline void track_min(float min, std::uint32_t at, Summary& summary) {
  if (min < summary.min || (min == summary.min && at < summary.min_at)) {
    summary.min = min;
    summary.min_at = at;
  }
}

__device__ inline void track_max(float max, std::uint32_t at, Summary& summary) {
  if (max > summary.max || (max == summary.max && at < summary.max_at)) {
    summary.max = max;
    summary.max_at = at;
  }
}

__device__ inline void append(Summary& summary, const Summary& other) {
  summary.sums.add(other.sums);
  summary.l1_norm += other.l1_norm;
  track_min(other.min, other.min_at, summary);
  track_max(other.max, other.max_at, summary);
  summary.first_bad_at = min(summary.first_bad_at, other.first_bad_at);
}

// Field by field about one origin, which takes a quarter of the instructions of merging whole summaries.
__device__ inline Summary merge_warp(Summary own) {
  PowerSums& sums = own.sums;
  const int leader = max(__ffs(static_cast<int>(__ballot_sync(~0U, sums.count > 0))) - 1, 0);
  const double origin = __shfl_sync(~0U, sums.origin, leader);
  if (sums.origin != origin) sums.move_origin(origin);
  const float lowest = warp_min(own.min);
  const float highest = -warp_min(-own.max);
  return {{origin, warp_sum(sums.count), warp_sum(sums.s1), warp_sum(sums.s2), warp_sum(sums.s3),
           warp_sum(sums.s4)},
          warp_sum(own.l1_norm),
          lowest,
          highest,
          warp_min(own.min == lowest ? own.min_at : kNowhere),
          warp_min(own.max == highest ? own.max_at : kNowhere),
          warp_min(own.first_bad_at)};
}

using WarpSummaries = cub::Uninitialized<Summary>[kBlockWarps];

// The first warp gets the result. Includes a barrier.
__device__ inline Summary merge_block(Summary own, WarpSummaries& warps) {
  own = merge_warp(own);
  if (threadIdx.x % kWarpSize == 0) warps[threadIdx.x / kWarpSize].Alias() = own;
  __syncthreads();
  if (threadIdx.x >= kWarpSize) return own;
  return merge_warp(threadIdx.x < kBlockWarps ? warps[threadIdx.x].Alias() : empty_summary());
}

}  // namespace monitor::kernels::cuda
