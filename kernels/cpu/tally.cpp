#include "kernels/cpu/tally.hpp"

#include <utility>

namespace monitor::kernels::cpu {

std::uint32_t Tally::take(std::uint32_t bin) {
  std::uint32_t count = 0;
  for (auto& way : counters_) count += std::exchange(way[bin], 0);
  return count;
}

void Tally::drain(std::uint32_t top_bin, std::uint64_t total, std::vector<BinCount>& out) {
  // Each sign fills its half of found_ from the end. An empty bin is overwritten by the next, which
  // spares a branch that no predictor could learn.
  std::array<std::size_t, 2> first{kNegativeBin, kBins};
  for (auto magnitude = top_bin + 1; total > 0 && magnitude-- > 0;) {
    for (std::uint32_t sign = 0; sign < 2; ++sign) {
      const std::uint32_t bin = sign * kNegativeBin + magnitude;
      const std::uint32_t count = take(bin);
      total -= count;
      found_[first[sign] - 1] = BinCount::of(bin, count);
      first[sign] -= count > 0 ? 1 : 0;
    }
  }
  // Values lie above top_bin only if the trainer wrote during the scan, as it does once it has given up on a
  // late daemon. That result is discarded, and must not leak into the next.
  if (total > 0) counters_ = {};
  out.assign(found_.data() + first[0], found_.data() + kNegativeBin);
  out.insert(out.end(), found_.data() + first[1], found_.data() + kBins);
}

}  // namespace monitor::kernels::cpu
