// Finding NaNs and infinities in stored bits, a word of elements at a time.
#pragma once

#include <cstdint>

#include "kernels/core/element.hpp"

namespace monitor::kernels {

enum class Sought : std::uint8_t { nan, nan_or_inf };

// Adding `lifts` to the magnitudes carries into an element's sign bit exactly where it is one of those
// sought.
struct WordTest {
  std::uint64_t magnitudes;
  std::uint64_t lifts;

  template <DType kType>
  MONITOR_HD static constexpr WordTest of(Sought sought) {
    using E = Element<kType>;
    constexpr std::uint64_t kOnes = ~std::uint64_t{0} / (E::kSign | E::kMagnitude);
    const std::uint64_t first = sought == Sought::nan ? E::kFirstNan : E::kFirstNonFinite;
    return {kOnes * E::kMagnitude, kOnes * (E::kSign - first)};
  }

  MONITOR_HD static WordTest of(DType dtype, Sought sought) {
    return with_dtype(dtype, [sought](auto type) { return of<type()>(sought); });
  }

  // Takes a word of elements, fewer with zeros above them, or a vector of words. `marks` starts at 0.
  template <typename Words>
  MONITOR_HD void mark(const Words& words, Words& marks) const {
    marks |= (words & magnitudes) + lifts;
  }
  [[nodiscard]] MONITOR_HD bool any(std::uint64_t marks) const { return (marks & ~magnitudes) != 0; }
};

}  // namespace monitor::kernels
