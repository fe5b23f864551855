#include "kernels/core/reduction.hpp"

namespace monitor::kernels {

Layout select_axes(const Layout& layout, AxisSet axes) {
  Layout selected;
  for (int axis = 0; axis < layout.rank; ++axis) {
    if (!axes[axis]) continue;
    selected.shape[selected.rank] = layout.shape[axis];
    selected.strides[selected.rank++] = layout.strides[axis];
  }
  return selected;
}

Reduction Reduction::of(const TensorView& view, AxisSet axes, Indices indices) {
  const Layout kept = select_axes(view.layout, ~axes);
  const Layout reduced = select_axes(view.layout, axes);
  return {
      .data = static_cast<const std::byte*>(view.data),
      .dtype = view.dtype,
      .extent = *byte_extent(view.layout, view.dtype),
      .result_count = kept.count(),
      .reduced_count = reduced.count(),
      .kept = IndexedWalk::over({kept, kept}),
      .reduced = indices == Indices::tracked ? indexed_walk(reduced) : IndexedWalk::over({reduced, reduced}),
      .placement = Placement::of(kept)};
}

}  // namespace monitor::kernels
