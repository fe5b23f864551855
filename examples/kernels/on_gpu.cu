// Fills a tensor, checks it and scans it on one stream, with a single wait at the end.
#include <cuda_runtime.h>

#include <cstdio>
#include <monitor/kernels.hpp>
#include <stdexcept>
#include <vector>

using namespace monitor::kernels;

namespace {

void check(cudaError_t result) {
  if (result != cudaSuccess) throw std::runtime_error(cudaGetErrorString(result));
}

// The program's end frees it.
std::span<std::byte> on_gpu(std::size_t bytes) {
  std::byte* memory = nullptr;
  check(cudaMalloc(&memory, bytes));
  return {memory, bytes};
}

}  // namespace

int main() {
  if (int count = 0; cudaGetDeviceCount(&count) != cudaSuccess || count == 0) {
    std::puts("no GPU");
    return 0;
  }
  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream));
  const MutableView gradient{on_gpu(std::size_t{2} << 20).data(), DType::bfloat16,
                             Layout::row_major({1024, 1024}), cuda_device(0)};
  const std::vector<TensorView> tensors{gradient};

  // All memory is the caller's, and is set up once.
  ScanPlan plan(tensors);
  const Context context{stream, on_gpu(plan.scratch_bytes())};
  std::byte* pinned = nullptr;
  float* found_inf = nullptr;
  check(cudaMallocHost(&pinned, plan.output_bytes()));
  check(cudaMallocHost(&found_inf, sizeof(float)));
  const std::span output(pinned, plan.output_bytes());

  evaluate(lazy_assign(gradient, 0.5), context);
  has_nan_or_inf(tensors, {found_inf, gradient.device}, context);
  plan.scan(output, context);
  check(cudaStreamSynchronize(stream));

  std::printf("non-finite %g, norm %g\n", *found_inf, *read_scan(output, 1).tensors[0].figures().l2_norm);
}
