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

// byte_extent() without its checks, since a long list pays for this several times a tensor.
inline Footprint footprint_of(const TensorView& view) {
  const std::int64_t size = size_of(view.dtype);
  const auto address = reinterpret_cast<std::uintptr_t>(view.data);
  Footprint bytes{address, address + size};
  for (int axis = 0; axis < view.layout.rank; ++axis) {
    const std::int64_t reach = (view.layout.shape[axis] - 1) * view.layout.strides[axis] * size;
    (reach < 0 ? bytes.begin : bytes.end) += reach;
  }
  return bytes;
}

// Of layouts with the same shape. An axis of length 1 may have any stride.
bool same_strides(const Layout& first, const Layout& second);

// Whether an axis of stride 0 repeats the elements; false for a rank that is not valid.
bool has_repeats(const Layout& layout);
Layout without_repeats(Layout layout);

bool may_overlap_itself(const Layout& layout);
bool may_overlap(const TensorView& first, const TensorView& second);

}  // namespace monitor::kernels
