#include "kernels/core/jobs.hpp"

#include <bit>

#include "kernels/core/overlap.hpp"
#include "kernels/core/walk.hpp"

namespace monitor::kernels {
namespace {

using SlotWalk = Walk<kMaxSlots>;

constexpr std::uint64_t kLineBytes = 128;
constexpr std::uint64_t kWorthAligning = 1 << 16;  // elements

int ceil_log2(std::uint64_t length) { return static_cast<int>(std::bit_width(length - 1)); }

// The axis along which some tensor's elements lie closer together than along x, or 0.
int crossing_axis(const SlotWalk& walk, int slots) {
  for (int slot = 1; slot < slots; ++slot) {
    int closest = 0;
    for (int axis = 1; axis < walk.rank; ++axis) {
      const std::int64_t step = std::abs(walk.axes[axis].strides[slot]);
      if (step != 0 && step < std::abs(walk.axes[closest].strides[slot])) closest = axis;
    }
    if (closest != 0) return closest;
  }
  return 0;
}

// Moves the axis that serves as y into second place, and gives the tile's width as a power of 2.
int shape_tile(SlotWalk& walk, int slots, int tile_log2) {
  if (walk.rank == 1) walk.axes[walk.rank++] = {Divisor::of(1), {}};
  const auto length = [&](int axis) { return walk.axes[axis].length.value; };
  const int crossing = crossing_axis(walk, slots);
  int y = std::max(crossing, 1);
  if (8 * length(0) * length(y) < 1U << tile_log2) {  // the tile would be nearly empty
    for (int axis = 1; axis < walk.rank; ++axis) y = length(axis) > length(y) ? axis : y;
  }
  std::rotate(walk.axes.begin() + 1, walk.axes.begin() + y, walk.axes.begin() + y + 1);

  // A square reads a transposed tensor in runs too. Otherwise long rows go whole, and short ones a warp wide.
  int width_log2 = y == crossing                 ? tile_log2 - kTileLanesLog2
                   : length(0) >> tile_log2 != 0 ? tile_log2
                                                 : kTileLanesLog2;
  width_log2 = std::min(width_log2, ceil_log2(length(0)));
  return std::max(width_log2, tile_log2 - ceil_log2(length(1)));
}

}  // namespace

void JobList::add(std::span<const TensorView> tensors) {
  const TensorView& lead = tensors.front();
  const std::uint64_t count = lead.layout.count();
  const std::int64_t size = size_of(lead.dtype);
  const Footprint bytes = footprint_of(lead);
  const auto follows_lead = [&](const TensorView& other) { return same_strides(lead.layout, other.layout); };
  if (bytes.end - bytes.begin != count * size || may_overlap_itself(lead.layout) ||
      !std::ranges::all_of(tensors.subspan(1), follows_lead)) {
    add_tiled(tensors);
    return;
  }
  // A job of its own for the elements before the first cache line lets the rest move as whole vectors.
  const auto lowest =
      static_cast<std::int64_t>(bytes.begin - reinterpret_cast<std::uintptr_t>(lead.data)) / size;
  const std::uint64_t head = count < kWorthAligning ? 0 : (0 - bytes.begin) % kLineBytes / size;
  if (head > 0) add_flat(tensors, lowest, head);
  add_flat(tensors, lowest + static_cast<std::int64_t>(head), count - head);
}

void JobList::add_flat(std::span<const TensorView> tensors, std::int64_t first, std::uint64_t count) {
  add_heading(count, tensors, first);
  starts_.push_back(words_.size());
}

void JobList::add_tiled(std::span<const TensorView> tensors) {
  std::array<Layout, kMaxSlots> layouts;
  layouts.fill(tensors.front().layout);
  std::ranges::transform(tensors, layouts.begin(), &TensorView::layout);
  SlotWalk walk = SlotWalk::over(layouts);
  const int width_log2 = shape_tile(walk, slots_, tile_log2_);

  add_heading(0, tensors, 0);
  words_.push_back(walk.rank);
  words_.push_back(width_log2);
  std::uint64_t tiles = 1;
  for (int axis = 0; axis < walk.rank; ++axis) {
    const auto& [length, strides] = walk.axes[axis];
    const int side_log2 = axis == 0 ? width_log2 : axis == 1 ? tile_log2_ - width_log2 : 0;
    const Divisor along = Divisor::of(((length.value - 1) >> side_log2) + 1);
    words_.insert(words_.end(), {length.value, along.value, along.reciprocal});
    words_.insert(words_.end(), strides.begin(), strides.begin() + slots_);
    tiles *= along.value;
  }
  words_[starts_.back()] = Job::kNotFlat + tiles;
  starts_.push_back(words_.size());
}

void JobList::add_heading(std::uint64_t first_word, std::span<const TensorView> tensors, std::int64_t first) {
  std::uint64_t dtypes = 0;
  for (int slot = 0; slot < slots_; ++slot)
    dtypes |= static_cast<std::uint64_t>(tensors[slot].dtype) << 4 * slot;
  words_.push_back(first_word);
  words_.push_back(dtypes);
  for (const TensorView& tensor : tensors) {
    words_.push_back(reinterpret_cast<std::uintptr_t>(tensor.data) + first * size_of(tensor.dtype));
  }
}

}  // namespace monitor::kernels
