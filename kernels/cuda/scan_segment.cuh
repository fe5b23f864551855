// The hot loop: one block reads one segment into its histogram and a Summary for each thread.
//
// A 16-bit element may cost about 13 instructions before the loop falls behind an H200's memory, so
// everything done for each element is float32 and free of branches. A lane sums its 16 or 32 elements,
// shifted and scaled by their own range where accuracy needs it, and only those sums go on to float64.
#pragma once

#include <cfloat>
#include <cmath>

#include "kernels/cuda/permuted.cuh"

namespace monitor::kernels::cuda {

// The point of a range that is nearest to zero. Measuring from it never makes a value larger, and leaves
// only the spread when the mean dwarfs it.
__device__ inline float origin_of(Range range) { return fminf(fmaxf(0.0F, range.min), range.max); }

// Counts the non-finite elements, then overwrites them and the missing ones with the origin of the others,
// where they add nothing to any sum. Returns a bit for each real element that remains.
template <DType kType>
__device__ std::uint32_t drop_bad(Elements<kType>& elements, std::uint32_t present, Range& range,
                                  std::uint32_t* table) {
  using E = Elements<kType>;
  std::uint32_t good = 0;
  int pos_infs = 0;
  int neg_infs = 0;
#pragma unroll
  for (int element = 0; element < E::kCount; ++element) {
    const float value = elements[element];  // zero where missing
    if (fabsf(value) <= FLT_MAX) good |= 1U << element;
    if (value == INFINITY) ++pos_infs;
    if (value == -INFINITY) ++neg_infs;
  }
  const int nans = E::kCount - __popc(good) - pos_infs - neg_infs;
  if (nans > 0) atomicAdd(&table[kNanBin], nans);
  if (pos_infs > 0) atomicAdd(&table[kPosInfBin], pos_infs);
  if (neg_infs > 0) atomicAdd(&table[kNegInfBin], neg_infs);

  good &= present;
  range = {INFINITY, -INFINITY};
  if (good == 0) return 0;
  elements.forget_decoded();
#pragma unroll
  for (int element = 0; element < E::kCount; ++element) {
    if ((good >> element & 1U) != 0)
      range = {fminf(range.min, elements[element]), fmaxf(range.max, elements[element])};
  }
  const float origin = origin_of(range);
#pragma unroll
  for (int element = 0; element < E::kCount; ++element) {
    if ((good >> element & 1U) == 0) elements.set(element, E::encode(origin));
  }
  elements.forget_decoded();
  const std::uint32_t origin_bin =
      kType == DType::float16 ? bin_of(__float_as_uint(origin)) : bin_or_zero_bin(origin);
  atomicSub(&table[origin_bin], E::kCount - __popc(good));
  return good;
}

__device__ inline void track_extremes(Range range, std::uint32_t chunk, Summary& summary) {
  track_min(range.min, chunk, summary);
  track_max(range.max, chunk, summary);
}

struct LaneSums {
  float l1, s1, s2, s3, s4;
};

// Counts the elements in the histogram, and sums the powers of frame(element).
template <DType kType, typename Frame>
__device__ LaneSums count_and_sum(const Elements<kType>& elements, std::uint32_t* table, Frame frame) {
  using E = Elements<kType>;
  // Two chains keep the low sums within 16 roundings, which the promised 1e-6 allows.
  float l1[2], s1[2], s2[2];
  float s3 = 0;
  float s4 = 0;
#pragma unroll
  for (int element = 0; element < E::kCount; ++element) {
    if (element % E::kPerWord == 0) elements.count_word(element / E::kPerWord, table);
    const float d = frame(elements[element]);
    const float square = __fmul_rn(d, d);
    const int chain = element % 2;
    l1[chain] = element < 2 ? fabsf(d) : l1[chain] + fabsf(d);
    s1[chain] = element < 2 ? d : s1[chain] + d;
    s2[chain] = element < 2 ? square : fmaf(d, d, s2[chain]);
    s3 = fmaf(square, d, s3);
    s4 = fmaf(square, square, s4);
  }
  return {l1[0] + l1[1], s1[0] + s1[1], s2[0] + s2[1], s3, s4};
}

__device__ inline std::uint32_t largest_magnitude_bits(float min, float max) {
  return __float_as_uint(fmaxf(fabsf(min), fabsf(max)));
}

// Right for any finite values: measures from their origin, in a power of two that brings the largest near
// 1, so that fourth powers neither overflow nor vanish.
template <DType kType>
__device__ void add_framed(const Elements<kType>& elements, int count, Range range, Summary& summary,
                           std::uint32_t* table) {
  const std::uint32_t largest = largest_magnitude_bits(range.min, range.max);
  const std::uint32_t exponent = kType == DType::float16 ? 127 : min(max(largest >> 23, 1U), 253U);
  const float scale = __uint_as_float((254 - exponent) << 23);
  const float origin = origin_of(range);
  const float shift = -origin * scale;
  const LaneSums lane =
      count_and_sum(elements, table, [&](float value) { return fmaf(value, scale, shift); });

  const double unit = __hiloint2double(static_cast<int>((exponent + 1023 - 127) << 20), 0);
  const double unit2 = unit * unit;
  summary.l1_norm += lane.l1 * unit + count * fabs(static_cast<double>(origin));
  summary.sums.add({origin, static_cast<double>(count), lane.s1 * unit, lane.s2 * unit2,
                    lane.s3 * unit2 * unit, lane.s4 * unit2 * unit2});
}

// Gradients seldom need a frame: they lie on both sides of zero, and the largest so far is of a size whose
// fourth power fits. Whatever underflows beside that one does not matter.
__device__ inline bool needs_frame(Range range, const Summary& summary) {
  constexpr std::uint32_t kSmall = (127 - 30) << 23;
  constexpr std::uint32_t kLarge = (127 + 30) << 23;
  const std::uint32_t largest = largest_magnitude_bits(summary.min, summary.max);
  return range.min > 0 || range.max < 0 || largest - 1 < kSmall || largest > kLarge ||
         summary.sums.origin != 0;
}

template <DType kType>
__device__ void add_plain(const Elements<kType>& elements, Summary& summary, std::uint32_t* table) {
  const LaneSums lane = count_and_sum(elements, table, [](float value) { return value; });
  summary.l1_norm += lane.l1;
  summary.sums.add_aligned({0, Elements<kType>::kCount, lane.s1, lane.s2, lane.s3, lane.s4});
}

__device__ inline bool is_finite(Range range) { return range.min >= -FLT_MAX && range.max <= FLT_MAX; }

// Takes any chunks. It is a function of its own so that its registers are not the fast loop's.
template <DType kType>
__device__ __noinline__ Summary scan_carefully(const Task& task, std::uint32_t chunk, std::uint32_t end_chunk,
                                               Summary summary, std::uint32_t* table) {
  using E = Elements<kType>;
  constexpr std::uint32_t kAll = ~0U >> (32 - E::kCount);
  __builtin_assume(__isShared(table));
  const bool permuted = task.order == Order::permuted;
  const std::uint32_t end_whole = end_of_whole_chunks<kType>(task);
  const std::byte* lane_base = lane_base_of<kType>(task);
  for (; chunk < end_chunk; chunk += kBlockWarps) {
    E elements;
    std::uint32_t present = kAll;
    if (chunk > 0 && chunk < end_whole) {
      elements = load_whole<kType>(lane_base, chunk);
    } else {
      present = load_ragged(task, chunk, elements);
    }
    Range range = elements.range();
    std::uint32_t good = present;
    if (present != kAll || !is_finite(range)) good = drop_bad(elements, present, range, table);
    if (good != present) {
      const std::uint32_t at = permuted ? lowest_index<kType>(task, chunk, present & ~good) : chunk;
      summary.first_bad_at = min(summary.first_bad_at, at);
    }
    if (permuted) {
      track_permuted(task, chunk, elements, good, range, summary);
    } else if (good != 0) {
      track_extremes(range, chunk, summary);
    }
    if (good != 0) add_framed(elements, __popc(good), range, summary, table);
    __syncwarp();
  }
  return summary;
}

// Each warp takes whole, row-major, finite chunks for as long as it meets them, then the rest carefully.
template <DType kType>
__device__ Summary scan_segment(const Task& task, Segment segment, std::uint32_t* table) {
  using E = Elements<kType>;
  std::uint32_t chunk = segment.first_chunk + threadIdx.x / kWarpSize;
  const bool starts_fast = task.order == Order::row_major && (chunk > 0 || task.lead == 0);
  const std::uint32_t end_whole = starts_fast ? min(segment.end_chunk, end_of_whole_chunks<kType>(task)) : 0;
  const std::byte* lane_base = lane_base_of<kType>(task);

  Summary summary = empty_summary();
#pragma unroll 1
  for (; chunk < end_whole; chunk += kBlockWarps) {
    E elements = load_whole<kType>(lane_base, chunk);
    const Range range = elements.range();
    if (!__all_sync(~0U, is_finite(range))) break;
    track_extremes(range, chunk, summary);
    if (__any_sync(~0U, needs_frame(range, summary))) {
      elements.forget_decoded();
      add_framed(elements, E::kCount, range, summary, table);
    } else {
      add_plain(elements, summary, table);
    }
  }
  if (chunk >= segment.end_chunk) return summary;
  return scan_carefully<kType>(task, chunk, segment.end_chunk, summary, table);
}

}  // namespace monitor::kernels::cuda
