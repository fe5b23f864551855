// The search for damage as a device function, so that it can share the launch that follows a scan anyway.
// No block waits for another: all add their pieces to the cells, and the last to finish sums those up.
#pragma once

#include <cub/util_type.cuh>
#include <optional>

#include "kernels/core/scan.hpp"
#include "kernels/cuda/damage.hpp"
#include "kernels/cuda/warp.hpp"

namespace monitor::kernels::cuda {
namespace damage {

struct Findings {
  StepSearch step;
  std::array<TensorDamage, kMaxDamaged> tensors;
};

__device__ inline void plan(const DamageMemory& memory, Findings& findings) {
  StepSearch& step = findings.step = {};
#pragma unroll 1
  for (const Suspicion suspicion : memory.suspects) {
    if (suspicion == 0) break;
    const std::uint32_t place = place_of(suspicion);
    step.admit(place, memory.tensors[place].suspect, memory.outlines[place]);
  }
  for (std::uint32_t found = 0; found < step.tensor_count; ++found)
    findings.tensors[found] = step.tensors[found].result();
}

__device__ inline void weigh(DamageMemory& memory, const TensorSearch& tensor, const AxisSearch& axis) {
  const Screened screened = memory.tensors[tensor.place];
  const Pieces pieces(tensor, axis);
  const std::uint32_t count = pieces.count();
  for (std::uint32_t piece = blockIdx.x * kDamageThreads + threadIdx.x; piece < count;
       piece += gridDim.x * kDamageThreads) {
    const std::uint64_t weight = with_dtype(screened.dtype, [&](auto type) {
      return pieces.weight_of<type()>(piece, screened.data, screened.walk);
    });
    if (weight != 0)
      atomicAdd(reinterpret_cast<unsigned long long*>(&memory.cells[pieces.cell_of(piece)]), weight);
  }
}

// True for the last block, which then sees the writes of all.
__device__ inline bool finishes_last(DamageMemory& memory) {
  __threadfence();
  __syncthreads();
  const bool is_last = threadIdx.x == 0 && atomicInc(&memory.finished_blocks, gridDim.x - 1) == gridDim.x - 1;
  __threadfence();
  return __syncthreads_or(is_last) != 0;
}

// By one warp. It leaves the cells clear.
__device__ inline void sum_up(DamageMemory& memory, const AxisSearch& axis, SliceTally& whole) {
  constexpr unsigned kInFlight = 8;
  auto* const cells = reinterpret_cast<unsigned long long*>(memory.cells.data() + axis.first_cell);
  const std::uint32_t count = axis.cell_count();
  const unsigned lane = threadIdx.x % kWarpSize;
  SliceTally own;
  for (std::uint32_t first = lane; first < count; first += kInFlight * kWarpSize) {
    std::uint64_t weights[kInFlight];
#pragma unroll
    for (unsigned turn = 0; turn < kInFlight; ++turn) {
      weights[turn] = first + turn * kWarpSize < count ? __ldcg(cells + first + turn * kWarpSize) : 0;
    }
#pragma unroll 1
    for (unsigned turn = 0; turn < kInFlight; ++turn) {
      if (weights[turn] != 0) cells[first + turn * kWarpSize] = 0;
      own.add(first + turn * kWarpSize, weights[turn]);
    }
  }
#pragma unroll 1
  for (unsigned turn = 0; turn < kWarpSize; ++turn) {
    if (lane == turn && own.affected > 0) whole.add(own);
    __syncwarp();
  }
}

}  // namespace damage

// Whether the scan before this launch has left anything to search. All blocks get the same answer.
__device__ inline bool has_suspects(const DamageMemory& memory) { return memory.suspects.front() != 0; }

// For every thread of a DamageFinder::grid(), when there are suspects. One thread gets the result's size,
// once that lies behind the used bytes of `output` and the host can see it.
__device__ inline std::optional<std::size_t> search_damage(DamageMemory& memory, std::byte* output,
                                                           std::size_t output_bytes) {
  __shared__ cub::Uninitialized<damage::Findings> storage;
  damage::Findings& findings = storage.Alias();
  if (threadIdx.x == 0) damage::plan(memory, findings);
  __syncthreads();
  const std::uint32_t slots = findings.step.tensor_count * kDamageAxes;
#pragma unroll 1
  for (std::uint32_t slot = 0; slot < slots; ++slot) {
    const TensorSearch& tensor = findings.step.tensors[slot / kDamageAxes];
    if (slot % kDamageAxes < tensor.axis_count)
      damage::weigh(memory, tensor, tensor.axes[slot % kDamageAxes]);
  }
  if (!damage::finishes_last(memory)) return std::nullopt;

  for (std::uint32_t slot = threadIdx.x / kWarpSize; slot < slots; slot += kDamageThreads / kWarpSize) {
    const TensorSearch& tensor = findings.step.tensors[slot / kDamageAxes];
    if (slot % kDamageAxes >= tensor.axis_count) continue;
    damage::sum_up(memory, tensor.axes[slot % kDamageAxes],
                   findings.tensors[slot / kDamageAxes].axes[slot % kDamageAxes].slices);
  }
  if (threadIdx.x < kMaxDamaged) memory.suspects[threadIdx.x] = 0;
  __syncthreads();

  const std::size_t bytes = findings.step.tensor_count * sizeof(TensorDamage);
  // Whole words, since another process may have written the header.
  const std::size_t used = std::min<std::size_t>(ScanOutput(output, 0).header().used_bytes, output_bytes) / 8;
  const auto* words = reinterpret_cast<const std::uint64_t*>(findings.tensors.data());
  for (std::size_t word = threadIdx.x; word < bytes / 8; word += kDamageThreads) {
    reinterpret_cast<std::uint64_t*>(output)[used + word] = words[word];
  }
  __threadfence_system();
  __syncthreads();
  return threadIdx.x == 0 ? std::optional(bytes) : std::nullopt;
}

}  // namespace monitor::kernels::cuda
