// What a thread knows of its result so far, for each goal. The work on each element is in float32 for all but
// float64, which consumer cards run at a small fraction of that speed.
#pragma once

#include "kernels/core/statistics.hpp"
#include "kernels/cuda/reduce/batch.cuh"

namespace monitor::kernels::cuda::reduce {

template <typename Real>
struct BatchSums {
  Real origin, s1, s2, s3, s4;

  [[nodiscard]] __device__ PowerSums widened(int count) const {
    return {origin, static_cast<double>(count), s1, s2, s3, s4};
  }
};

// The sums of x * scale. For a whole batch they are taken about the mean of its first quarter, which is near
// enough to the mean of all that at most two bits cancel later. A shorter one takes its first element, which
// costs three bits at most, and makes the repeats that pad it add nothing. The compiler drops the powers that
// nobody reads.
template <DType kType, int kCount, typename Real>
__device__ BatchSums<Real> sum_powers(const Batch<kType, kCount>& batch, Real scale) {
  constexpr int kFirst = kCount == kBatch ? kCount / 4 : 1;
  const Real origin = batch.template fold<0, kFirst>([=](Real x) { return x * scale; },
                                                     [](Real a, Real b) { return a + b; }) *
                      (Real{1} / kFirst);
  // Two of each, since an addition waits for the one before it and loses a little more the larger the sum.
  Real s1[2], s2[2], s3[2], s4[2];
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    const Real d = fma(batch.values[i], scale, -origin);
    const Real d2 = d * d;
    s1[i % 2] = i < 2 ? d : s1[i % 2] + d;
    s2[i % 2] = i < 2 ? d2 : fma(d, d, s2[i % 2]);
    s3[i % 2] = i < 2 ? d2 * d : fma(d2, d, s3[i % 2]);
    s4[i % 2] = i < 2 ? d2 * d2 : fma(d2, d2, s4[i % 2]);
  }
  return {origin, s1[0] + s1[1], s2[0] + s2[1], s3[0] + s3[1], s4[0] + s4[1]};
}

// Float32 and bfloat16. The others' fourth powers are all normal numbers in float32, or they are float64.
template <DType kType>
inline constexpr bool kNeedsScale = format_of(kType).exponent_bits == 8;

// The power of two that takes this magnitude to about 1.
__device__ inline float scale_for(float largest) {
  return __uint_as_float((254 - std::min(__float_as_uint(largest) >> 23, 253U)) << 23);
}

// Adds a batch whose magnitudes reach `largest`. Returns whether all its elements are finite.
template <DType kType, int kCount, typename Real>
__device__ bool add_moments(Moments& moments, const Batch<kType, kCount>& batch, Real largest) {
  if constexpr (kType == DType::float64) {
    const double unit = unit_for(largest);
    const BatchSums sums = sum_powers(batch, inverse_of_unit(unit));
    moments = merge(moments, {sums.widened(batch.count), unit});
    return std::isfinite(sums.s1);
  } else {
    const float scale = kNeedsScale<kType> ? scale_for(largest) : 1;
    const BatchSums sums = sum_powers(batch, scale);
    Moments added{sums.widened(batch.count), inverse_of_unit(scale)};
    added.change_unit(1);
    moments.sums.add(added.sums);
    return std::isfinite(sums.s1);
  }
}

template <DType kType, typename Goal>
struct Accumulator;

template <DType kType>
struct Accumulator<kType, SpreadGoal> {
  using Real = typename Element<kType>::Real;

  Moments moments;
  Real non_finite = 0;
  float scale = 1;  // of the moments' values, where kNeedsScale

  template <int kCount>
  __device__ void add(const Batch<kType, kCount>& batch, const Cursor&, const Plan&, const SpreadGoal&) {
    if constexpr (kNeedsScale<kType>) {
      add_at_last_scale(batch);
    } else if (!add_moments(moments, batch, batch.largest_magnitude())) {
      add_non_finite(batch);
    }
  }

  [[nodiscard]] __device__ Spread partial() const {
    Moments unscaled = moments;
    if constexpr (kNeedsScale<kType>) {
      unscaled.unit = inverse_of_unit(scale);
      unscaled.change_unit(1);
    }
    return Spread::of(unscaled, non_finite);
  }

 private:
  // Finding each batch's own scale would cost a sixth more, and the last one nearly always serves.
  template <int kCount>
  __device__ void add_at_last_scale(const Batch<kType, kCount>& batch) {
    BatchSums sums = sum_powers(batch, scale);
    if (__builtin_expect(!(sums.s2 > 0x1p-100F && sums.s2 < INFINITY), false)) {
      const float largest = batch.largest_magnitude();
      if (largest > 0 && scale_for(largest) != scale) {
        moments.unit = inverse_of_unit(scale);
        scale = scale_for(largest);
        moments.change_unit(inverse_of_unit(scale));
        sums = sum_powers(batch, scale);
      }
      if (!std::isfinite(sums.s1)) add_non_finite(batch);
    }
    moments.sums.add(sums.widened(batch.count));
  }

  // Scaled down, the batch's finite elements cannot add up to an infinity of their own.
  template <int kCount>
  __device__ void add_non_finite(const Batch<kType, kCount>& batch) {
#pragma unroll
    for (const Real value : batch.values) non_finite = fma(value, Real{0.5} / kCount, non_finite);
  }
};

template <DType kType>
struct Accumulator<kType, StatisticsGoal> {
  using Real = typename Element<kType>::Real;

  Moments moments;
  Real min = INFINITY;
  Real max = -INFINITY;

  template <int kCount>
  __device__ void add(const Batch<kType, kCount>& batch, const Cursor&, const Plan&,
                      const StatisticsGoal& goal) {
    const Real low = batch.min();
    const Real high = batch.max();
    min = min_or_nan(min, low);
    max = max_or_nan(max, high);
    if (goal.needs_moments()) add_moments(moments, batch, fmax(fabs(low), fabs(high)));
  }

  [[nodiscard]] __device__ Statistics partial() const { return {moments, min, max}; }
};

template <DType kType>
struct Accumulator<kType, ExtremeGoal> {
  using Real = typename Element<kType>::Real;

  Real key = -INFINITY;
  std::uint64_t index = kNoIndex;
  typename Element<kType>::Bits bits = 0;

  // Indices rise along a batch, but in a permuted tensor not from one batch to the next.
  template <int kCount>
  __device__ void add(const Batch<kType, kCount>& batch, const Cursor& cursor, const Plan& plan,
                      const ExtremeGoal& goal) {
    const Real best_key = batch.key(goal.smallest);
    const Real best = goal.smallest ? -best_key : best_key;
    if (!wins(best_key, cursor.index, key, index)) return;
    int place = batch.find([=](Real x) { return x == best; });
    if (__builtin_expect(is_not_a_number(best), false))
      place = batch.find([](Real x) { return is_not_a_number(x); });
    const std::uint64_t best_index = cursor.index + place * plan.line.advance_label;
    if (!wins(best_key, best_index, key, index)) return;
    key = best_key;
    index = best_index;
    bits = element_at<kType>(cursor.address + place * plan.line.advance_bytes);
  }

  [[nodiscard]] __device__ Extreme partial() const { return {key, index, bits}; }
};

// Adds `count` whole batches of a line, from the cursor on.
template <DType kType, typename Goal>
__device__ void add_batches(Accumulator<kType, Goal>& accumulator, Cursor cursor, int count, const Plan& plan,
                            const Goal& goal) {
#pragma unroll 1
  for (; count > 0; --count, cursor.address += plan.leap_bytes) {
    accumulator.add(Batch<kType, kBatch>(cursor.address, plan), cursor, plan, goal);
  }
}

// Finding an element's place costs more than comparing it, so only the best batch is searched.
template <DType kType>
__device__ void add_batches(Accumulator<kType, ExtremeGoal>& accumulator, Cursor cursor, int count,
                            const Plan& plan, const ExtremeGoal& goal) {
  if (count > 1) {
    typename Element<kType>::Real best_key = -INFINITY;
    int best = 0;
    const std::byte* address = cursor.address;
#pragma unroll 1
    for (int batch = 0; batch < count; ++batch, address += plan.leap_bytes) {
      const auto key = key_of_batch<kType>(address, plan, goal.smallest);
      best = outranks(key, best_key) ? batch : best;
      best_key = max_or_nan(best_key, key);
    }
    cursor.advance(plan.leap_bytes, plan.leap_label, best);
    if (!wins(best_key, cursor.index, accumulator.key, accumulator.index)) return;
  }
  accumulator.add(Batch<kType, kBatch>(cursor.address, plan), cursor, plan, goal);
}

// A block's few merges each wait for the last, so those that can afford it go without a division.
template <DType kType>
__device__ Moments merge_in_block(Moments a, const Moments& b) {
  if constexpr (kType == DType::float64) return merge(a, b);
  if (b.count() > 0) a.sums.add(b.sums);
  return a;
}

template <DType kType>
__device__ Spread merge_in_block(const Spread& a, const Spread& b) {
  return Spread::of(merge_in_block<kType>(a.moments(), b.moments()), a.non_finite + b.non_finite);
}

template <DType kType>
__device__ Statistics merge_in_block(const Statistics& a, const Statistics& b) {
  return {merge_in_block<kType>(a.moments, b.moments), min_or_nan(a.min, b.min), max_or_nan(a.max, b.max)};
}

template <DType kType>
__device__ Extreme merge_in_block(const Extreme& a, const Extreme& b) {
  return merge(a, b);
}

}  // namespace monitor::kernels::cuda::reduce
