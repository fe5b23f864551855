#include "kernels/core/overlap.hpp"

#include <algorithm>
#include <cstdlib>

namespace monitor::kernels {
namespace {

bool repeats(const Layout& layout, int axis) { return layout.strides[axis] == 0 && layout.shape[axis] > 1; }

std::uint64_t step_bytes(const TensorView& view, int axis) {
  return view.layout.shape[axis] > 1 ? std::abs(view.layout.strides[axis]) * size_of(view.dtype) : 0;
}

// Modulo `period`, the tensor's bytes lie within this many from its lowest.
std::uint64_t width_within(const TensorView& view, std::uint64_t period) {
  std::uint64_t width = size_of(view.dtype);
  for (int axis = 0; axis < view.layout.rank; ++axis) {
    width += step_bytes(view, axis) % period * (view.layout.shape[axis] - 1);
  }
  return width;
}

}  // namespace

bool same_strides(const Layout& first, const Layout& second) {
  for (int axis = 0; axis < first.rank; ++axis) {
    if (first.shape[axis] > 1 && first.strides[axis] != second.strides[axis]) return false;
  }
  return true;
}

bool has_repeats(const Layout& layout) {
  for (int axis = 0; axis < layout.rank && layout.rank <= kMaxRank; ++axis) {
    if (repeats(layout, axis)) return true;
  }
  return false;
}

Layout without_repeats(Layout layout) {
  for (int axis = 0; axis < layout.rank; ++axis) {
    if (repeats(layout, axis)) layout.shape[axis] = 1;
  }
  return layout;
}

// Each axis must step past all that the finer ones reach.
bool may_overlap_itself(const Layout& layout) {
  for (int axis = 0; axis < layout.rank; ++axis) {
    if (layout.shape[axis] == 1) continue;
    const std::int64_t step = std::abs(layout.strides[axis]);
    std::int64_t reach = 0;
    for (int other = 0; other < layout.rank; ++other) {
      if (other == axis || layout.shape[other] == 1 || std::abs(layout.strides[other]) > step) continue;
      reach += std::abs(layout.strides[other]) * (layout.shape[other] - 1);
    }
    if (step <= reach) return true;
  }
  return false;
}

// Tensors that interleave, as the column blocks of a matrix do, keep apart modulo one of their strides.
bool may_overlap(const TensorView& first, const TensorView& second) {
  const Footprint a = footprint_of(first);
  const Footprint b = footprint_of(second);
  if (a.end <= b.begin || b.end <= a.begin) return false;
  for (const TensorView* view : {&first, &second}) {
    for (int axis = 0; axis < view->layout.rank; ++axis) {
      const std::uint64_t period = step_bytes(*view, axis);
      if (period == 0) continue;
      const std::uint64_t gap = (b.begin % period + period - a.begin % period) % period;
      if (width_within(first, period) <= gap && gap + width_within(second, period) <= period) return false;
    }
  }
  return true;
}

}  // namespace monitor::kernels
