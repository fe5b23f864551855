// Whether elements share memory. The exact answer is as hard as the subset sum problem, so these err towards
// yes, though not for what slicing and permuting one dense tensor commonly gives. Tensors must have elements.
#pragma once

#include <cstdint>

#include "kernels/core/tensor_view.hpp"

namespace monitor::kernels {

// The addresses from a tensor's lowest byte to just past its highest.
struct Footprint {
  std::uintptr_t begin;
  std::uintptr_t end;
};

Footprint footprint_of(const TensorView& view);

// Of layouts with the same shape. An axis of length 1 may have any stride.
bool same_strides(const Layout& first, const Layout& second);

// Leaves out the axes of stride 0.
Layout without_repeats(Layout layout);

bool may_overlap_itself(const Layout& layout);
bool may_overlap(const TensorView& first, const TensorView& second);

}  // namespace monitor::kernels
