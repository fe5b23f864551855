// One lane's share of a chunk, held in registers as it was stored, and what depends on its dtype.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <type_traits>

#include "kernels/cuda/scan_tables.hpp"

namespace monitor::kernels::cuda {

// The bins of the non-finite exponent never hold a value, so they keep the other counts.
inline constexpr std::uint32_t kPosInfBin = kFirstNonFiniteBin;
inline constexpr std::uint32_t kNegInfBin = kNegativeBin | kFirstNonFiniteBin;
inline constexpr std::uint32_t kNanBin = kPosInfBin + 1;
inline constexpr std::uint32_t kZeroBin = kBins - 1;

__device__ inline std::uint32_t bin_or_zero_bin(float value) {
  return value == 0 ? kZeroBin : bin_of(__float_as_uint(value));
}

__device__ inline float max_or_nan(float a, float b) {
#if __CUDA_ARCH__ >= 800
  float result;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
  return result;
#else
  return a > b || a != a ? a : b;
#endif
}

// `max` is NaN if any element is.
struct Range {
  float min;
  float max;
};

template <DType kType>
struct Elements {
  static constexpr int kSize = size_of(kType);
  static constexpr int kPerWord = 4 / kSize;
  static constexpr int kPerVector = kVectorBytes / kSize;
  static constexpr int kPerChunk = kChunkBytes / kSize;
  static constexpr int kCount = kLaneVectors * kPerVector;
  static constexpr int kWords = kCount / kPerWord;
  using Bits = std::conditional_t<kSize == 4, std::uint32_t, std::uint16_t>;
  using Pair = std::conditional_t<kType == DType::float16, __half2, __nv_bfloat162>;

  std::uint32_t words[kWords];

  __device__ static float decode(std::uint32_t word, int half = 0) {
    if constexpr (kType == DType::float32) {
      return __uint_as_float(word);
    } else if constexpr (kType == DType::bfloat16) {
      return __uint_as_float(half == 0 ? word << 16 : word & 0xFFFF0000U);
    } else {
      return half == 0 ? __low2float(as_pair(word)) : __high2float(as_pair(word));
    }
  }

  // `value` must be representable.
  __device__ static std::uint32_t encode(float value) {
    if constexpr (kType == DType::float16) return __half_as_ushort(__float2half(value));
    return __float_as_uint(value) >> (32 - 8 * kSize);
  }

  __device__ static Pair as_pair(std::uint32_t word) {
    Pair pair;
    memcpy(static_cast<void*>(&pair), &word, sizeof(word));
    return pair;
  }

  __device__ float operator[](int element) const {
    return decode(words[element / kPerWord], element % kPerWord);
  }

  __device__ void set(int element, std::uint32_t bits) {
    std::uint32_t& word = words[element / kPerWord];
    word = kSize == 4 ? bits : __byte_perm(word, bits, element % 2 == 0 ? 0x3254 : 0x5410);
  }

  __device__ void set_vector(int vector, uint4 loaded) {
    words[4 * vector] = loaded.x;
    words[4 * vector + 1] = loaded.y;
    words[4 * vector + 2] = loaded.z;
    words[4 * vector + 3] = loaded.w;
  }

  // Has the compiler decode the words again, which is cheaper than spilling 32 decoded values.
  __device__ void forget_decoded() {
#pragma unroll
    for (std::uint32_t& word : words) asm volatile("" : "+r"(word));
  }

  __device__ Range range() const {
#if __CUDA_ARCH__ >= 800
    if constexpr (kSize == 2) {
      Pair low = as_pair(words[0]);
      Pair high = low;
#pragma unroll
      for (int word = 1; word < kWords; ++word) {
        low = __hmin2(low, as_pair(words[word]));
        high = __hmax2_nan(high, as_pair(words[word]));
      }
      return {fminf(__low2float(low), __high2float(low)), max_or_nan(__low2float(high), __high2float(high))};
    }
#endif
    Range found{(*this)[0], (*this)[0]};
#pragma unroll
    for (int element = 1; element < kCount; ++element) {
      found = {fminf(found.min, (*this)[element]), max_or_nan(found.max, (*this)[element])};
    }
    return found;
  }

  // Adds one word's elements to the block's histogram. Increments by exactly 1 matter: the hardware
  // combines those of a warp that hit the same bin, so constant data is no slower than random data.
  __device__ void count_word(int word, std::uint32_t* table) const {
    if constexpr (kType == DType::float32) {
      atomicAdd(&table[bin_or_zero_bin(decode(words[word]))], 1);
    } else if constexpr (kType == DType::float16) {
      atomicAdd(&table[bin_of(__float_as_uint(decode(words[word], 0)))], 1);
      atomicAdd(&table[bin_of(__float_as_uint(decode(words[word], 1)))], 1);
    } else {
      // Both bins at once: (word | all ones for a zero) & the bins' bits. Written as one operation, since the
      // compiler would mask each half again.
      std::uint32_t bins;
      asm("lop3.b32 %0, %1, %2, 0xFFF0FFF0, 0xA8;"
          : "=r"(bins)
          : "r"(words[word]), "r"(__heq2_mask(as_pair(words[word]), as_pair(0))));
      auto* bytes = reinterpret_cast<char*>(table);
      atomicAdd(reinterpret_cast<std::uint32_t*>(bytes + (bins >> 18)), 1);
      atomicAdd(reinterpret_cast<std::uint32_t*>(bytes + (__byte_perm(bins, 0, 0x1044) >> 18)), 1);
    }
  }
};

// Whether a bin of a finished table counts zeros. No other float16 is small enough for the first bins.
__device__ inline bool counts_zeros(std::uint32_t bin, DType dtype) {
  return bin == kZeroBin || (dtype == DType::float16 && bin % kNegativeBin == 0);
}

template <typename Function>
__device__ auto with_scanned_dtype(DType dtype, Function function) {
  if (dtype == DType::float32) return function(std::integral_constant<DType, DType::float32>{});
  if (dtype == DType::float16) return function(std::integral_constant<DType, DType::float16>{});
  return function(std::integral_constant<DType, DType::bfloat16>{});
}

}  // namespace monitor::kernels::cuda
