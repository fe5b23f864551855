// Small tables reach the device as kernel parameters. Unlike a copy, that needs no pinned memory to keep from
// waiting for the stream, and a graph that captures it keeps the bytes.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <span>

namespace monitor::kernels::cuda {

// One launch for each 32 KB. `to` and the size are multiples of 4. The bytes are free when it returns.
void upload(std::span<const std::byte> bytes, std::byte* to, cudaStream_t stream);

// Loads the kernels now, as their first launches would.
void load_upload();

}  // namespace monitor::kernels::cuda
