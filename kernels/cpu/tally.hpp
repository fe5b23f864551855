// One thread's histogram of the chunk that it is scanning.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/core/histogram.hpp"

namespace monitor::kernels::cpu {

// Where zeros are counted: a bin of NaNs, so no finite value is in it.
inline constexpr std::uint32_t kZeroBin = kBins - 1;

// Holds fewer than 2^32 values at a time.
class Tally {
 public:
  void add_each(std::span<const std::uint32_t> bins) {
    const std::size_t whole = bins.size() / kWays * kWays;
    for (std::size_t i = 0; i < whole; i += kWays) {
      for (std::size_t way = 0; way < kWays; ++way) ++counters_[way][bins[i + way]];
    }
    for (const std::uint32_t bin : bins.subspan(whole)) ++counters_[0][bin];
  }
  void add(std::uint32_t bin, std::size_t count) { counters_[0][bin] += count; }

  // Empties a bin and gives its count.
  std::uint32_t take(std::uint32_t bin);

  // Gives the occupied bins in rising order and leaves the tally empty. It visits only the magnitudes from
  // `top_bin` down to where it has found all `total` values.
  void drain(std::uint32_t top_bin, std::uint64_t total, std::vector<BinCount>& out);

 private:
  // Neighbouring values often share a bin. They go to separate counters, so none waits for the other.
  static constexpr std::size_t kWays = 4;
  // Counters a multiple of 4 KiB apart would compete for one set of the L1 cache.
  static constexpr std::size_t kStagger = 1024 / kWays;

  alignas(64) std::array<std::array<std::uint32_t, kBins + kStagger>, kWays> counters_{};
  std::array<BinCount, kBins> found_;
};

}  // namespace monitor::kernels::cpu
