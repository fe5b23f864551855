// The GPU back end of a build without CUDA.
#include <stdexcept>

#include "tests/kernels/backend.hpp"

namespace monitor::test {

bool gpu_available() { return false; }

void scan_on_gpu(std::span<const std::byte> /*memory*/, std::span<const kernels::ScanInput> /*inputs*/,
                 std::span<std::byte> /*output*/) {
  throw std::logic_error("this build has no CUDA");
}

}  // namespace monitor::test
