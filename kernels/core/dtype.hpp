// Element types. Their numbers are part of the C API, the protocol and the history.
#pragma once

#include <cstdint>
#include <string_view>

#include "kernels/core/host_device.hpp"

namespace monitor::kernels {

enum class DType : std::uint8_t { float32 = 0, float16 = 1, bfloat16 = 2 };

constexpr bool is_dtype(std::int64_t number) {
  return number >= 0 && number <= static_cast<int>(DType::bfloat16);
}

MONITOR_HD constexpr int size_of(DType dtype) { return dtype == DType::float32 ? 4 : 2; }

MONITOR_HD constexpr float smallest_normal(DType dtype) {
  return dtype == DType::float16 ? 0x1p-14F : 0x1p-126F;
}

constexpr std::string_view name_of(DType dtype) {
  switch (dtype) {
    case DType::float32:
      return "float32";
    case DType::float16:
      return "float16";
    case DType::bfloat16:
      return "bfloat16";
  }
  return "unknown";
}

}  // namespace monitor::kernels
