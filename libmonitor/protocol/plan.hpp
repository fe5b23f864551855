// Where a step's tensors lie, in terms that another process can map.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "kernels/core/tensor_view.hpp"

namespace monitor::protocol {

struct Handle {
  enum class Kind : std::uint64_t {  // NOLINT(performance-enum-size): no padding on the wire
    memory_file = 0,                 // its descriptor comes on the lane
    cuda_ipc = 1,
  };

  Kind kind = Kind::memory_file;
  std::array<std::byte, 64> opaque{};

  bool operator==(const Handle&) const = default;
};

struct Allocation {
  // Never used twice on a lane, unlike the address and the handles.
  std::uint64_t generation = 0;
  std::vector<Handle> handles;  // mapped end to end

  bool operator==(const Allocation&) const = default;
};

// One piece of memory that the trainer has mapped into a range of addresses that it reserved. Chunks are in
// no plan: each comes once on the lane, with its descriptor. The addresses are the trainer's.
struct Chunk {
  std::uint64_t reservation = 0;
  std::uint64_t reservation_bytes = 0;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
};

// In place of an allocation, for a tensor that lies in chunks. Its offset is then its address in the trainer.
inline constexpr std::uint32_t kInChunks = ~std::uint32_t{0};

struct PlannedTensor {
  std::uint32_t allocation = 0;  // its place in the plan; ignored for a tensor with no elements
  std::uint16_t dtype = 0;
  std::uint8_t in_totals = 0;
  std::uint8_t in_norm = 1;
  std::int64_t offset = 0;  // in bytes, of the first element
  kernels::Layout layout;

  bool operator==(const PlannedTensor&) const = default;
};

// Whether all of a tensor's elements lie, aligned, within an allocation of this size.
inline bool fits(const PlannedTensor& tensor, std::size_t allocation_bytes) {
  const auto dtype = static_cast<kernels::DType>(tensor.dtype);
  const auto extent = kernels::byte_extent(tensor.layout, dtype);
  return extent && tensor.offset % size_of(dtype) == 0 && tensor.offset >= -extent->begin &&
         tensor.offset <= static_cast<std::int64_t>(allocation_bytes) - extent->end;
}

struct Plan {
  std::vector<Allocation> allocations;
  std::vector<PlannedTensor> tensors;

  bool operator==(const Plan&) const = default;
};

}  // namespace monitor::protocol
