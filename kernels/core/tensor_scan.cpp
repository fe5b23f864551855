#include "kernels/core/tensor_scan.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <utility>

#include "kernels/core/formatted.hpp"
#include "kernels/core/placing.hpp"
#include "kernels/core/scan.hpp"

namespace monitor::kernels {
namespace {

constexpr double kLargest = std::numeric_limits<double>::max();

void require(bool holds, const char* otherwise) {
  if (!holds) throw std::invalid_argument(otherwise);
}

double checked_scale(double scale) {
  if (scale > 0 && scale <= kLargest) return scale;
  throw std::invalid_argument(formatted("the scale is {}, but must be positive and finite", scale));
}

// Elements that are neighbours in sorted order, and the range that they lie in.
struct Group {
  double low;
  double high;
  std::uint64_t count;
};

// Rising. The extremes are known exactly, and no other element lies beyond them.
std::vector<Group> sorted_groups(const Partial& partial, std::span<const BinCount> bins) {
  std::vector<Group> groups;
  const auto add = [&](double low, double high, std::uint64_t count) {
    groups.push_back({std::max(low, partial.min), std::min(high, partial.max), count});
  };
  const auto outer_edge = [](std::uint32_t bin) {
    return bin + 1 < kFirstNonFiniteBin ? inner_edge(bin + 1) : kLargest;
  };
  for (auto entry = bins.rbegin(); entry != bins.rend() && entry->bin() >= kNegativeBin; ++entry) {
    const std::uint32_t bin = entry->bin() - kNegativeBin;
    add(-outer_edge(bin), 0 - inner_edge(bin), entry->count());
  }
  add(0, 0, partial.zero_count);
  for (const BinCount entry : bins) {
    if (entry.bin() < kNegativeBin) add(inner_edge(entry.bin()), outer_edge(entry.bin()), entry.count());
  }
  return groups;
}

// The element that has `rank` others before it.
Quantile element_at(std::span<const Group> groups, std::uint64_t rank) {
  for (const auto& [low, high, count] : groups) {
    if (rank < count) {
      return {std::lerp(low, high, (static_cast<double>(rank) + 0.5) / static_cast<double>(count)), low,
              high};
    }
    rank -= count;
  }
  throw std::invalid_argument("the histogram holds fewer elements than the partial counts");
}

using Axes = std::span<const std::int64_t>;

void check_shard(Axes shape, Axes offset, Axes global_shape, std::uint64_t count) {
  require(offset.size() == shape.size() && global_shape.size() == shape.size(),
          "the shard's shape, offset and global_shape need one value for each axis");
  std::uint64_t whole = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!lies_within(offset[axis], shape[axis], global_shape[axis])) {
      throw std::invalid_argument(formatted("the shard lies outside global_shape on axis {}", axis));
    }
    require(!__builtin_mul_overflow(whole, global_shape[axis], &whole),
            "global_shape has 2^64 elements or more");
  }
  if (const std::uint64_t claimed = Layout::row_major(shape).count(); claimed != count) {
    throw std::invalid_argument(
        formatted("the shard's shape has {} elements, but {} were scanned", claimed, count));
  }
}

// Gives the number of bins that follow the entries.
std::size_t check_output(std::span<const std::byte> output, std::size_t tensor_count) {
  require(tensor_count <= output.size() / sizeof(ScanEntry) && bins_offset(tensor_count) <= output.size(),
          "a scan's output ends too early");
  return (output.size() - bins_offset(tensor_count)) / sizeof(BinCount);
}

}  // namespace

Figures TensorScan::figures(double scale) const { return figures_of(partial, checked_scale(scale)); }

std::optional<Histogram> TensorScan::histogram(double scale) const {
  checked_scale(scale);
  if (!bins) return std::nullopt;
  Histogram result = expand(*bins, scale);
  if (result.edges.empty()) return result;
  if (partial.min < -inner_edge(kFirstNonFiniteBin)) result.edges.front() = partial.min / scale;
  if (partial.max > inner_edge(kFirstNonFiniteBin)) result.edges.back() = partial.max / scale;
  // A scale below 1 can carry an edge past float64, and JSON has no infinity.
  for (double& edge : result.edges) edge = std::clamp(edge, -kLargest, kLargest);
  return result;
}

std::optional<Quantile> TensorScan::quantile(double fraction, double scale) const {
  checked_scale(scale);
  if (!(fraction >= 0 && fraction <= 1)) {
    throw std::invalid_argument(
        formatted("the quantile's fraction is {}, but must be from 0 to 1", fraction));
  }
  const std::uint64_t count = partial.count - partial.non_finite_count();
  if (!bins || count == 0) return std::nullopt;

  const std::vector<Group> groups = sorted_groups(partial, *bins);
  const auto element = [&](std::uint64_t rank) {
    if (rank > 0 && rank + 1 < count) return element_at(groups, rank);
    const double extreme = rank == 0 ? partial.min : partial.max;
    return Quantile{extreme, extreme, extreme};
  };
  const double position = fraction * static_cast<double>(count - 1);
  const auto rank = static_cast<std::uint64_t>(position);
  const Quantile below = element(rank);
  const Quantile above = element(rank + 1);
  const auto between = [&](double a, double b) {
    return std::lerp(a, b, position - std::floor(position)) / scale;
  };
  return Quantile{between(below.value, above.value), between(below.low, above.low),
                  between(below.high, above.high)};
}

Partial placed(Partial partial, Axes shape, Axes offset, Axes global_shape) {
  check_shard(shape, offset, global_shape, partial.count);
  // Placing keeps the order of the indices, so the winner of a tie stays the winner.
  for (std::uint64_t* index : {&partial.first_non_finite, &partial.argmin, &partial.argmax}) {
    if (*index == kNoIndex || partial.count == 0) continue;
    std::uint64_t rest = std::exchange(*index, 0);
    std::uint64_t stride = 1;
    for (std::size_t axis = shape.size(); axis-- > 0; stride *= global_shape[axis]) {
      *index += (offset[axis] + rest % shape[axis]) * stride;
      rest /= shape[axis];
    }
  }
  return partial;
}

TensorScan TensorScan::placed(const Shard& shard) const {
  return {kernels::placed(partial, shard.shape, shard.offset, shard.global_shape), bins};
}

TensorScan merge(const TensorScan& a, const TensorScan& b) {
  TensorScan sum{merge(a.partial, b.partial)};
  if (a.bins && b.bins) {
    HistogramSum histogram;
    histogram.add(*a.bins);
    histogram.add(*b.bins);
    histogram.take(sum.bins.emplace());
  }
  return sum;
}

ScanResults read_scan(std::span<const std::byte> output, std::size_t tensor_count) {
  std::size_t bins_left = check_output(output, tensor_count);
  ScanResults results{read_totals(output)};
  results.tensors.reserve(tensor_count);
  for (std::size_t tensor = 0; tensor < tensor_count; ++tensor) {
    const auto& bins = results.tensors.emplace_back(read_tensor(output, tensor_count, tensor)).bins;
    if (!bins) continue;
    // Histograms do not overlap, so the copies are no larger than the bytes.
    require(bins->size() <= bins_left, "a histogram lies outside the scan's output");
    bins_left -= bins->size();
  }
  return results;
}

TensorScan read_tensor(std::span<const std::byte> output, std::size_t tensor_count, std::size_t tensor) {
  const std::size_t bin_count = check_output(output, tensor_count);
  if (tensor >= tensor_count) {
    throw std::invalid_argument(formatted("there is no tensor {} in a scan of {}", tensor, tensor_count));
  }
  ScanEntry entry;
  std::memcpy(&entry, output.data() + bins_offset(tensor), sizeof(entry));
  TensorScan result{entry.partial};
  if (entry.first_bin == ScanEntry::kNoRoom) return result;
  require(entry.bin_count <= kBins && std::size_t{entry.first_bin} + entry.bin_count <= bin_count,
          "a histogram lies outside the scan's output");
  const auto bytes = std::as_writable_bytes(std::span(result.bins.emplace(entry.bin_count)));
  std::copy_n(output.data() + bins_offset(tensor_count) + entry.first_bin * sizeof(BinCount), bytes.size(),
              bytes.data());
  return result;
}

Totals read_totals(std::span<const std::byte> output) {
  check_output(output, 0);
  ScanHeader header;
  std::memcpy(&header, output.data(), sizeof(header));
  return header.totals;
}

}  // namespace monitor::kernels
