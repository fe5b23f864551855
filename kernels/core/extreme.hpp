// The largest or smallest of some elements as NumPy finds it: a NaN wins, and the lowest index wins a tie.
#pragma once

#include <cstdint>
#include <limits>

#include "kernels/core/partial.hpp"

namespace monitor::kernels {

// nvcc takes std::isnan() through an integer, which costs three more instructions.
template <typename Real>
MONITOR_HD bool is_not_a_number(Real value) {
  return value != value;  // NOLINT(misc-redundant-expression)
}

template <typename Real>
MONITOR_HD Real max_or_nan(Real a, Real b) {
#if __CUDA_ARCH__ >= 800
  if constexpr (sizeof(Real) == 4) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  }
#endif
  return a > b || is_not_a_number(a) ? a : b;
}

template <typename Real>
MONITOR_HD Real min_or_nan(Real a, Real b) {
#if __CUDA_ARCH__ >= 800
  if constexpr (sizeof(Real) == 4) {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  }
#endif
  return a < b || is_not_a_number(a) ? a : b;
}

// A key is an element's value, negated in a search for the smallest.
template <typename Real>
MONITOR_HD bool outranks(Real key, Real other) {
  return !(key <= other) && !is_not_a_number(other);
}

template <typename Real>
MONITOR_HD bool wins(Real key, std::uint64_t index, Real other_key, std::uint64_t other_index) {
  return index < other_index ? !outranks(other_key, key) : outranks(key, other_key);
}

struct Extreme {
  double key = -std::numeric_limits<double>::infinity();
  std::uint64_t index = kNoIndex;
  std::uint64_t bits = 0;  // as stored, so that a zero keeps its sign and a NaN its payload
};

MONITOR_HD inline Extreme merge(const Extreme& a, const Extreme& b) {
  return wins(b.key, b.index, a.key, a.index) ? b : a;
}

// What a search looks for, and where its results go. Either array may be null.
struct ExtremeGoal {
  using Partial = Extreme;

  bool smallest;
  int value_bytes;
  std::int64_t* indices;
  void* values;

  MONITOR_HD void write(std::int64_t place, const Extreme& extreme) const {
    if (indices != nullptr) indices[place] = static_cast<std::int64_t>(extreme.index);
    if (values == nullptr) return;
    if (value_bytes == 1) static_cast<std::uint8_t*>(values)[place] = extreme.bits;
    if (value_bytes == 2) static_cast<std::uint16_t*>(values)[place] = extreme.bits;
    if (value_bytes == 4) static_cast<std::uint32_t*>(values)[place] = extreme.bits;
    if (value_bytes == 8) static_cast<std::uint64_t*>(values)[place] = extreme.bits;
  }
};

}  // namespace monitor::kernels
