// The fixed bins: a value's bin is the top twelve bits of its float32 form (sign, exponent and three
// mantissa bits), so there are eight bins an octave and histograms add with no second pass. A float64 is
// rounded towards zero first, so the lowest and highest bins of each sign also take what float32 cannot hold.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/core/dtype.hpp"

namespace monitor::kernels {

inline constexpr int kBinBits = 12;
inline constexpr std::uint32_t kBins = 1U << kBinBits;
inline constexpr std::uint32_t kNegativeBin = kBins / 2;    // the sign bit
inline constexpr std::uint32_t kFirstNonFiniteBin = 0x7F8;  // without the sign

MONITOR_HD constexpr std::uint32_t bin_of(std::uint32_t float32_bits) {
  return float32_bits >> (32 - kBinBits);
}

// The smallest normal number of every dtype but float64 is a bin edge, so a histogram counts the subnormals.
MONITOR_HD constexpr std::uint32_t first_normal_bin(DType dtype) {
  return dtype == DType::float64 ? 0
                                 : bin_of(static_cast<std::uint32_t>(128 - format_of(dtype).bias()) << 23);
}

MONITOR_HD constexpr bool is_subnormal_bin(std::uint32_t bin, DType dtype) {
  return bin % kNegativeBin < first_normal_bin(dtype);
}

// The least magnitude in a bin, which is given without its sign.
double inner_edge(std::uint32_t magnitude_bin);

// One occupied bin. A histogram is a list of these in rising order of bin().
struct BinCount {
  std::uint64_t packed = 0;

  MONITOR_HD static constexpr BinCount of(std::uint32_t bin, std::uint64_t count) {
    return {count << kBinBits | bin};
  }
  [[nodiscard]] constexpr std::uint32_t bin() const { return packed % kBins; }
  [[nodiscard]] constexpr std::uint64_t count() const { return packed >> kBinBits; }

  bool operator==(const BinCount&) const = default;
};

// Adds histograms, such as those of a tensor's shards.
class HistogramSum {
 public:
  void add(std::span<const BinCount> bins);

  // Replaces `bins` by the sum, and starts afresh.
  void take(std::vector<BinCount>& bins);

 private:
  std::array<std::uint64_t, kBins> counts_{};
};

// Rising edges, one more than the counts, or both empty. A bin includes its edge nearer to zero.
struct Histogram {
  std::vector<double> edges;
  std::vector<std::uint64_t> counts;
};

// Every fixed bin of each sign from the first occupied to the last, and one empty bin across zero between
// the signs. Edges are divided by `scale`. TensorScan::histogram() also widens float64's end bins.
Histogram expand(std::span<const BinCount> bins, double scale = 1);

}  // namespace monitor::kernels
