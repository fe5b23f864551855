// What goes into a scan and what comes out, alike for both back ends.
//
//   output:  ScanHeader | ScanEntry for each tensor | BinCount...
//
// The output is flat so that a GPU can write it straight into memory that another process reads.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/core/histogram.hpp"
#include "kernels/core/partial.hpp"
#include "kernels/core/tensor_view.hpp"

namespace monitor::kernels {

struct ScanInput {
  TensorView view;
  bool in_totals = true;
  bool in_norm = true;  // false for a replica, whose squares another rank adds

  bool operator==(const ScanInput&) const = default;
};

struct ScanHeader {
  Totals totals;
  std::uint64_t used_bytes = 0;  // of the whole output
};

struct ScanEntry {
  // In first_bin when the output had no room left for this tensor's histogram.
  static constexpr std::uint32_t kNoRoom = ~std::uint32_t{0};

  Partial partial;
  std::uint32_t first_bin = 0;  // the histograms lie in no particular order
  std::uint32_t bin_count = 0;
};

// The least output that a scan needs: everything but the histograms.
MONITOR_HD constexpr std::size_t bins_offset(std::size_t tensor_count) {
  return sizeof(ScanHeader) + tensor_count * sizeof(ScanEntry);
}

// An output of this size has room for every histogram, whatever the values.
inline std::size_t max_output_bytes(std::span<const ScanInput> inputs) {
  std::size_t bins = 0;
  for (const ScanInput& input : inputs) bins += std::min<std::uint64_t>(input.view.layout.count(), kBins);
  return bins_offset(inputs.size()) + bins * sizeof(BinCount);
}

// The parts of an output, which must be aligned to 8 bytes.
class ScanOutput {
 public:
  MONITOR_HD ScanOutput(std::byte* data, std::size_t tensor_count)
      : data_(data), tensor_count_(tensor_count) {}

  [[nodiscard]] MONITOR_HD ScanHeader& header() const { return *reinterpret_cast<ScanHeader*>(data_); }
  [[nodiscard]] MONITOR_HD ScanEntry& entry(std::size_t tensor) const {
    return reinterpret_cast<ScanEntry*>(data_ + sizeof(ScanHeader))[tensor];
  }
  [[nodiscard]] MONITOR_HD BinCount* bins() const {
    return reinterpret_cast<BinCount*>(data_ + bins_offset(tensor_count_));
  }
  [[nodiscard]] std::span<const BinCount> bins_of(std::size_t tensor) const {
    const ScanEntry& found = entry(tensor);
    if (found.first_bin == ScanEntry::kNoRoom) return {};
    return {bins() + found.first_bin, found.bin_count};
  }

 private:
  std::byte* data_;
  std::size_t tensor_count_;
};

}  // namespace monitor::kernels
