// What a block keeps in shared memory. The hot loop needs nearly all of a thread's 64 registers, so whatever
// it seldom uses lives here, at fixed addresses.
#pragma once

#include <cub/util_type.cuh>

#include "kernels/cuda/scan_tables.hpp"

namespace monitor::kernels::cuda {

inline constexpr int kSumsWords = sizeof(Sums) / sizeof(double);

struct BlockMemory {
  union alignas(16) {
    struct {
      std::uint32_t table[kBins];
      double parked[kSumsWords][kBlockThreads];
    };
    std::uint32_t byte_counts[256][kWarpSize];  // while FP8 is read: of each value, by each lane
  };
  // Of each warp's next chunks, where the task is not in order.
  std::uint64_t index_bounds[kBlockWarps * kWarpSize];
  Segment segment;
  std::byte* output;
  IndexedWalk walk;  // where the task has one
  Summary warp_summaries[kBlockWarps];
  Summary summary;
  Totals warp_totals[kBlockWarps];
  ScanEntry entry;
  std::uint32_t warp_bins[kBlockWarps];
  std::uint32_t list_bins;  // of the tasks finished so far
  bool ends_list;
};

static_assert(sizeof(BlockMemory::table) + sizeof(BlockMemory::parked) == sizeof(BlockMemory::byte_counts));

__device__ inline BlockMemory& block() {
  __shared__ cub::Uninitialized<BlockMemory> memory;
  return memory.Alias();
}

__device__ inline const Task& block_task() { return block().segment.task; }

// Read anew each time, so that what rare code derives from it is not kept in registers for the hot loop's
// length.
__device__ inline unsigned thread_index() {
  unsigned index = 0;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(index));
  __builtin_assume(index < kBlockThreads);
  return index;
}

__device__ inline unsigned lane_index() { return thread_index() % kWarpSize; }
__device__ inline unsigned warp_index() { return thread_index() / kWarpSize; }
__device__ inline Summary& warp_summary() { return block().warp_summaries[warp_index()]; }

// For a value that a warp's lanes share. Told so, the compiler knows that they stay together.
__device__ inline std::uint32_t uniform(std::uint32_t value) { return __shfl_sync(~0U, value, 0); }

// The first threads copy a word each.
template <typename T>
__device__ void copy_in_block(const T& from, T& to) {
  static_assert(sizeof(T) % 8 == 0 && sizeof(T) <= 8 * kBlockThreads);
  if (threadIdx.x < sizeof(T) / 8) {
    memcpy(__builtin_assume_aligned(reinterpret_cast<std::byte*>(&to) + 8 * threadIdx.x, 8),
           __builtin_assume_aligned(reinterpret_cast<const std::byte*>(&from) + 8 * threadIdx.x, 8), 8);
  }
}

template <std::size_t kBytes>
__device__ void clear_in_block(void* memory) {
#pragma unroll
  for (unsigned quad = 0; quad < kBytes / sizeof(uint4); quad += kBlockThreads) {
    static_cast<uint4*>(memory)[quad + threadIdx.x] = {};
  }
}

__device__ inline void set_up_block(const ScanArguments& arguments) {
  const Segment segment = arguments.segments[blockIdx.x];  // arrives while the table is cleared
  const Task& task = segment.task;
  clear_in_block<sizeof(BlockMemory::table)>(block().table);
  if (lane_index() == 0) warp_summary() = {};
  if (threadIdx.x == kWarpSize) block().entry = {};
  if (threadIdx.x == 0) block().segment = segment;
  if (size_of(task.dtype) == 1) clear_in_block<sizeof(BlockMemory::parked)>(block().parked);
  if (!task.dense || !task.in_order) copy_in_block(arguments.walks[task.walk], block().walk);
  __syncthreads();
}

}  // namespace monitor::kernels::cuda
