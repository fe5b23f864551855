// One thread's work: a run of a tensor's elements, scanned block by block.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/core/tensor_view.hpp"
#include "kernels/cpu/simd.hpp"
#include "kernels/cpu/tally.hpp"

namespace monitor::kernels::cpu {

class ChunkScanner {
 public:
  explicit ChunkScanner(const Simd& simd) : simd_(simd) {}

  // Scans the elements [begin, end), fewer than 2^32, and appends their histogram to `bins`.
  Partial scan(const TensorView& view, std::uint64_t begin, std::uint64_t end, std::vector<BinCount>& bins);

 private:
  // Consecutive elements as float32, padded to whole groups with copies of the first.
  struct Block {
    const float* values;
    std::size_t count;
    std::size_t padded;
    std::uint64_t first_index;
  };

  Block load(const TensorView& view, std::uint64_t first_index, std::size_t count);
  void add(const Block& block, Partial& partial);
  void add_damaged(const Block& block, Partial& partial);
  void add_finite(const Block& block, const BlockSums& sums, std::size_t finite_count, Partial& partial);
  BlockSums sum(const float* values, std::size_t count);
  void count_backlog();

  const Simd& simd_;
  Tally tally_;
  alignas(64) std::array<std::uint16_t, kBlockElements> narrow_{};
  alignas(64) std::array<float, kBlockElements> wide_{};
  alignas(64) std::array<float, kBlockElements> clean_{};
  alignas(64) std::array<std::uint16_t, kBlockElements> bins_{};
  std::size_t backlog_ = 0;  // how many of bins_ the tally has yet to take, which the next sum() sees to
};

}  // namespace monitor::kernels::cpu
