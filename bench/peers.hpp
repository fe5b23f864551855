// What the scan is measured against. It takes the gradients as one flat buffer, which favours it.
#pragma once

#include <span>

#include "kernels/core/dtype.hpp"
#include "kernels/cuda/memory.hpp"

namespace monitor::bench {

// CUB's sum of squares, argmax and 64-bin histogram.
class CubPasses {
 public:
  struct Results {
    double sum_of_squares;
    std::int64_t argmax;
    double max;  // in the buffer's dtype
    unsigned histogram[64];
  };

  void launch(std::span<const std::byte> buffer, kernels::DType dtype);
  [[nodiscard]] Results results() const;

 private:
  static constexpr std::size_t kScratchBytes = 64 << 20;
  kernels::cuda::DeviceMemory scratch_ = kernels::cuda::allocate_device(kScratchBytes);
  kernels::cuda::DeviceMemory results_ = kernels::cuda::allocate_device(sizeof(Results));
};

}  // namespace monitor::bench
