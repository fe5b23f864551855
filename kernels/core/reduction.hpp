// A tensor split into the axes that a reduction keeps and those that it removes, each set in the order of
// memory and on as few axes as possible. The back ends see nothing else of its shape.
#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>

#include "kernels/core/divisor.hpp"
#include "kernels/core/walk.hpp"

namespace monitor::kernels {

using AxisSet = std::bitset<kMaxRank>;

// The axes of `layout` that are in the set, as a layout of their own.
Layout select_axes(const Layout& layout, AxisSet axes);

// Where the results go in row-major arrays.
struct Placement {
  IndexedWalk walk;

  // `kept` must have elements.
  static Placement of(const Layout& kept) { return {indexed_walk(kept)}; }
  static Placement in_order() { return of(Layout{}); }

  [[nodiscard]] MONITOR_HD std::int64_t place_of(std::uint64_t ordinal) const {
    return walk.rank == 1 ? static_cast<std::int64_t>(ordinal) : walk.offsets_of(ordinal)[kIndex];
  }
};

// Only a search needs its elements' indices, which keep permuted axes from merging.
enum class Indices : bool { ignored, tracked };

struct Reduction {
  const std::byte* data;
  DType dtype;
  ByteExtent extent;
  std::uint64_t result_count;
  std::uint64_t reduced_count;  // the elements of one result
  IndexedWalk kept;             // its ordinals number the results; only its offsets mean anything
  IndexedWalk reduced;          // its indices are row-major among the reduced axes, if tracked
  Placement placement;

  // `view` must have elements.
  static Reduction of(const TensorView& view, AxisSet axes, Indices indices);
};

}  // namespace monitor::kernels
