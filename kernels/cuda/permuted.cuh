// Logical indices in a permuted tensor. They cost divisions, so they are worked out only for the elements
// that equal or beat the best that their warp has seen.
#pragma once

#include "kernels/cuda/loads.cuh"
#include "kernels/cuda/summary.cuh"

namespace monitor::kernels::cuda {

// Among this lane's elements whose bits are set in `chosen`.
template <DType kType>
__device__ __noinline__ std::uint32_t lowest_index(const Task& task, std::uint32_t chunk,
                                                   std::uint32_t chosen) {
  constexpr std::uint32_t kPerVector = Elements<kType>::kPerVector;
  const std::uint32_t row_length = task.layout.shape[task.layout.rank - 1];
  std::uint32_t lowest = kNowhere;
  while (chosen != 0) {
    const std::uint32_t element = __ffs(static_cast<int>(chosen)) - 1;
    const std::uint32_t offset = ordinal_of<kType>(task, chunk, element);
    lowest = min(lowest, static_cast<std::uint32_t>(task.layout.offset_of(offset)));
    // Indices rise along a row, so its other elements in this vector cannot be lower.
    const std::uint32_t run = min(row_length - offset % row_length, kPerVector - element % kPerVector);
    chosen &= ~(((1U << run) - 1) << element);
  }
  return lowest;
}

template <DType kType>
__device__ std::uint32_t elements_equal_to(Elements<kType>& elements, float value) {
  std::uint32_t equal = 0;
  elements.forget_decoded();
#pragma unroll
  for (int element = 0; element < Elements<kType>::kCount; ++element) {
    if (elements[element] == value) equal |= 1U << element;
  }
  elements.forget_decoded();
  return equal;
}

// The whole warp calls it. `range` is that of the lane's `good` elements.
template <DType kType>
__device__ void track_permuted(const Task& task, std::uint32_t chunk, Elements<kType>& elements,
                               std::uint32_t good, Range range, Summary& summary) {
  const float lowest = warp_min(fminf(range.min, summary.min));
  const float highest = -warp_min(-fmaxf(range.max, summary.max));
  if (good == 0) return;
  if (range.min == lowest) {
    track_min(lowest, lowest_index<kType>(task, chunk, good & elements_equal_to(elements, lowest)), summary);
  }
  if (range.max == highest) {
    track_max(highest, lowest_index<kType>(task, chunk, good & elements_equal_to(elements, highest)),
              summary);
  }
}

}  // namespace monitor::kernels::cuda
