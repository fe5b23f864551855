// The full scan on a GPU: one launch for any list of tensors. The caller owns all memory; nothing here
// allocates on the device or synchronises.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <span>
#include <vector>

#include "kernels/cuda/scan_tables.hpp"

namespace monitor::kernels::cuda {

// Good for any number of scans of the same addresses, one at a time.
class ScanPlan {
 public:
  // For the current device.
  explicit ScanPlan(std::span<const ScanInput> inputs);

  [[nodiscard]] std::size_t scratch_bytes() const { return scratch_bytes_; }

  // Prepares `scratch`, which is aligned to 16 bytes, for any number of launches.
  void upload(std::byte* scratch, cudaStream_t stream) const;

  void launch(std::byte* scratch, const ScanTarget& target, cudaStream_t stream) const;

 private:
  std::vector<std::byte> tables_;  // the segments, then the walks
  std::uint32_t task_count_ = 0;
  std::uint32_t segment_count_ = 0;
  // Offsets in the scratch memory, in this order.
  std::size_t walks_ = 0;
  std::size_t progress_ = 0;
  std::size_t finished_segments_ = 0;
  std::size_t histograms_ = 0;
  std::size_t summaries_ = 0;
  std::size_t totals_ = 0;
  std::size_t scratch_bytes_ = 0;
};

void launch_scan(const ScanArguments& arguments, std::uint32_t segment_count, cudaStream_t stream);

// Loads the kernels now, as their first launches would. Throws when this build has no code for the device.
void load_scan();

}  // namespace monitor::kernels::cuda
