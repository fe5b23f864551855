// Copying a tile to shared memory. Nothing outside the tensor's lowest and highest element is read.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "kernels/cuda/reduce/async_copy.cuh"
#include "kernels/cuda/reduce/tile.cuh"

namespace monitor::kernels::cuda::reduce {

// Each thread takes every so many chunks of the shared memory, and works out where they come from.
__device__ inline void copy_any_tile(const Plan& plan, const Tile& tile, std::byte* shared) {
  const std::byte* begin = plan.data + plan.extent.begin;
  const std::byte* end = plan.data + plan.extent.end;
#pragma unroll 1
  for (std::uint32_t at = (tile.lead / kChunkBytes + threadIdx.x) * kChunkBytes; at < tile.end;
       at += kThreads * kChunkBytes) {
    const std::byte* source = tile.chunks + at;
    // To the chunk's last byte, from the tile's lowest and in the end from its segment's.
    std::uint32_t last = at + kChunkBytes - 1 - tile.lead;
    bool exists = true;
#pragma unroll 1
    for (int outer = 0; outer < plan.jump_count; ++outer) {
      const Jump& jump = plan.jumps[outer];
      const std::int32_t segment = jump.pitch.quotient(last);
      last -= segment * jump.pitch.value;
      source += segment * jump.skipped_bytes;
      exists &= jump.axis == kNoAxis || segment < tile.extents[jump.axis];
    }
    if (!exists || last >= tile.segment_bytes + kChunkBytes - 1) continue;
    if (source >= begin && source + kChunkBytes <= end) {
      copy_chunk(shared + at, source);
      continue;
    }
#pragma unroll 1
    for (int byte = 0; byte < kChunkBytes; ++byte) {
      if (source + byte >= begin && source + byte < end) shared[at + byte] = source[byte];
    }
  }
}

// The segments all begin at the same byte of a chunk, so a thread takes the same chunks of every so many.
__device__ inline void copy_in_step(const Plan& plan, const Tile& tile, std::byte* shared) {
  const Sweep& sweep = plan.sweep;
  const std::uint32_t segment = sweep.width.quotient(threadIdx.x);
  if (segment >= sweep.segments) return;
  const std::uint32_t end = tile.end;
  const std::uint32_t segment_end = tile.lead + tile.segment_bytes;
  const std::uint32_t first_chunk = tile.lead / kChunkBytes + threadIdx.x - segment * sweep.width.value;
#pragma unroll 1
  for (std::uint32_t column = first_chunk * kChunkBytes; column < segment_end;
       column += sweep.width.value * kChunkBytes) {
    std::uint32_t at = column + segment * plan.jumps[0].pitch.value;
    const std::byte* source = tile.chunks + at + segment * plan.jumps[0].skipped_bytes;
    constexpr int kAtOnce = 4;
#pragma unroll 1
    for (; at + (kAtOnce - 1) * sweep.shared_bytes < end;) {
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i, at += sweep.shared_bytes, source += sweep.source_bytes)
        copy_chunk(shared + at, source);
    }
#pragma unroll 1
    for (; at < end; at += sweep.shared_bytes, source += sweep.source_bytes) copy_chunk(shared + at, source);
  }
}

// A warp starts its threads' copies one after another, so the segments are dealt out to all warps.
__device__ inline void copy_in_bulk(const Plan& plan, const Tile& tile, std::byte* shared,
                                    BulkCopies& copies) {
  const Jump& jump = plan.jumps[0];
  const std::uint32_t spare = plan.copy_grain() - 1;
  std::uint32_t started = 0;
#pragma unroll 1
  for (std::uint32_t segment = threadIdx.x % kWarpSize * (kThreads / kWarpSize) + threadIdx.x / kWarpSize;;
       segment += kThreads) {
    const std::uint32_t begin = tile.lead + segment * jump.pitch.value;
    if (begin >= tile.end) break;
    const std::uint32_t at = begin & ~spare;
    const std::uint32_t bytes = ((std::min(begin + tile.segment_bytes, tile.end) + spare) & ~spare) - at;
    copies.start(shared + at, tile.chunks + at + segment * jump.skipped_bytes, bytes);
    started += bytes;
  }
  copies.report(started);
}

// All threads call both, and may work on other things between them.
class TileCopier {
 public:
  __device__ TileCopier(std::byte* shared, BulkCopies& copies) : shared_(shared), copies_(copies) {}

  __device__ void start(const Plan& plan, const Tile& tile) {
    if (tile.is_empty) return;
    if (goes_in_bulk(plan, tile)) {
      copy_in_bulk(plan, tile, shared_, copies_);
    } else if (plan.sweep.segments > 0 && !tile.overhangs) {
      copy_in_step(plan, tile, shared_);
    } else {
      copy_any_tile(plan, tile, shared_);
    }
  }

  __device__ void wait(const Plan& plan, const Tile& tile) {
    if (tile.is_empty) return;
    if (goes_in_bulk(plan, tile)) {
      copies_.wait(parity_);
      parity_ ^= 1;
      return;
    }
    __pipeline_commit();
    __pipeline_wait_prior(0);
    if (plan.suits_bulk) BulkCopies::fence();
    __syncthreads();
  }

 private:
  __device__ static bool goes_in_bulk(const Plan& plan, const Tile& tile) {
    return kHasCopyEngine && plan.suits_bulk && !tile.overhangs;
  }

  std::byte* shared_;
  BulkCopies& copies_;
  std::uint32_t parity_ = 0;
};

}  // namespace monitor::kernels::cuda::reduce
