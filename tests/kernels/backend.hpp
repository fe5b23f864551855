// How the scan tests reach the CUDA back end.
#pragma once

#include <cstddef>
#include <span>

#include "kernels/core/scan.hpp"

namespace monitor::test {

bool gpu_available();

// Scans a device copy of `memory`, the host bytes that `inputs` point into. The copy keeps the address
// modulo 256. An empty tensor's data may be null, and so may an empty `memory`.
void scan_on_gpu(std::span<const std::byte> memory, std::span<const kernels::ScanInput> inputs,
                 std::span<std::byte> output);

}  // namespace monitor::test
