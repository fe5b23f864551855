// What is done for each element: counting it, and summing its powers.
//
// A 16-bit element may cost about 13 instructions before the loop falls behind an H200's memory, so the
// arithmetic is float32 and free of branches. A lane sums its 16 or 32 elements, shifted and scaled by their
// own range where accuracy needs it, and only those sums go on to float64.
#pragma once

#include "kernels/cuda/scan_counts.cuh"

namespace monitor::kernels::cuda {

template <typename Real>
struct LaneSums {
  Real l1, s1, s2, s3, s4;
};

// Sums the powers of frame(element).
template <DType kType, typename Frame>
__device__ auto count_and_sum(const Elements<kType>& elements, Frame frame) {
  using E = Elements<kType>;
  using Real = E::Real;
  // Two chains keep the low sums within 16 roundings, which the promised 1e-6 allows.
  constexpr int kChains = E::kCount > 8 ? 2 : 1;
  Real l1[2] = {}, s1[2] = {}, s2[2] = {};
  Real s3 = 0;
  Real s4 = 0;
#pragma unroll
  for (int element = 0; element < E::kCount; ++element) {
    if (element % E::kPerWord == 0) count_word(elements, element / E::kPerWord);
    const Real d = frame(elements[element]);
    const Real square = d * d;
    const int chain = element % kChains;
    l1[chain] = element < kChains ? fabs(d) : l1[chain] + fabs(d);
    s1[chain] = element < kChains ? d : s1[chain] + d;
    s2[chain] = element < kChains ? square : fma(d, d, s2[chain]);
    s3 = fma(square, d, s3);
    s4 = fma(square, square, s4);
  }
  if constexpr (kChains == 1) return LaneSums<Real>{l1[0], s1[0], s2[0], s3, s4};
  return LaneSums<Real>{l1[0] + l1[1], s1[0] + s1[1], s2[0] + s2[1], s3, s4};
}

// Right for any finite values: measures from their origin, in a power of two that brings the largest near
// 1, so that fourth powers neither overflow nor vanish. Elements beyond `count` of them lie at the origin.
template <DType kType>
__device__ void add_framed(const Elements<kType>& elements, int count, Range<float> range, Sums& sums) {
  const std::uint32_t largest = __float_as_uint(range.largest_magnitude());
  const std::uint32_t exponent = kType == DType::float16 ? 127 : min(max(largest >> 23, 1U), 253U);
  const float scale = __uint_as_float((254 - exponent) << 23);
  const float origin = range.origin();
  const float shift = -origin * scale;
  const auto lane = count_and_sum(elements, [&](float value) { return fmaf(value, scale, shift); });

  const double unit = __hiloint2double(static_cast<int>((exponent + 1023 - 127) << 20), 0);
  const double unit2 = unit * unit;
  sums.l1_norm += lane.l1 * unit + count * fabs(static_cast<double>(origin));
  sums.moments.sums.add({origin, static_cast<double>(count), lane.s1 * unit, lane.s2 * unit2,
                         lane.s3 * unit2 * unit, lane.s4 * unit2 * unit2});
}

// Float64 has no wider type to go on to, so its sums keep a unit: that of the warp's `best` extremes, which
// only grows. Their origin is that of all the lane's elements so far.
__device__ inline void add_float64(const Elements<DType::float64>& elements, int count, Range<double> range,
                                   Range<double> best, Sums& sums) {
  count_subnormals(elements);
  if (const double unit = unit_for(best.largest_magnitude()); unit != sums.moments.unit)
    sums.moments.change_unit(unit);
  const double scale = inverse_of_unit(sums.moments.unit);
  const double origin = range.origin() * scale;
  const auto lane = count_and_sum(elements, [&](double value) { return fma(value, scale, -origin); });
  sums.l1_norm += (lane.l1 + count * fabs(origin)) * sums.moments.unit;

  PowerSums& all = sums.moments.sums;
  if (all.count > 0 && all.origin != 0) {
    const Range<double> both{std::min(origin, all.origin), std::max(origin, all.origin)};
    all.move_origin(both.origin());
  }
  all.add({origin, static_cast<double>(count), lane.s1, lane.s2, lane.s3, lane.s4});
}

// Gradients seldom need a frame: they lie on both sides of zero, and the largest so far is of a size whose
// fourth power fits. Whatever underflows beside that one does not matter.
template <typename Real>
__device__ bool needs_frame(Range<Real> range, Range<Real> best, const Sums& sums) {
  const Real largest = best.largest_magnitude();
  return range.is_one_sided() || (largest != 0 && largest < 0x1p-28F) || largest > 0x1p30F ||
         sums.moments.sums.origin != 0;
}

// Whether the dtype has a cheaper way for elements that need no frame.
template <DType kType>
inline constexpr bool kHasPlainSums = size_of(kType) == 2 || size_of(kType) == 4;

// Wider than FP8, the elements are finite, `best` includes them, and those beyond `count` lie at the origin.
template <DType kType, typename Real>
__device__ void add(Elements<kType>& elements, int count, Range<Real> range, Range<Real> best, bool framed,
                    Sums& sums) {
  using E = Elements<kType>;
  if (kHasPlainSums<kType> && !framed) {
    const auto lane = count_and_sum(elements, [](Real value) { return value; });
    sums.l1_norm += lane.l1;
    sums.moments.sums.add_aligned({0, static_cast<double>(count), lane.s1, lane.s2, lane.s3, lane.s4});
    return;
  }
  if (count == 0) return;
  elements.forget_decoded();
  if constexpr (E::kSize == 1) {  // the sums come from the counts
#pragma unroll
    for (int word = 0; word < E::kWords; ++word) count_word(elements, word);
  } else if constexpr (E::kSize == 8) {
    add_float64(elements, count, range, best, sums);
  } else {
    add_framed(elements, count, range, sums);
  }
}

}  // namespace monitor::kernels::cuda
