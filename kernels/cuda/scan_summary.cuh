// Merging the threads' summaries. The order is fixed, so the bits repeat. The merges go field by field and
// skip what all lanes agree on, since the last of them are the time that the memory stands idle.
#pragma once

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include <concepts>
#include <cub/util_ptx.cuh>

#include "kernels/cuda/scan_block.cuh"

namespace monitor::kernels::cuda {

// All lanes get the result.
template <typename T, typename Operation>
__device__ T warp_reduce(T value, Operation operation) {
  namespace groups = cooperative_groups;
  return groups::reduce(groups::tiled_partition<kWarpSize>(groups::this_thread_block()), value, operation);
}

template <typename T>
__device__ T warp_sum(T value) {
  return warp_reduce(value, cooperative_groups::plus<T>());
}

template <typename T>
__device__ T warp_min(T value) {
  return warp_reduce(value, cooperative_groups::less<T>());
}

// Several sums side by side, so that their shuffles overlap, over the first `lanes` lanes.
template <typename... Ts>
__device__ void sum_in_warp(int lanes, Ts&... values) {
#pragma unroll 1
  for (int distance = 1; distance < lanes; distance *= 2)
    ((values += __shfl_xor_sync(~0U, values, distance)), ...);
}

// The hardware reduces 32-bit integers in one instruction.
__device__ inline std::uint64_t warp_min(std::uint64_t value) {
  const auto own = static_cast<std::uint32_t>(value >> 32);
  const std::uint32_t high = warp_min(own);
  return std::uint64_t{high} << 32 | warp_min(own == high ? static_cast<std::uint32_t>(value) : ~0U);
}

// Through integers that sort as the numbers do. No value is NaN.
template <std::floating_point Real>
__device__ Real warp_lowest(Real value) {
  using Bits = std::conditional_t<sizeof(Real) == 8, std::uint64_t, std::uint32_t>;
  constexpr Bits kSign = Bits{1} << (8 * sizeof(Bits) - 1);
  const auto bits = __builtin_bit_cast(Bits, value);
  const Bits key = warp_min((bits & kSign) != 0 ? ~bits : bits | kSign);
  return __builtin_bit_cast(Real, (key & kSign) != 0 ? key & ~kSign : ~key);
}

// Brings the lanes' moments to the largest of their units, and to their common mean as the origin.
__device__ inline Moments aligned_in_warp(Moments own) {
  PowerSums& sums = own.sums;
  const unsigned filled = __ballot_sync(~0U, sums.count > 0);
  if (filled == 0) return {};
  const double unit = -warp_lowest(-own.least_unit());
  if (own.least_unit() != 0) own.change_unit(unit);
  own.unit = unit != 0 ? unit : 1;
  const double first = __shfl_sync(~0U, sums.origin, __ffs(static_cast<int>(filled)) - 1);
  double pull = sums.pull_from(first);
  double count = sums.count;
  sum_in_warp(kWarpSize, pull, count);
  sums.move_origin(first + pull * __fdividef(1, static_cast<float>(count)));  // near enough, and no call
  return own;
}

// The lanes from `filled` on must be empty, and may get no result.
__device__ inline Sums merge_warp(Sums own, int filled = kWarpSize) {
  Moments& moments = own.moments;
  if (__any_sync(~0U, moments.sums.origin != 0 || moments.unit != 1)) moments = aligned_in_warp(moments);
  PowerSums& sums = moments.sums;
  sum_in_warp(filled, sums.count, sums.s1, sums.s2, sums.s3, sums.s4, own.l1_norm);
  return own;
}

__device__ inline Summary merge_warp(const Summary& own, int filled) {
  const double lowest = warp_lowest(own.min);
  const double highest = -warp_lowest(-own.max);
  return {merge_warp(own.sums, filled),
          lowest,
          highest,
          warp_min(own.min == lowest ? own.argmin : kNoIndex),
          warp_min(own.max == highest ? own.argmax : kNoIndex),
          warp_min(own.first_non_finite)};
}

// Only the first lane gets the result.
__device__ inline Totals merge_warp(const Totals& own, int filled) {
  if (__any_sync(~0U, own.non_finite_count != 0 || own.squares.unit != 1)) {
    Totals sum = own;
#pragma unroll 1
    for (int distance = 1; distance < filled; distance *= 2) {
      sum = merge(sum, cub::ShuffleDown<kWarpSize>(sum, distance, kWarpSize - 1, ~0U));
    }
    return sum;
  }
  return {.tensor_count = warp_sum(static_cast<std::uint32_t>(own.tensor_count)),
          .squares = {warp_sum(own.squares.sum)}};
}

// One warp merges any number of parts.
template <typename T>
__device__ void merge_parts(const T* parts, std::uint32_t count, T& result) {
  T own;
  std::uint32_t first = 0;
  do {  // after the first round, the first lane carries what is merged so far
    const std::uint32_t part = first + lane_index();
    if (first == 0 || lane_index() > 0) own = part < count ? parts[part] : T{};
    own = merge_warp(own, min(count, kWarpSize));
    first += kWarpSize - 1;
  } while (first + 1 < count);
  __syncwarp();  // the result may be one of the parts
  if (lane_index() == 0) result = own;
}

// The whole block merges them, through `warps`. The result is the first thread's to read.
template <typename T>
__device__ void merge_in_block(const T* parts, std::uint32_t count, T* warps, T& result) {
  const std::uint32_t share = (count + kBlockWarps - 1) / kBlockWarps;
  const std::uint32_t first = min(warp_index() * share, count);
  if (count > kWarpSize) {
    merge_parts(parts + first, min(share, count - first), warps[warp_index()]);
    __syncthreads();
  }
  if (warp_index() == 0)
    merge_parts(count > kWarpSize ? warps : parts, count > kWarpSize ? kBlockWarps : count, result);
}

}  // namespace monitor::kernels::cuda
