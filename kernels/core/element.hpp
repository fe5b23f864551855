// Between an element's stored bits and its value. The portable forms have no branch, so that compilers
// vectorise them; a GPU uses its own instructions where they give the same values.
#pragma once

#include <cstdint>
#include <type_traits>

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

#include "kernels/core/dtype.hpp"

namespace monitor::kernels {

template <DType kType>
struct Element {
  static constexpr Format kFormat = format_of(kType);
  static constexpr int kSize = size_of(kType);

  using Bits =
      std::conditional_t<kSize == 1, std::uint8_t,
                         std::conditional_t<kSize == 2, std::uint16_t,
                                            std::conditional_t<kSize == 4, std::uint32_t, std::uint64_t>>>;
  using Real = std::conditional_t<kSize == 8, double, float>;  // holds every value exactly

  static constexpr Bits kSign = Bits{1} << (8 * kSize - 1);
  static constexpr Bits kMagnitude = kSign - 1;
  // Magnitudes sort as their bits do: the finite ones, then infinity, then the NaNs.
  static constexpr Bits kFirstNonFinite =
      kFormat.has_infinity ? kMagnitude >> kFormat.mantissa_bits << kFormat.mantissa_bits : kMagnitude;
  static constexpr Bits kFirstNan = kFirstNonFinite + (kFormat.has_infinity ? 1 : 0);

  MONITOR_HD static Real decode(Bits bits) {
    if constexpr (kSize >= 4) {
      return __builtin_bit_cast(Real, bits);
    } else if constexpr (kType == DType::bfloat16) {
      return as_float(std::uint32_t{bits} << 16);
    } else {
#ifdef __CUDA_ARCH__
      if constexpr (kFormat.exponent_bits == 5)
        return __half2float(__ushort_as_half(bits << (16 - 8 * kSize)));
#endif
      const std::uint32_t magnitude = bits & kMagnitude;
      const std::uint32_t normal = (magnitude << kDropped) + kRebias;
      const float subnormal = static_cast<float>(static_cast<int>(magnitude)) * kSmallest;
      std::uint32_t wide = choose(magnitude < 1U << kFormat.mantissa_bits, as_bits(subnormal), normal);
      wide |= choose(magnitude >= kFirstNonFinite, kWideInfinity, 0);
      return as_float(wide | static_cast<std::uint32_t>(bits & kSign) << (32 - 8 * kSize));
    }
  }

  // Rounds to nearest, ties to even. A value too large becomes infinite, or NaN in float8_e4m3.
  MONITOR_HD static Bits encode(Real value) {
    if constexpr (kSize >= 4) {
      return __builtin_bit_cast(Bits, value);
    } else {
#ifdef __CUDA_ARCH__
      if constexpr (kType == DType::float16) return __half_as_ushort(__float2half(value));
      if constexpr (kType == DType::bfloat16) return __bfloat16_as_ushort(__float2bfloat16(value));
#endif
      const std::uint32_t wide = as_bits(value) & 0x7FFFFFFFU;
      std::uint32_t magnitude =
          (wide - kRebias + (1U << (kDropped - 1)) - 1 + (wide >> kDropped & 1)) >> kDropped;
      if constexpr (kRebias != 0) {
        // Beside this number, float32's own rounding falls on the last bit of a subnormal.
        constexpr float kAnchor = kSmallest * 0x1p23F;
        magnitude = choose(wide < kRebias + (1U << 23), as_bits(as_float(wide) + kAnchor) - as_bits(kAnchor),
                           magnitude);
      }
      magnitude = choose(magnitude < kFirstNonFinite, magnitude, kFirstNonFinite);
      magnitude = choose(wide > kWideInfinity, kMagnitude, magnitude);
      return static_cast<Bits>(magnitude | (as_bits(value) >> (32 - 8 * kSize) & kSign));
    }
  }

 private:
  // These serve the dtypes narrower than float32.
  static constexpr int kDropped = 23 - kFormat.mantissa_bits;
  static constexpr std::uint32_t kRebias = static_cast<std::uint32_t>(127 - kFormat.bias()) << 23;
  static constexpr std::uint32_t kWideInfinity = 0x7F800000;
  static constexpr float kSmallest = kSize < 4 ? smallest_normal(kType) / (1ULL << kFormat.mantissa_bits) : 0;

  MONITOR_HD static float as_float(std::uint32_t bits) { return __builtin_bit_cast(float, bits); }
  MONITOR_HD static std::uint32_t as_bits(float value) { return __builtin_bit_cast(std::uint32_t, value); }
  MONITOR_HD static std::uint32_t choose(bool first, std::uint32_t a, std::uint32_t b) {
    const std::uint32_t mask = 0U - static_cast<std::uint32_t>(first);
    return (a & mask) | (b & ~mask);
  }
};

}  // namespace monitor::kernels
