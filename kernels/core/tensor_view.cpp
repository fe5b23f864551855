#include "kernels/core/tensor_view.hpp"

#include <algorithm>
#include <stdexcept>

#include "kernels/core/formatted.hpp"

namespace monitor::kernels {
namespace {

std::string rank_fault(std::int64_t rank) {
  return formatted("rank {} is not between 0 and {}", rank, kMaxRank);
}

}  // namespace

Layout Layout::row_major(std::span<const std::int64_t> shape) {
  if (shape.size() > kMaxRank) throw std::invalid_argument(rank_fault(std::ssize(shape)));
  Layout layout{.rank = static_cast<std::int64_t>(shape.size())};
  std::uint64_t stride = 1;  // unsigned: byte_extent() is what refuses a shape that overflows
  for (auto axis = layout.rank - 1; axis >= 0; --axis) {
    layout.shape[axis] = shape[axis];
    layout.strides[axis] = static_cast<std::int64_t>(stride);
    stride *= shape[axis];
  }
  return layout;
}

Layout Layout::merged() const {
  if (count() <= 1) return {.rank = 1, .shape = {static_cast<std::int64_t>(count())}, .strides = {1}};
  Layout result;
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[axis] == 1) continue;
    const bool continues = result.rank > 0 && result.strides[result.rank - 1] == strides[axis] * shape[axis];
    if (!continues) result.shape[result.rank++] = 1;
    result.shape[result.rank - 1] *= shape[axis];
    result.strides[result.rank - 1] = strides[axis];
  }
  return result;
}

bool Layout::is_contiguous() const {
  const Layout flat = merged();
  return flat.rank == 1 && flat.strides[0] == 1;
}

std::optional<ByteExtent> byte_extent(const Layout& layout, DType dtype) {
  if (layout.rank < 0 || layout.rank > kMaxRank) return std::nullopt;
  const auto shape = std::span(layout.shape).first(layout.rank);
  if (std::ranges::any_of(shape, [](auto length) { return length < 0; })) return std::nullopt;
  if (std::ranges::contains(shape, 0)) return ByteExtent{};

  constexpr std::int64_t kMaxReach = std::int64_t{1} << 56;
  std::int64_t count = 1;
  ByteExtent extent{0, size_of(dtype)};
  for (int axis = 0; axis < layout.rank; ++axis) {
    std::int64_t reach = 0;
    if (__builtin_mul_overflow(count, shape[axis], &count) || count > kMaxElements ||
        __builtin_mul_overflow(shape[axis] - 1, layout.strides[axis], &reach) || reach > kMaxReach ||
        reach < -kMaxReach) {
      return std::nullopt;
    }
    (reach < 0 ? extent.begin : extent.end) += reach * size_of(dtype);
  }
  return extent;
}

std::optional<std::string> fault_of(const TensorView& view) {
  if (const int dtype = static_cast<int>(view.dtype); !is_dtype(dtype))
    return formatted("{} is not a dtype", dtype);
  if (view.layout.rank < 0 || view.layout.rank > kMaxRank) return rank_fault(view.layout.rank);
  if (!byte_extent(view.layout, view.dtype)) {
    return "it has a negative length, more than 2^40 elements, or strides that overflow";
  }
  if (reinterpret_cast<std::uintptr_t>(view.data) % size_of(view.dtype) != 0) {
    return formatted("its address is not aligned for {}", name_of(view.dtype));
  }
  return std::nullopt;
}

std::vector<std::int64_t> coordinates_of(std::uint64_t index, std::span<const std::int64_t> shape) {
  std::vector<std::int64_t> coordinates(shape.size());
  for (auto axis = shape.size(); axis-- > 0;) {
    const auto length = static_cast<std::uint64_t>(std::max<std::int64_t>(shape[axis], 1));
    coordinates[axis] = static_cast<std::int64_t>(index % length);
    index /= length;
  }
  return coordinates;
}

}  // namespace monitor::kernels
