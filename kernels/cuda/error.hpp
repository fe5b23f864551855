#pragma once

#include <cuda_runtime_api.h>

#include <string>

#include "kernels/core/device_error.hpp"

namespace monitor::kernels::cuda {

inline void check(cudaError_t result, const char* what) {
  if (result == cudaSuccess) return;
  throw DeviceError(std::string(what) + ": " + cudaGetErrorString(result),
                    result == cudaErrorMemoryAllocation);
}

}  // namespace monitor::kernels::cuda
