// A borrowed tensor, on the host or a device.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/core/dtype.hpp"

namespace monitor::kernels {

inline constexpr int kMaxRank = 8;
inline constexpr std::int64_t kMaxElements = std::int64_t{1} << 40;

// Where the elements lie, relative to the first. Strides count elements and may be zero or negative.
struct Layout {
  std::int64_t rank = 0;
  std::array<std::int64_t, kMaxRank> shape{};
  std::array<std::int64_t, kMaxRank> strides{};

  // Throws std::invalid_argument past kMaxRank.
  static Layout row_major(std::span<const std::int64_t> shape);
  static Layout row_major(std::initializer_list<std::int64_t> shape) { return row_major(std::span(shape)); }

  [[nodiscard]] MONITOR_HD std::uint64_t count() const {
    std::uint64_t product = 1;
    for (int axis = 0; axis < rank; ++axis) product *= shape[axis];
    return product;
  }

  // The offset, in elements, of the element with this row-major index.
  [[nodiscard]] MONITOR_HD std::int64_t offset_of(std::uint64_t index) const {
    std::int64_t offset = 0;
    for (auto axis = rank - 1; axis > 0; --axis) {
      const std::uint64_t outer = index / shape[axis];
      offset += static_cast<std::int64_t>(index - outer * shape[axis]) * strides[axis];
      index = outer;
    }
    return offset + static_cast<std::int64_t>(index) * strides[0];
  }

  // The same elements in the same order, on as few axes as possible (at least one).
  [[nodiscard]] Layout merged() const;
  [[nodiscard]] bool is_contiguous() const;

  bool operator==(const Layout&) const = default;
};

struct Device {
  int cuda_index = -1;  // as for cudaSetDevice; negative for the host

  [[nodiscard]] constexpr bool is_cuda() const { return cuda_index >= 0; }

  bool operator==(const Device&) const = default;
};

inline constexpr Device kHost;
constexpr Device cuda_device(int index) { return {index}; }

struct TensorView {
  const void* data = nullptr;  // aligned to the element size
  DType dtype = DType::float32;
  Layout layout;
  Device device;

  bool operator==(const TensorView&) const = default;
};

// A tensor that an operation writes.
struct MutableView {
  void* data = nullptr;
  DType dtype = DType::float32;
  Layout layout;
  Device device;

  operator TensorView() const { return {data, dtype, layout, device}; }
};

// The bytes that a tensor touches, as [begin, end) relative to its first element.
struct ByteExtent {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

// Empty for a layout that is not valid: a rank past kMaxRank, a negative length, more than kMaxElements,
// or offsets that overflow. The other functions assume a valid one.
std::optional<ByteExtent> byte_extent(const Layout& layout, DType dtype);

// Why the view cannot be a tensor's, if it cannot.
std::optional<std::string> fault_of(const TensorView& view);

// Whether a shard's `length` places from `offset` on fit an axis of length `whole`.
constexpr bool lies_within(std::int64_t offset, std::int64_t length, std::int64_t whole) {
  return offset >= 0 && length >= 0 && whole >= 0 && offset <= whole - length;
}

std::vector<std::int64_t> coordinates_of(std::uint64_t index, std::span<const std::int64_t> shape);

}  // namespace monitor::kernels
