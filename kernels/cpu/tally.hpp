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
  void add_each(std::span<const std::uint16_t> bins) {
    const std::size_t whole = bins.size() / kWays * kWays;
    for (std::size_t i = 0; i < whole; i += kWays) {
      for (std::size_t way = 0; way < kWays; ++way) ++counters_[bins[i + way]][way];
    }
    for (const std::uint16_t bin : bins.subspan(whole)) ++counters_[bin][0];
    total_ += bins.size();
  }
  void add(std::uint32_t bin, std::size_t count) {
    counters_[bin][0] += count;
    total_ += count;
  }
  void remove(std::uint32_t bin, std::size_t count) { add(bin, -count); }

  // Empties a bin and gives its count.
  std::uint32_t take(std::uint32_t bin);

  // Appends the occupied bins in rising order and leaves the tally empty. It visits only the magnitudes
  // from `top_bin` down to the last occupied one.
  void drain(std::uint32_t top_bin, std::vector<BinCount>& out);

 private:
  // Neighbouring values often share a bin. They go to separate counters, so none waits for the other.
  static constexpr std::size_t kWays = 4;

  alignas(64) std::array<std::array<std::uint32_t, kWays>, kBins> counters_{};  // a bin's add up modulo 2^32
  std::array<BinCount, kBins> found_;
  std::uint32_t total_ = 0;
};

}  // namespace monitor::kernels::cpu
