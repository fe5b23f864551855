#include <algorithm>
#include <vector>

#include "kernels/cuda/scanner.hpp"
#include "tests/kernels/backend.hpp"

namespace monitor::test {

namespace cuda = kernels::cuda;

bool gpu_available() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess && count > 0;
}

void scan_on_gpu(std::span<const std::byte> memory, std::span<const kernels::ScanInput> inputs,
                 std::span<std::byte> output) {
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(memory.data()) % 256;
  const cuda::DeviceMemory copy = cuda::allocate_device(lead + memory.size());
  cuda::check(cudaMemcpy(copy.get() + lead, memory.data(), memory.size(), cudaMemcpyHostToDevice), "copy in");
  std::vector<kernels::ScanInput> moved(inputs.begin(), inputs.end());
  for (auto& [view, in_totals] : moved) {
    if (view.data != nullptr)
      view.data = copy.get() + lead + (static_cast<const std::byte*>(view.data) - memory.data());
  }

  cuda::Scanner scanner;
  scanner.set_inputs(moved);
  scanner.prepare(nullptr);
  const cuda::DeviceMemory result = cuda::allocate_device(output.size());
  // The second scan shows whether the first left the scratch memory clean.
  for (int scan = 0; scan < 2; ++scan) {
    cuda::check(cudaMemset(result.get(), 0xA5, output.size()), "poison the output");
    scanner.launch({result.get(), output.size()}, nullptr);
  }
  cuda::check(cudaMemcpy(output.data(), result.get(), output.size(), cudaMemcpyDeviceToHost), "copy out");
}

}  // namespace monitor::test
