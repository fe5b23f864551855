// What a scan found in one tensor, and what follows from it. A bad argument throws std::invalid_argument.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "kernels/core/figures.hpp"
#include "kernels/core/histogram.hpp"

namespace monitor::kernels {

// The true quantile lies from `low` to `high`. `value` takes each bin's elements to be evenly spread.
struct Quantile {
  double value = 0;
  double low = 0;
  double high = 0;
};

// Where a tensor lies in a larger one. Each has a value for every axis.
struct Shard {
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> offset;
  std::vector<std::int64_t> global_shape;
};

// The functions describe the stored values divided by `scale`, which is positive and finite.
struct TensorScan {
  Partial partial;
  std::optional<std::vector<BinCount>> bins;  // empty when the output had no room for the histogram

  [[nodiscard]] Figures figures(double scale = 1) const;

  // An end bin that holds float64 values beyond float32's range reaches out to the furthest of them.
  [[nodiscard]] std::optional<Histogram> histogram(double scale = 1) const;

  // Of the finite elements, zeros included, for a `fraction` from 0 to 1; between two elements it is linear,
  // as NumPy's is. Empty with no finite element or no histogram.
  [[nodiscard]] std::optional<Quantile> quantile(double fraction, double scale = 1) const;

  // The same with the indices of the whole tensor, so that it merges with the other shards' results.
  [[nodiscard]] TensorScan placed(const Shard& shard) const;

  bool operator==(const TensorScan&) const = default;
};

// Two disjoint parts together. It has a histogram if both have.
TensorScan merge(const TensorScan& a, const TensorScan& b);

struct ScanResults {
  Totals totals;
  std::vector<TensorScan> tensors;
};

// These read a scan's output, or its first ScanHeader::used_bytes, in host memory of any alignment.
ScanResults read_scan(std::span<const std::byte> output, std::size_t tensor_count);
TensorScan read_tensor(std::span<const std::byte> output, std::size_t tensor_count, std::size_t tensor);
Totals read_totals(std::span<const std::byte> output);

}  // namespace monitor::kernels
