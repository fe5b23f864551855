// A few elements of one result, taken from shared memory into a thread's registers.
#pragma once

#include <cuda_fp8.h>

#include "kernels/core/element.hpp"
#include "kernels/core/extreme.hpp"
#include "kernels/cuda/reduce/plan.hpp"

namespace monitor::kernels::cuda::reduce {

// Where a batch lies.
struct Cursor {
  const std::byte* address;
  std::uint64_t index;

  __device__ void advance(std::int32_t bytes, std::int64_t indices, std::uint32_t times = 1) {
    address += bytes * static_cast<std::int32_t>(times);
    index += indices * times;
  }
};

template <DType kType>
__device__ typename Element<kType>::Bits element_at(const std::byte* address) {
  return *reinterpret_cast<const typename Element<kType>::Bits*>(address);
}

// Element `place` of the batch at this address.
template <DType kType>
__device__ typename Element<kType>::Bits element_at(const std::byte* address, int place, const Plan& plan) {
  return element_at<kType>(place == 0 ? address : address + plan.batch_bytes[place]);
}

// A whole batch of adjacent, aligned elements.
template <DType kType>
struct Words {
  static constexpr int kCount = kBatch * Element<kType>::kSize / 4;

  std::uint32_t words[kCount];

  __device__ explicit Words(const std::byte* address) {
#pragma unroll
    for (int word = 0; word < kCount; word += 4) {
      const uint4 chunk = *reinterpret_cast<const uint4*>(address + 4 * word);
      words[word] = chunk.x;
      words[word + 1] = chunk.y;
      words[word + 2] = chunk.z;
      words[word + 3] = chunk.w;
    }
  }

  // Elements 2 * pair and the next, from the lowest bit on.
  [[nodiscard]] __device__ std::uint32_t pair(int pair) const {
    return Element<kType>::kSize == 2 ? words[pair] : words[pair / 2] >> pair % 2 * 16;
  }
};

#if __CUDA_ARCH__ >= 890
// Two elements of 16 bits or fewer, in a type that the GPU works on in pairs.
template <DType kType>
__device__ auto as_pair(std::uint32_t bits) {
  if constexpr (Element<kType>::kSize == 1) {
    return __half2(__nv_cvt_fp8x2_to_halfraw2(bits, kType == DType::float8_e4m3 ? __NV_E4M3 : __NV_E5M2));
  } else {
    std::conditional_t<kType == DType::float16, __half2, __nv_bfloat162> pair;
    memcpy(static_cast<void*>(&pair), &bits, sizeof(bits));
    return pair;
  }
}
#endif

template <DType kType, int kCount>
struct Batch {
  using Real = typename Element<kType>::Real;
  static constexpr int kSize = Element<kType>::kSize;

  Real values[kCount];
  int count;  // the places from here on repeat the first

  __device__ Batch(const std::byte* address, const Plan& plan, int present = kCount) : count(present) {
    if constexpr (kCount == kBatch && kSize < 8) {
      if (plan.batches_are_chunks) {
        const Words<kType> words(address);
#pragma unroll
        for (int i = 0; i < kCount; ++i) values[i] = decode(words, i);
        return;
      }
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      // A tiny batch's offsets themselves lead back to the first.
      const bool exists = kCount != kShortBatch || i < count;
      values[i] = Element<kType>::decode(
          element_at<kType>(i > 0 && exists ? address + plan.batch_bytes[i] : address));
    }
  }

  // In a tree, so that the operations do not wait for each other.
  template <int kFirst = 0, int kLength = kCount>
  __device__ Real fold(auto map, auto combine) const {
    if constexpr (kLength == 1) {
      return map(values[kFirst]);
    } else {
      return combine(fold<kFirst, kLength / 2>(map, combine),
                     fold<kFirst + kLength / 2, kLength / 2>(map, combine));
    }
  }

  __device__ Real max() const {
    return fold([](Real x) { return x; }, [](Real a, Real b) { return max_or_nan(a, b); });
  }
  __device__ Real min() const {
    return fold([](Real x) { return x; }, [](Real a, Real b) { return min_or_nan(a, b); });
  }
  // The highest key of its elements, as core/extreme.hpp defines that.
  __device__ Real key(bool smallest) const {
    if (smallest) return -min();
    return max();
  }
  __device__ Real largest_magnitude() const {
    return fold([](Real x) { return fabs(x); }, [](Real a, Real b) { return fmax(a, b); });
  }

  // One must match. The matches set the bits of a float, whose exponent then tells the first: multiplying and
  // adding leaves the narrower unit that compares and selects with half the work.
  __device__ int find(auto matches) const {
    float found[2]{};
#pragma unroll
    for (int i = 0; i < kCount; ++i)
      found[i % 2] = fmaf(matches(values[i]) ? 1.0F : 0.0F, 1.0F / (1 << i), found[i % 2]);
    return 127 - (__float_as_uint(found[0] + found[1]) >> 23);
  }

 private:
  __device__ static Real decode(const Words<kType>& words, int place) {
    if constexpr (kSize == 4) {
      return Element<kType>::decode(words.words[place]);
    } else if constexpr (kType == DType::bfloat16) {
      return __uint_as_float(place % 2 == 0 ? words.pair(place / 2) << 16
                                            : words.pair(place / 2) & 0xFFFF0000U);
    } else {
#if __CUDA_ARCH__ >= 890
      const __half2 pair = as_pair<kType>(words.pair(place / 2));
      return place % 2 == 0 ? __low2float(pair) : __high2float(pair);
#else
      return Element<kType>::decode(words.pair(place / 2) >> place % 2 * 8 * kSize);
#endif
    }
  }
};

// Batch::key() of the whole batch at this address, two elements at a time where the GPU can.
template <DType kType>
__device__ auto key_of_batch(const std::byte* address, const Plan& plan, bool smallest) {
#if __CUDA_ARCH__ >= 890
  if constexpr (Element<kType>::kSize <= 2) {
    std::uint32_t pairs[kBatch / 2];
    if (plan.batches_are_chunks) {
      const Words<kType> words(address);
#pragma unroll
      for (int i = 0; i < kBatch / 2; ++i) pairs[i] = words.pair(i);
    } else {
#pragma unroll
      for (int i = 0; i < kBatch / 2; ++i) {
        pairs[i] = element_at<kType>(address, 2 * i, plan) +
                   element_at<kType>(address, 2 * i + 1, plan) * (1U << 8 * Element<kType>::kSize);
      }
    }
    auto best = as_pair<kType>(pairs[0]);
    if (smallest) {
#pragma unroll
      for (int i = 1; i < kBatch / 2; ++i) best = __hmin2_nan(best, as_pair<kType>(pairs[i]));
      return -min_or_nan(__low2float(best), __high2float(best));
    }
#pragma unroll
    for (int i = 1; i < kBatch / 2; ++i) best = __hmax2_nan(best, as_pair<kType>(pairs[i]));
    return max_or_nan(__low2float(best), __high2float(best));
  } else
#endif
    return Batch<kType, kBatch>(address, plan).key(smallest);
}

}  // namespace monitor::kernels::cuda::reduce
