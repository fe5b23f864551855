#include "kernels/core/histogram.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace monitor::kernels {
namespace {

Histogram magnitudes(std::span<const BinCount> bins, std::uint32_t sign, double scale) {
  std::uint32_t first = kNegativeBin;
  std::uint32_t last = 0;
  const auto has_sign = [&](BinCount entry) { return (entry.bin() & kNegativeBin) == sign; };
  for (const BinCount entry : bins) {
    if (!has_sign(entry)) continue;
    first = std::min(first, entry.bin() - sign);
    last = std::max(last, entry.bin() - sign);
  }
  Histogram result;
  if (first > last) return result;
  result.counts.resize(last - first + 1);
  for (const BinCount entry : bins) {
    if (has_sign(entry)) result.counts[entry.bin() - sign - first] += entry.count();
  }
  for (auto bin = first; bin <= last + 1; ++bin) result.edges.push_back(inner_edge(bin) / scale);
  return result;
}

}  // namespace

double inner_edge(std::uint32_t magnitude_bin) {
  if (magnitude_bin >= kFirstNonFiniteBin) return 0x1p128;
  return std::bit_cast<float>(magnitude_bin << (32 - kBinBits));
}

void HistogramSum::add(std::span<const BinCount> bins) {
  for (const BinCount entry : bins) counts_[entry.bin()] += entry.count();
}

void HistogramSum::take(std::vector<BinCount>& bins) {
  bins.clear();
  for (std::uint32_t bin = 0; bin < kBins; ++bin) {
    if (counts_[bin] > 0) bins.push_back(BinCount::of(bin, std::exchange(counts_[bin], 0)));
  }
}

Histogram expand(std::span<const BinCount> bins, double scale) {
  Histogram result = magnitudes(bins, kNegativeBin, scale);
  std::ranges::reverse(result.counts);
  std::ranges::reverse(result.edges);
  for (double& edge : result.edges) edge = 0 - edge;

  const Histogram positive = magnitudes(bins, 0, scale);
  if (!result.edges.empty() && !positive.edges.empty()) {
    if (result.edges.back() == positive.edges.front()) {
      result.edges.pop_back();
    } else {
      result.counts.push_back(0);
    }
  }
  result.edges.append_range(positive.edges);
  result.counts.append_range(positive.counts);
  return result;
}

}  // namespace monitor::kernels
