#pragma once

#include <span>
#include <string>

#include "bench/gradient_sets.hpp"
#include "kernels/cuda/memory.hpp"

namespace monitor::bench {

// Empty where there is no GPU.
std::string gpu_name();

enum class Values : std::uint8_t {
  normal,
  mostly_zeros,  // 99%
  constant,
  heavy_tails,  // Cauchy's
  far_from_zero,
  tiny,  // around the smallest normal number
  huge,  // up to the largest finite one
  rising,
  some_nan,  // 1%
  all_nan,
};

// `spread` is relative to one that suits the dtype.
void fill(std::span<std::byte> bytes, kernels::DType dtype, Values values, std::uint64_t seed = 0,
          double spread = 1);

// Normally distributed values whose spread differs from tensor to tensor, with zeros between the tensors.
kernels::cuda::DeviceMemory make_gradients(const GradientSet& set, std::uint64_t seed);

}  // namespace monitor::bench
