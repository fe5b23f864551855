// The extremes and their indices, which go to the warp's summary. A warp's lanes share its extremes so far,
// and few chunks beat those, so few pay for finding an element. The whole warp calls these functions.
#pragma once

#include "kernels/cuda/scan_loads.cuh"
#include "kernels/cuda/scan_summary.cuh"

namespace monitor::kernels::cuda {

// The lowest among the lanes' `chosen` elements, of which there is at least one.
template <DType kType>
__device__ std::uint64_t lowest_ordinal(std::uint32_t chunk, typename Elements<kType>::Mask chosen) {
  using E = Elements<kType>;
  const unsigned element = first_of(chosen);  // past the last where there is none
  const unsigned position = (element / E::kPerVector * kWarpSize + threadIdx.x % kWarpSize) * E::kPerVector +
                            element % E::kPerVector;
  return std::uint64_t{chunk} * E::kPerChunk + warp_min(position) - block_task().lead;
}

// The same for a tensor that is not in order.
template <DType kType>
__device__ std::uint64_t lowest_walked_index(std::uint32_t chunk, typename Elements<kType>::Mask chosen) {
  using E = Elements<kType>;
  std::uint64_t lowest = kNoIndex;
  while (chosen != 0) {
    const unsigned element = first_of(chosen);
    const unsigned part = element % E::kPerVector;
    const Row row = row_at<kIndex>(first_ordinal<kType>(chunk, element / E::kPerVector) + part);
    lowest = std::min<std::uint64_t>(lowest, row.start);
    // Indices rise along a row, so its other elements in this vector cannot be lower.
    chosen &= ~(((typename E::Mask{2} << min(row.rest, E::kPerVector - 1 - part)) - 1) << element);
  }
  __syncwarp();
  return warp_min(lowest);
}

__device__ inline std::uint64_t& index_bound(std::uint32_t chunk) {
  return block().index_bounds[chunk % (kBlockWarps * kWarpSize)];
}

// Each lane works out, for one of the warp's next 32 chunks, an index that none of its elements is below.
// Returns the first chunk that is left without.
template <DType kType>
__device__ std::uint32_t bound_next_chunks(std::uint32_t chunk) {
  constexpr int kPerChunk = Elements<kType>::kPerChunk;
  const Task& task = block_task();
  const std::uint32_t own = chunk + lane_index() * kBlockWarps;
  const std::uint64_t first = std::uint64_t{own} * kPerChunk - task.lead;
  const std::uint64_t end = std::min(first + kPerChunk, task.count);
  index_bound(own) = own > 0 && first < end ? lowest_index_bound(block().walk, first, end - 1) : 0;
  __syncwarp();
  return chunk + kWarpSize * kBlockWarps;
}

// Whether the chunk may hold a lower index than `found`, which is from an earlier one.
__device__ inline bool may_precede(std::uint32_t chunk, std::uint64_t found) {
  return found == kNoIndex || (!block_task().in_order && index_bound(chunk) < found);
}

__device__ inline void store_index(std::uint64_t& field, std::uint64_t index) {
  __syncwarp();
  if (threadIdx.x % kWarpSize == 0) field = index;
  __syncwarp();
}

// Whether a lane's elements may change the extremes or their indices. It is also true where one is not
// finite.
template <typename Real>
__device__ bool reaches(Range<Real> range, Range<Real> best) {
  return !(range.min > best.min && range.max < best.max);
}

// The same for finite elements, but for ties in a tensor that is in order, where they never win.
template <typename Real>
__device__ bool matters(Range<Real> range, Range<Real> best) {
  return range.min < best.min || range.max > best.max || (reaches(range, best) && !block_task().in_order);
}

// `range` is that of the lane's `good` elements, of which the warp has some.
// index_of() gives the lowest index among the lanes' chosen elements.
template <DType kType, typename Real, typename IndexOf>
__device__ void track(std::uint32_t chunk, const Elements<kType>& elements,
                      typename Elements<kType>::Mask good, Range<Real> range, Range<Real>& best,
                      IndexOf index_of) {
  const Range<Real> met{warp_lowest(range.min), -warp_lowest(-range.max)};
  const auto find = [&](Real value, bool beats, bool ties, std::uint64_t& field) {
    if (!__all_sync(~0U, beats || (ties && may_precede(chunk, field)))) return;
    const std::uint64_t index = index_of(good & elements.equal_to(value));
    store_index(field, beats ? index : std::min(field, index));
  };
  Summary& summary = warp_summary();
  find(met.min, met.min < best.min, met.min == best.min, summary.argmin);
  find(met.max, met.max > best.max, met.max == best.max, summary.argmax);
  best = {met.min < best.min ? met.min : best.min, met.max > best.max ? met.max : best.max};
}

}  // namespace monitor::kernels::cuda
