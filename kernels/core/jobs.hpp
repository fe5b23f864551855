// Element-wise work on a list, cut into tiles. A *job* is a few tensors of one shape that are visited
// together, each in a *slot*. It is written as 64-bit words, few enough that a GPU takes a whole list as
// kernel parameters:
//
//   every job    its number of tiles; the slots' dtypes, four bits each; each slot's address
//   a flat job   has the number of elements in place of the first word, and ends there
//   any other    its rank; the tile's width as a power of 2; then for each axis, innermost first,
//                its length, its number of tiles as a Divisor, and each slot's stride
//
// A job is *flat* when its tensors fill their memory in the same order. Its tiles are runs of elements. The
// tiles of any other are rectangles over the first two axes, x and y.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/core/divisor.hpp"
#include "kernels/core/tensor_view.hpp"

namespace monitor::kernels {

inline constexpr int kMaxSlots = 16;

// Tiles are shaped for a warp.
inline constexpr int kTileLanesLog2 = 5;
inline constexpr int kTileLanes = 1 << kTileLanesLog2;

// A tile of decoded values takes 2 KiB, whichever type holds them.
template <typename Real>
inline constexpr int kTileLog2 = sizeof(Real) == 8 ? 8 : 9;
template <typename Real>
inline constexpr int kTile = 1 << kTileLog2<Real>;

// One tensor's part of a tile. Element (x, y) is number (y << pitch_log2) + x of the tile.
struct Patch {
  std::byte* data;
  DType dtype;
  bool flat;
  int pitch_log2;
  int width;
  int height;
  std::int64_t x_stride;
  std::int64_t y_stride;
};

class Job {
 public:
  static constexpr std::uint64_t kNotFlat = std::uint64_t{1} << 63;  // in the first word

  MONITOR_HD Job(const std::uint64_t* words, int slots, int tile_log2)
      : words_(words), slots_(slots), tile_log2_(tile_log2) {}

  [[nodiscard]] MONITOR_HD bool is_flat() const { return words_[0] < kNotFlat; }
  [[nodiscard]] MONITOR_HD std::uint64_t flat_count() const { return words_[0]; }
  [[nodiscard]] MONITOR_HD std::uint64_t tiles() const {
    return is_flat() ? ((flat_count() - 1) >> tile_log2_) + 1 : words_[0] - kNotFlat;
  }
  [[nodiscard]] MONITOR_HD DType dtype(int slot) const {
    return static_cast<DType>(words_[1] >> 4 * slot & 15);
  }
  [[nodiscard]] MONITOR_HD std::byte* data(int slot) const {
    return reinterpret_cast<std::byte*>(words_[2 + slot]);
  }

  [[nodiscard]] MONITOR_HD Patch patch(int slot, std::uint64_t tile) const {
    Patch patch{data(slot), dtype(slot), is_flat(), tile_log2_, 0, 1, 1, 0};
    auto offset = static_cast<std::int64_t>(tile << tile_log2_);
    if (patch.flat) {
      patch.width = at_most(flat_count() - offset, tile_log2_);
    } else {
      offset = locate(slot, tile, patch);
    }
    patch.data += offset * element_size(patch.dtype);
    return patch;
  }

 private:
  MONITOR_HD static int at_most(std::uint64_t count, int limit_log2) {
    return count >> limit_log2 != 0 ? 1 << limit_log2 : static_cast<int>(count);
  }

  // size_of() as a table in one constant, which costs a GPU no branch.
  MONITOR_HD static int element_size(DType dtype) {
    constexpr std::uint32_t kSizes = [] {
      std::uint32_t sizes = 0;
      for (int type = 0; is_dtype(type); ++type) sizes |= size_of(static_cast<DType>(type)) << 4 * type;
      return sizes;
    }();
    return static_cast<int>(kSizes >> 4 * static_cast<int>(dtype) & 15);
  }

  // Gives the tile's offset.
  MONITOR_HD std::int64_t locate(int slot, std::uint64_t tile, Patch& patch) const {
    const std::uint64_t* word = words_ + 2 + slots_;
    const auto rank = static_cast<int>(*word++);
    patch.pitch_log2 = static_cast<int>(*word++);
    std::int64_t offset = 0;
    MONITOR_ROLLED
    for (int axis = 0; axis < rank; ++axis, word += 3 + slots_) {
      const Division step = axis + 1 < rank ? Divisor{word[1], word[2]}.divide(tile) : Division{0, tile};
      const auto stride = static_cast<std::int64_t>(word[3 + slot]);
      const int side_log2 = axis == 0 ? patch.pitch_log2 : axis == 1 ? tile_log2_ - patch.pitch_log2 : 0;
      const std::uint64_t first = step.remainder << side_log2;
      if (axis == 0) {
        patch.width = at_most(word[0] - first, side_log2);
        patch.x_stride = stride;
      } else if (axis == 1) {
        patch.height = at_most(word[0] - first, side_log2);
        patch.y_stride = stride;
      }
      offset += static_cast<std::int64_t>(first) * stride;
      tile = step.quotient;
    }
    return offset;
  }

  const std::uint64_t* words_;
  int slots_;
  int tile_log2_;
};

class JobList {
 public:
  JobList(int slots, int tile_log2) : slots_(slots), tile_log2_(tile_log2) {}

  void reserve(std::size_t flat_jobs) {
    words_.reserve(flat_jobs * (2 + slots_));
    starts_.reserve(flat_jobs + 1);
  }

  // One tensor for each slot, all valid, of one shape and with elements. The order follows the first one's
  // memory.
  void add(std::span<const TensorView> tensors);

  [[nodiscard]] std::size_t size() const { return starts_.size() - 1; }
  [[nodiscard]] Job operator[](std::size_t job) const { return {&words_[starts_[job]], slots_, tile_log2_}; }
  [[nodiscard]] std::span<const std::uint64_t> words_of(std::size_t job) const {
    return std::span(words_).subspan(starts_[job], starts_[job + 1] - starts_[job]);
  }

 private:
  void add_flat(std::span<const TensorView> tensors, std::int64_t first, std::uint64_t count);
  void add_tiled(std::span<const TensorView> tensors);
  void add_heading(std::uint64_t first_word, std::span<const TensorView> tensors, std::int64_t first);

  int slots_;
  int tile_log2_;
  std::vector<std::uint64_t> words_;
  std::vector<std::size_t> starts_{0};
};

}  // namespace monitor::kernels
