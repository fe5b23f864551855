#include <algorithm>
#include <vector>

#include "kernels/cuda/scanner.hpp"
#include "tests/kernels/backend.hpp"
#include "tests/kernels/platform.hpp"

namespace monitor::test {

namespace cuda = kernels::cuda;

bool gpu_available() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess && count > 0;
}

void scan_on_gpu(std::span<const std::byte> memory, std::span<const kernels::ScanInput> inputs,
                 std::span<std::byte> output) {
  const std::unique_ptr<Platform> gpu = gpu_platform();
  std::vector<kernels::TensorView> views(inputs.size());
  std::ranges::transform(inputs, views.begin(), &kernels::ScanInput::view);
  std::vector<kernels::ScanInput> moved;
  for (const kernels::TensorView& view : gpu->place(memory, views))
    moved.push_back({view, inputs[moved.size()].in_totals, inputs[moved.size()].in_norm});

  cuda::Scanner scanner;
  scanner.set_inputs(moved);
  scanner.prepare(gpu->stream());
  // The second scan shows whether the first left the scratch memory clean.
  std::span<std::byte> result;
  for (int scan = 0; scan < 2; ++scan) {
    result = gpu->allocate(output.size());
    scanner.launch({result.data(), result.size()}, gpu->stream());
  }
  gpu->copy(output.data(), result.data(), output.size());
}

}  // namespace monitor::test
