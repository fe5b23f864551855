#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <type_traits>

#include "kernels/cuda/error.hpp"

namespace monitor::kernels::cuda {

struct Grid {
  dim3 blocks;
  dim3 threads;
  cudaStream_t stream = nullptr;
  std::size_t shared_bytes = 0;
};

// Unlike <<<>>>, it learns the result without taking the thread's last error, which may be the caller's.
template <typename... Parameters>
void launch(void (*kernel)(Parameters...), const Grid& grid,
            const std::type_identity_t<Parameters>&... values) {
  void* addresses[] = {const_cast<void*>(static_cast<const void*>(&values))...};
  check(cudaLaunchKernel(kernel, grid.blocks, grid.threads, addresses, grid.shared_bytes, grid.stream),
        "cannot launch a kernel");
}

// A kernel's first launch loads it, and for that waits for the work before it. This loads it now.
void load(auto kernel) {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel), "cannot load the kernels for this GPU");
}

}  // namespace monitor::kernels::cuda
