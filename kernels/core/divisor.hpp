// Integer division.
#pragma once

#include <cstdint>

#include "kernels/core/host_device.hpp"

namespace monitor::kernels {

template <typename Integer>
constexpr Integer divide_up(Integer number, Integer divisor) {
  return (number + divisor - 1) / divisor;
}

template <typename Integer>
constexpr Integer round_up(Integer number, Integer multiple) {
  return divide_up(number, multiple) * multiple;
}

struct Division {
  std::uint64_t quotient;
  std::uint64_t remainder;
};

// Divides by a length that is known ahead, as a multiplication. A GPU has no instruction that divides.
struct Divisor {
  std::uint64_t value;
  std::uint64_t reciprocal;

  // `value` must not be 0.
  static constexpr Divisor of(std::uint64_t value) { return {value, ~std::uint64_t{0} / value}; }

  // The estimate is the quotient or one less.
  [[nodiscard]] MONITOR_HD Division divide(std::uint64_t number) const {
#ifdef __CUDA_ARCH__
    const std::uint64_t estimate = __umul64hi(number, reciprocal);
#else
    const auto estimate = static_cast<std::uint64_t>(static_cast<__uint128_t>(number) * reciprocal >> 64);
#endif
    const std::uint64_t rest = number - estimate * value;
    return rest < value ? Division{estimate, rest} : Division{estimate + 1, rest - value};
  }
};

}  // namespace monitor::kernels
