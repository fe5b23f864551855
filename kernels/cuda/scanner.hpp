// Repeated scans on the current device: owns the plan and the scratch memory.
// Its scans must be ordered, one after the other. It never waits for a stream, except when it is destroyed.
#pragma once

#include <optional>
#include <vector>

#include "kernels/cuda/memory.hpp"
#include "kernels/cuda/scan.hpp"

namespace monitor::kernels::cuda {

class Scanner {
 public:
  Scanner() { load_scan(); }

  void set_inputs(std::span<const ScanInput> inputs);

  // Queues the upload of the plan, if one is due. Apart from launch(), so that it can go ahead of a wait.
  void prepare(cudaStream_t stream);
  void launch(const ScanTarget& target, cudaStream_t stream) const;

  // Whether a graph refers to this scanner's memory.
  [[nodiscard]] bool is_captured() const { return captured_; }

 private:
  std::optional<ScanPlan> plan_;
  bool uploaded_ = false;
  bool captured_ = false;
  // The last is in use. Freeing the others would synchronise, and together they are smaller than it.
  std::vector<DeviceMemory> scratch_;
  std::size_t scratch_bytes_ = 0;
};

bool is_capturing(cudaStream_t stream);

}  // namespace monitor::kernels::cuda
