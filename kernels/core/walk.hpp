// One order in which to visit the elements of one or more layouts of the same shape.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "kernels/core/divisor.hpp"
#include "kernels/core/tensor_view.hpp"

namespace monitor::kernels {

// An element's place in the order is its *ordinal*.
template <std::size_t kLayouts>
struct Walk {
  using Offsets = std::array<std::int64_t, kLayouts>;

  struct Axis {
    Divisor length;
    Offsets strides;
  };

  std::int64_t rank;                // at least 1
  std::array<Axis, kMaxRank> axes;  // innermost first

  // Follows the first layout's memory, on as few axes as suit them all. They must have elements.
  static Walk over(const std::array<Layout, kLayouts>& layouts) {
    const Layout& first = layouts[0];
    // A repeated axis goes outermost, where it leaves the others' elements side by side.
    const auto spacing = [&](int axis) {
      return static_cast<std::uint64_t>(std::abs(first.strides[axis])) - 1;
    };
    std::array<int, kMaxRank> order{};
    int count = 0;
    for (auto axis = static_cast<int>(first.rank); axis-- > 0;) {
      if (first.shape[axis] == 1) continue;
      int place = count++;
      for (; place > 0 && spacing(axis) < spacing(order[place - 1]); --place) order[place] = order[place - 1];
      order[place] = axis;
    }

    Walk walk{};
    for (int place = 0; place < count; ++place) {
      Offsets strides{};
      std::ranges::transform(layouts, strides.begin(),
                             [&](const Layout& one) { return one.strides[order[place]]; });
      walk.append(first.shape[order[place]], strides);
    }
    if (walk.rank == 0) {
      Offsets ones{};
      ones.fill(1);
      walk.append(1, ones);
    }
    return walk;
  }

  // In elements, from each layout's first. The ordinal counts steps along axis `from`.
  [[nodiscard]] MONITOR_HD Offsets offsets_of(std::uint64_t ordinal, int from = 0) const {
    Offsets offsets{};
    const auto advance = [&](int axis, std::uint64_t steps) {
      for (std::size_t layout = 0; layout < kLayouts; ++layout) {
        offsets[layout] += static_cast<std::int64_t>(steps) * axes[axis].strides[layout];
      }
    };
    const int outermost = static_cast<int>(rank) - 1;
    MONITOR_ROLLED
    for (int axis = from; axis < outermost; ++axis) {
      const Division step = axes[axis].length.divide(ordinal);
      advance(axis, step.remainder);
      ordinal = step.quotient;
    }
    advance(outermost, ordinal);
    return offsets;
  }

  // Whether this layout's offsets are the ordinals themselves.
  [[nodiscard]] bool is_dense(std::size_t layout) const {
    std::uint64_t filled = 1;
    for (int axis = 0; axis < rank; filled *= axes[axis++].length.value) {
      if (axes[axis].strides[layout] != static_cast<std::int64_t>(filled)) return false;
    }
    return true;
  }

 private:
  void append(std::uint64_t length, const Offsets& strides) {
    if (rank > 0) {
      Axis& inner = axes[rank - 1];
      const auto continues = [&](std::int64_t stride, std::int64_t inner_stride) {
        return stride == inner_stride * static_cast<std::int64_t>(inner.length.value);
      };
      if (std::ranges::equal(strides, inner.strides, continues)) {
        inner.length = Divisor::of(inner.length.value * length);
        return;
      }
    }
    axes[rank++] = {Divisor::of(length), strides};
  }
};

// A tensor in the order of its memory, with each element's offset and row-major index.
using IndexedWalk = Walk<2>;
inline constexpr std::size_t kOffset = 0;
inline constexpr std::size_t kIndex = 1;

inline IndexedWalk indexed_walk(const Layout& layout) {
  return IndexedWalk::over({layout, Layout::row_major(std::span(layout.shape).first(layout.rank))});
}

// No element with an ordinal from `first` to `last` has a lower index. For one element it is that one's
// index.
MONITOR_HD inline std::uint64_t lowest_index_bound(const IndexedWalk& walk, std::uint64_t first,
                                                   std::uint64_t last) {
  std::uint64_t bound = 0;
  MONITOR_ROLLED
  for (int axis = 0; axis + 1 < walk.rank; ++axis) {
    const Division step = walk.axes[axis].length.divide(first);
    // Where the range wraps round this axis, it includes the coordinate 0.
    const std::uint64_t reach = step.remainder + (last - first);
    if (reach < walk.axes[axis].length.value) {
      bound += step.remainder * walk.axes[axis].strides[kIndex];
      last = step.quotient;
    } else {
      last = walk.axes[axis].length.divide(last).quotient;
    }
    first = step.quotient;
  }
  return bound + first * walk.axes[walk.rank - 1].strides[kIndex];
}

}  // namespace monitor::kernels
