// Where in a tensor its non-finite elements lie, or else a sudden rise of its norm.
//
//   a scan's output | TensorDamage for each tensor that was searched
//
// A slice is all the elements with one index along an axis: a row, a column or a channel. Its weight is its
// count of non-finite elements, or else its sum of squares in fixed point. Weights are integers, so they add
// to the same bits in any order.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "kernels/core/host_device.hpp"

namespace monitor::kernels {

inline constexpr std::uint32_t kMaxDamaged = 8;  // tensors searched in one step
inline constexpr std::uint32_t kDamageAxes = 3;
inline constexpr std::uint32_t kWorstSlices = 8;

struct Slice {
  std::uint64_t index = 0;
  std::uint64_t weight = 0;

  bool operator==(const Slice&) const = default;
};

// Sums up the slices of one axis, given in any order.
struct SliceTally {
  std::uint64_t total = 0;
  std::uint64_t affected = 0;               // slices with any weight...
  std::uint32_t first = ~std::uint32_t{0};  // ...and the lowest and highest of them
  std::uint32_t last = 0;
  std::array<Slice, kWorstSlices> worst{};  // heaviest first; the lower index wins a tie

  MONITOR_HD void add(std::uint32_t index, std::uint64_t weight) {
    if (weight == 0) return;
    widen(weight, 1, index, index);
    rank({index, weight});
  }

  MONITOR_HD void add(const SliceTally& other) {
    widen(other.total, other.affected, other.first, other.last);
    for (const Slice& slice : other.worst) rank(slice);
  }

  bool operator==(const SliceTally&) const = default;

 private:
  MONITOR_HD void widen(std::uint64_t weight, std::uint64_t slices, std::uint32_t low, std::uint32_t high) {
    total += weight;
    affected += slices;
    first = std::min(first, low);
    last = std::max(last, high);
  }

  MONITOR_HD void rank(Slice slice) {
    if (slice.weight < worst.back().weight) return;
    for (Slice& kept : worst) {
      if (slice.weight > kept.weight || (slice.weight == kept.weight && slice.index < kept.index)) {
        std::swap(slice, kept);
      }
    }
  }
};

struct AxisDamage {
  std::uint32_t axis = 0;
  std::uint32_t shift = 0;  // on a very long axis, 2^shift neighbours count as one slice
  SliceTally slices;

  bool operator==(const AxisDamage&) const = default;
};

struct TensorDamage {
  std::uint32_t place = 0;  // in the scan's list
  std::uint32_t axis_count = 0;
  std::uint64_t non_finite_count = 0;
  std::array<AxisDamage, kDamageAxes> axes{};

  bool operator==(const TensorDamage&) const = default;
};

// The room that an output needs behind it.
inline constexpr std::size_t kMaxDamageBytes = kMaxDamaged * sizeof(TensorDamage);

}  // namespace monitor::kernels
