#pragma once

#include <string>

#include "bench/gradient_sets.hpp"
#include "kernels/cuda/memory.hpp"

namespace monitor::bench {

// Empty where there is no GPU.
std::string gpu_name();

// Normally distributed values whose spread differs from tensor to tensor, with zeros between the tensors.
kernels::cuda::DeviceMemory make_gradients(const GradientSet& set, std::uint64_t seed);

}  // namespace monitor::bench
