// One lane's share of a chunk, held in registers as it was stored.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "kernels/core/element.hpp"
#include "kernels/core/extreme.hpp"
#include "kernels/cuda/scan_tables.hpp"

namespace monitor::kernels::cuda {

// If an element is not finite, neither is the range, and a NaN shows in `max`.
template <typename Real>
struct Range {
  Real min = INFINITY;
  Real max = -INFINITY;

  [[nodiscard]] __device__ bool is_finite() const {
    return min >= std::numeric_limits<Real>::lowest() && max <= std::numeric_limits<Real>::max();
  }
  [[nodiscard]] __device__ bool is_one_sided() const { return min > 0 || max < 0; }
  [[nodiscard]] __device__ Real largest_magnitude() const { return -min > max ? fabs(min) : fabs(max); }

  // The point nearest to zero. Measuring from it never makes a value larger, and leaves only the spread when
  // the mean dwarfs it.
  [[nodiscard]] __device__ Real origin() const { return min > 0 ? min : max < 0 ? max : 0; }
};

template <typename Pair>
__device__ Pair as_pair(std::uint32_t word) {
  Pair pair;
  memcpy(static_cast<void*>(&pair), &word, sizeof(word));
  return pair;
}

template <DType kType>
struct Elements {
  using One = Element<kType>;
  using Bits = One::Bits;
  using Real = One::Real;
  using Word = std::conditional_t<One::kSize == 8, std::uint64_t, std::uint32_t>;
  using Mask = std::conditional_t<One::kSize == 1, std::uint64_t, std::uint32_t>;  // a bit for each element

  static constexpr int kSize = One::kSize;
  static constexpr int kPerWord = sizeof(Word) / kSize;
  static constexpr int kPerVector = kVectorBytes / kSize;
  static constexpr int kPerChunk = kChunkBytes / kSize;
  static constexpr int kCount = kLaneVectors * kPerVector;
  static constexpr int kWords = kCount / kPerWord;
  static constexpr Mask kAll = ~Mask{0} >> (8 * sizeof(Mask) - kCount);

  Word words[kWords];

  __device__ Real operator[](int element) const {
    const Word word = words[element / kPerWord];
    const bool high = element % 2 == 1;
    if constexpr (kType == DType::bfloat16) {
      return __uint_as_float(high ? word & 0xFFFF0000U : word << 16);
    } else if constexpr (kType == DType::float16) {
      return high ? __high2float(as_pair<__half2>(word)) : __low2float(as_pair<__half2>(word));
    } else {
      return One::decode(static_cast<Bits>(word >> shift_of(element)));
    }
  }

  __device__ void set_vector(int vector, uint4 loaded) {
    memcpy(&words[vector * kWords / kLaneVectors], &loaded, sizeof(loaded));
  }

  // Has the compiler decode the words again, which is cheaper than spilling 32 decoded values.
  __device__ void forget_decoded() {
    if constexpr (kSize < 4) {
#pragma unroll
      for (Word& word : words) asm volatile("" : "+r"(word));
    }
  }

  // The elements that equal `pattern` in the bits of `care`.
  [[nodiscard]] __device__ Mask matching(Bits pattern, Bits care) const {
    std::uint32_t found[2] = {};
#pragma unroll
    for (int element = 0; element < kCount; ++element) {
      const Word word = words[element / kPerWord];
      if constexpr (kSize == 8) {
        if (((word ^ pattern) & care) == 0) found[0] |= 1U << element;
      } else {  // two instructions, and nothing that the compiler would keep in a register for the next call
        asm("{ .reg .b32 d; .reg .pred p; lop3.b32 d, %1, %2, %3, 0x28; setp.eq.u32 p, d, 0; @p or.b32 %0, "
            "%0, %4; }"
            : "+r"(found[element / 32])
            : "r"(word), "r"(repeated(pattern)), "r"(Word{care} << shift_of(element)),
              "r"(1U << element % 32));
      }
    }
    return static_cast<Mask>(std::uint64_t{found[1]} << 32 | found[0]);
  }

  [[nodiscard]] __device__ Mask equal_to(Real value) const {
    return matching(One::encode(value), value == 0 ? One::kMagnitude : static_cast<Bits>(~Bits{0}));
  }

  __device__ void fill(Mask chosen, Bits bits) {
#pragma unroll
    for (int element = 0; element < kCount; ++element) {
      const Word field = Word{static_cast<Bits>(~Bits{0})} << shift_of(element);
      Word& word = words[element / kPerWord];
      if ((chosen >> element & 1U) != 0) word = (word & ~field) | (repeated(bits) & field);
    }
  }

  [[nodiscard]] __device__ Range<Real> range() const {
    if constexpr (kSize == 1) return range_of_bytes<true>();
#if __CUDA_ARCH__ >= 800
    if constexpr (kSize == 2) {
      using Pair = std::conditional_t<kType == DType::float16, __half2, __nv_bfloat162>;
      return range_of_pairs<kWords, true>([&](int word) { return as_pair<Pair>(words[word]); });
    }
#endif
    Range<Real> found{(*this)[0], (*this)[0]};
    if constexpr (kSize == 8) {  // fmin and fmax would take twice the instructions
      bool any_nan = false;
#pragma unroll
      for (int element = 1; element < kCount; ++element) {
        const Real value = (*this)[element];
        found = {value < found.min ? value : found.min, value > found.max ? value : found.max};
        if (element % 2 == 1) any_nan |= isnan(fabs((*this)[element - 1]) + fabs(value));
      }
      if (any_nan) found.max = NAN;
    } else {
#pragma unroll
      for (int element = 1; element < kCount; ++element) {
        found = {fmin(found.min, (*this)[element]), max_or_nan(found.max, (*this)[element])};
      }
    }
    return found;
  }

  // Of the finite FP8 elements.
  [[nodiscard]] __device__ Range<Real> finite_range() const {
    const Range<Real> found = range_of_bytes<false>();
    return found.is_finite() ? found : Range<Real>{};
  }

 private:
  __device__ static constexpr int shift_of(int element) { return element % kPerWord * 8 * kSize; }
  __device__ static Word repeated(Bits bits) { return bits * (~Word{0} / static_cast<Bits>(~Bits{0})); }

  template <int kPairs, bool kShowsNan, typename PairAt>
  __device__ static Range<Real> range_of_pairs(PairAt pair_at) {
    auto low = pair_at(0);
    auto high = low;
#pragma unroll
    for (int pair = 1; pair < kPairs; ++pair) {
      low = __hmin2(low, pair_at(pair));
      high = kShowsNan ? __hmax2_nan(high, pair_at(pair)) : __hmax2(high, pair_at(pair));
    }
    const float a = __low2float(high);
    const float b = __high2float(high);
    return {fminf(__low2float(low), __high2float(low)), kShowsNan ? max_or_nan(a, b) : fmaxf(a, b)};
  }

  // Above a byte of ones, an FP8 makes a 16-bit number of the same rank, and a NaN if it is not finite.
  template <bool kShowsNan>
  [[nodiscard]] __device__ Range<Real> range_of_bytes() const {
    constexpr bool kAsHalf = One::kFormat.has_infinity;
    const Range<Real> keys = range_of_pairs<2 * kWords, kShowsNan>([&](int pair) {
      const Word word = words[pair / 2];
      return as_pair<std::conditional_t<kAsHalf, __half2, __nv_bfloat162>>(
          pair % 2 == 0 ? __byte_perm(word, ~0U, 0x2404) : word | 0x00FF00FFU);
    });
    const auto value_of = [](float key) {
      return One::decode(kAsHalf ? __half_as_ushort(__float2half(key)) >> 8 : __float_as_uint(key) >> 24);
    };
    return {value_of(keys.min), value_of(keys.max)};
  }
};

__device__ inline int count_of(std::uint32_t mask) { return __popc(mask); }
__device__ inline int count_of(std::uint64_t mask) { return __popcll(mask); }

// The lowest bit that is set, or the width where none is.
template <typename Mask>
__device__ unsigned first_of(Mask mask) {
  return count_of((mask - 1) & ~mask);
}

}  // namespace monitor::kernels::cuda
