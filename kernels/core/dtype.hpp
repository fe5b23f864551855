// Element types. Their numbers are part of the C API, the protocol and the history.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "kernels/core/host_device.hpp"

namespace monitor::kernels {

// float8_e4m3 is the form with no infinity and a largest value of 448, which PyTorch calls float8_e4m3fn.
enum class DType : std::uint8_t {
  float32 = 0,
  float16 = 1,
  bfloat16 = 2,
  float64 = 3,
  float8_e4m3 = 4,
  float8_e5m2 = 5
};

inline constexpr std::array kDTypes{DType::float32, DType::float16,     DType::bfloat16,
                                    DType::float64, DType::float8_e4m3, DType::float8_e5m2};

constexpr bool is_dtype(std::int64_t number) { return number >= 0 && number < std::ssize(kDTypes); }

// A sign bit, then these.
struct Format {
  int exponent_bits;
  int mantissa_bits;
  bool has_infinity = true;  // without, only the largest magnitude is NaN

  [[nodiscard]] MONITOR_HD constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
};

MONITOR_HD constexpr Format format_of(DType dtype) {
  switch (dtype) {
    case DType::float16:
      return {5, 10};
    case DType::bfloat16:
      return {8, 7};
    case DType::float64:
      return {11, 52};
    case DType::float8_e4m3:
      return {4, 3, false};
    case DType::float8_e5m2:
      return {5, 2};
    default:
      return {8, 23};
  }
}

MONITOR_HD constexpr int size_of(DType dtype) {
  return (1 + format_of(dtype).exponent_bits + format_of(dtype).mantissa_bits) / 8;
}

MONITOR_HD constexpr double smallest_normal(DType dtype) {
  return __builtin_bit_cast(double, static_cast<std::uint64_t>(1024 - format_of(dtype).bias()) << 52);
}

constexpr std::string_view name_of(DType dtype) {
  constexpr std::array kNames{"float32", "float16", "bfloat16", "float64", "float8_e4m3", "float8_e5m2"};
  return is_dtype(static_cast<int>(dtype)) ? kNames[static_cast<int>(dtype)] : "unknown";
}

template <DType kType>
using DTypeConstant = std::integral_constant<DType, kType>;

// Calls `function` with the dtype as a compile-time constant: [](auto type) { return f<type()>(); }
MONITOR_EITHER_SIDE
template <typename Function>
MONITOR_HD auto with_dtype(DType dtype, Function function) {
  if (dtype == DType::float32) return function(DTypeConstant<DType::float32>{});
  if (dtype == DType::bfloat16) return function(DTypeConstant<DType::bfloat16>{});
  if (dtype == DType::float16) return function(DTypeConstant<DType::float16>{});
  if (dtype == DType::float64) return function(DTypeConstant<DType::float64>{});
  if (dtype == DType::float8_e4m3) return function(DTypeConstant<DType::float8_e4m3>{});
  return function(DTypeConstant<DType::float8_e5m2>{});
}

}  // namespace monitor::kernels
