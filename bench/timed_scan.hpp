#pragma once

#include <span>

#include "kernels/cuda/scanner.hpp"

namespace monitor::bench {

// A scan that is ready to launch. Its results go to host memory, as they do in a run, unless it is told
// where.
class TimedScan {
 public:
  explicit TimedScan(std::span<const kernels::ScanInput> inputs)
      : tensor_count_(inputs.size()), bytes_(kernels::max_output_bytes(inputs)) {
    scanner_.set_inputs(inputs);
    scanner_.prepare(nullptr);
  }

  void launch() const { launch_to(output_.get()); }
  void launch_to(std::byte* output) const { scanner_.launch({output, bytes_}, nullptr); }
  [[nodiscard]] kernels::ScanOutput output() const { return {output_.get(), tensor_count_}; }

 private:
  std::size_t tensor_count_;
  std::size_t bytes_;
  kernels::cuda::PinnedMemory output_ = kernels::cuda::allocate_pinned(bytes_);
  kernels::cuda::Scanner scanner_;
};

}  // namespace monitor::bench
