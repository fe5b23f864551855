// A block's counts, in shared memory.
#pragma once

#include "kernels/cuda/scan_block.cuh"
#include "kernels/cuda/scan_elements.cuh"

namespace monitor::kernels::cuda {

// The bins of the non-finite exponent never hold a value, so they keep the other counts.
inline constexpr std::uint32_t kPosInfBin = kFirstNonFiniteBin;
inline constexpr std::uint32_t kNanBin = kPosInfBin + 1;
inline constexpr std::uint32_t kSubnormalBin =
    kNanBin + 1;  // of float64, whose subnormals are binned as well
inline constexpr std::uint32_t kZeroBin = kBins - 1;

// No other float16 is small enough for the first bins, so its zeros need no test of their own.
__device__ inline bool counts_zeros(std::uint32_t bin, DType dtype) {
  return bin == kZeroBin || (dtype == DType::float16 && bin % kNegativeBin == 0);
}

// `value` is not NaN.
template <DType kType>
__device__ std::uint32_t bin_for(typename Element<kType>::Real value) {
  if (kType != DType::float16 && value == 0) return kZeroBin;
  if constexpr (kType == DType::float64) {
    return bin_of(__float_as_uint(__double2float_rz(value)));
  } else {
    return bin_of(__float_as_uint(value));
  }
}

// Counts `copies` of one element, or takes them back if that is negative.
template <DType kType>
__device__ void count_copies(typename Element<kType>::Bits bits, int copies) {
  using One = Element<kType>;
  if constexpr (One::kSize == 1) {
    atomicAdd(&block().byte_counts[bits][lane_index()], copies);
  } else {
    const auto value = One::decode(bits);
    atomicAdd(&block().table[isnan(value) ? kNanBin : bin_for<kType>(value)], copies);
    if (kType == DType::float64 && value != 0 && fabs(value) < smallest_normal(kType)) {
      atomicAdd(&block().table[kSubnormalBin], copies);
    }
  }
}

// Counts one word's elements: finite ones, or any FP8. Increments by exactly 1 matter: the hardware combines
// those of a warp that hit the same bin, so constant data is no slower than random data.
template <DType kType>
__device__ void count_word(const Elements<kType>& elements, int place) {
  using E = Elements<kType>;
  const auto word = elements.words[place];
  const auto count_at = [&](std::uint32_t offset) {
    atomicAdd(reinterpret_cast<std::uint32_t*>(reinterpret_cast<char*>(block().table) + offset), 1);
  };
  if constexpr (E::kSize == 1) {
    // Each lane has a bank to itself. A dot product picks the byte, scales it and adds the lane's offset.
#pragma unroll
    for (int byte = 0; byte < 4; ++byte) {
      count_at(__dp4a(word, (4U * kWarpSize) << 8 * byte, threadIdx.x % kWarpSize * 4));
    }
  } else if constexpr (kType == DType::bfloat16) {
    // Both bins at once: (word | all ones for a zero) & the bins' bits. Written as one operation, since the
    // compiler would mask each half again.
    std::uint32_t bins;
    asm("lop3.b32 %0, %1, %2, 0xFFF0FFF0, 0xA8;"
        : "=r"(bins)
        : "r"(word), "r"(__heq2_mask(as_pair<__nv_bfloat162>(word), as_pair<__nv_bfloat162>(0))));
    count_at(bins >> 18);
    count_at(__byte_perm(bins, 0, 0x1044) >> 18);
  } else {
#pragma unroll
    for (int part = 0; part < E::kPerWord; ++part) {
      atomicAdd(&block().table[bin_for<kType>(elements[place * E::kPerWord + part])], 1);
    }
  }
}

// Goes with count_word().
__device__ inline void count_subnormals(const Elements<DType::float64>& elements) {
  using One = Element<DType::float64>;
  if (const std::uint32_t small = elements.matching(0, One::kFirstNonFinite); small != 0) {
    atomicAdd(&block().table[kSubnormalBin], count_of(small & ~elements.matching(0, One::kMagnitude)));
  }
}

// Turns the block's counts of byte values into counts of bins. Returns the sums of the thread's own value,
// so FP8 needs no arithmetic for each element.
template <DType kType>
__device__ Sums bin_byte_counts() {
  static_assert(kBlockThreads == 256);
  __syncthreads();
  std::uint32_t count = 0;
#pragma unroll
  for (unsigned quad = 0; quad < kWarpSize / 4; ++quad) {  // staggered, to spread over the banks
    const uint4 part = reinterpret_cast<const uint4*>(
        block().byte_counts[threadIdx.x])[(quad + threadIdx.x) % (kWarpSize / 4)];
    count += part.x + part.y + part.z + part.w;
  }
  __syncthreads();
  clear_in_block<sizeof(BlockMemory::table)>(block().table);
  __syncthreads();

  const float value = Element<kType>::decode(threadIdx.x);
  atomicAdd(&block().table[isnan(value) ? kNanBin : bin_for<kType>(value)], count);
  if (count == 0 || !isfinite(value)) return {};
  const auto copies = static_cast<double>(count);
  return {{{value, copies}}, copies * fabsf(value)};
}

}  // namespace monitor::kernels::cuda
