// Between an element's stored bits and its value. The portable forms have no branch, so that compilers
// vectorise them; a GPU uses its own instructions where they give the same values.
#pragma once

#include <cmath>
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

  // Whether a number, NaN included, would not be finite once encoded.
  template <typename Number>
  MONITOR_HD static bool overflows(Number value) {
    const Number magnitude = std::fabs(value);
    if constexpr (kSize >= sizeof(Number)) {
      return !(magnitude < static_cast<Number>(__builtin_inf()));
    } else {
      // Halfway from the largest value to the next code. The tie goes to the even one.
      constexpr double kTopPower = 2 / smallest_normal(kType) * (kFormat.has_infinity ? 1 : 2);
      constexpr double kHalfStep = 0.5 / (1 << kFormat.mantissa_bits);
      constexpr auto kTie = static_cast<Number>(kTopPower * (2 - (kFormat.has_infinity ? 1 : 3) * kHalfStep));
      return kFormat.has_infinity ? !(magnitude < kTie) : !(magnitude <= kTie);
    }
  }

  MONITOR_HD static Real decode(Bits bits) {
    if constexpr (kSize >= 4) {
      return __builtin_bit_cast(Real, bits);
    } else if constexpr (kType == DType::bfloat16) {
      return as_float(std::uint32_t{bits} << 16);
    } else {
#ifdef __CUDA_ARCH__
      if constexpr (kFormat.exponent_bits == 5)
        return __half2float(__ushort_as_half(bits << (16 - 8 * kSize)));
#if __CUDA_ARCH__ >= 890
      if constexpr (kType == DType::float8_e4m3) {
        std::uint32_t pair = 0;
        asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(std::uint16_t{bits}));
        return __half2float(__ushort_as_half(pair));
      }
#endif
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
#if __CUDA_ARCH__ >= 890
      if constexpr (kSize == 1) return encode_in_hardware(value);
#endif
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

#if __CUDA_ARCH__ >= 890
  // The instruction stops at the largest finite value, and the next code is the one for an overflow.
  __device__ static Bits encode_in_hardware(float value) {
    std::uint16_t pair = 0;
    if constexpr (kType == DType::float8_e4m3) {
      asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(0.0F), "f"(value));
    } else {
      asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(0.0F), "f"(value));
    }
    return pair + (overflows(value) && !isnan(value) ? 1 : 0);
  }
#endif

  MONITOR_HD static float as_float(std::uint32_t bits) { return __builtin_bit_cast(float, bits); }
  MONITOR_HD static std::uint32_t as_bits(float value) { return __builtin_bit_cast(std::uint32_t, value); }
  MONITOR_HD static std::uint32_t choose(bool first, std::uint32_t a, std::uint32_t b) {
    const std::uint32_t mask = 0U - static_cast<std::uint32_t>(first);
    return (a & mask) | (b & ~mask);
  }
};

// Element::encode() for either width of value.
template <DType kType, typename Real>
MONITOR_HD typename Element<kType>::Bits encode_as(Real value) {
  using E = Element<kType>;
  if constexpr (sizeof(Real) == 8 && E::kSize < 4) {
    // Rounding to nearest twice could turn a near tie into a tie. Of its two neighbours in float32, the odd
    // one stays on the value's side of every tie.
    const auto nearest = static_cast<float>(value);
    auto bits = __builtin_bit_cast(std::uint32_t, nearest);
    const double excess = std::fabs(nearest) - std::fabs(value);
    if (excess > 0) --bits;
    if (excess > 0 || excess < 0) bits |= 1;
    return E::encode(__builtin_bit_cast(float, bits));
  } else {
    return E::encode(static_cast<typename E::Real>(value));
  }
}

}  // namespace monitor::kernels
