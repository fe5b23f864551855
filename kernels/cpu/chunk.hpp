// One thread's work: a run of a tensor's elements, in the order of their memory, scanned block by block.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "kernels/core/walk.hpp"
#include "kernels/cpu/simd.hpp"
#include "kernels/cpu/tally.hpp"

namespace monitor::kernels::cpu {

class ChunkScanner {
 public:
  explicit ChunkScanner(const Simd& simd) : simd_(simd) {}

  // Scans the ordinals [begin, end) of the view's walk, fewer than 2^32, and puts their histogram in `bins`.
  Partial scan(const TensorView& view, std::uint64_t begin, std::uint64_t end, std::vector<BinCount>& bins);

 private:
  template <typename Real>
  struct Block {
    std::span<const Real> values;
    std::uint64_t first_ordinal;
  };

  template <typename Real>
  struct Buffers {
    alignas(64) std::array<Real, kBlockElements> loaded;
    alignas(64) std::array<Real, kBlockElements + kMaxLanes> finite;
  };

  template <typename Real>
  [[nodiscard]] const Loops<Real>& loops() const {
    return simd_;
  }

  template <DType kType>
  void add_blocks(const void* data, std::uint64_t begin, std::uint64_t end);
  template <typename Real>
  void add(const Block<Real>& block);
  template <typename Real>
  std::span<const Real> set_damage_aside(const Block<Real>& block);
  template <typename Real>
  Survey survey(std::span<const Real> values);
  template <typename Real>
  void add_extremes(const Block<Real>& block, const Survey& found);
  template <typename Real>
  void add_sums(std::span<const Real> finite, const Survey& found);
  void count_backlog();

  const Simd& simd_;
  Tally tally_;
  alignas(64) std::array<std::uint32_t, kBlockElements> bins_{};
  alignas(64) std::array<std::uint16_t, kBlockElements> narrow_{};
  std::tuple<Buffers<float>, Buffers<double>> buffers_;

  // Of the chunk in hand.
  Walk<1> memory_{};
  IndexedWalk indices_{};
  Partial partial_;
  Chores chores_{};
  float scale_ = 1;          // for the next survey of float32 values
  std::size_t backlog_ = 0;  // how many of bins_ the tally has yet to take, which the next survey sees to
};

}  // namespace monitor::kernels::cpu
