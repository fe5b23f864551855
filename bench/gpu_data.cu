#include "bench/element_types.cuh"
#include "bench/gpu_data.hpp"

namespace monitor::bench {
namespace {

namespace cuda = kernels::cuda;

// SplitMix64 on the index, then the Box-Muller transform.
template <typename T>
__global__ void fill_normal(T* data, std::size_t count, float spread, std::uint64_t seed) {
  const std::size_t threads = std::size_t{gridDim.x} * blockDim.x;
  for (std::size_t index = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; index < count;
       index += threads) {
    std::uint64_t bits = (index + (seed << 40)) * 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    bits ^= bits >> 31;
    const float radius = sqrtf(-2 * logf(static_cast<float>((bits >> 32) + 1) * 0x1p-32F));
    data[index] = static_cast<T>(spread * radius * cospif(static_cast<float>(bits & 0xFFFFFFFF) * 0x1p-31F));
  }
}

}  // namespace

std::string gpu_name() {
  cudaDeviceProp properties{};
  return cudaGetDeviceProperties(&properties, 0) == cudaSuccess ? properties.name : "";
}

cuda::DeviceMemory make_gradients(const GradientSet& set, std::uint64_t seed) {
  const auto offsets = set.offsets();
  cuda::DeviceMemory memory = cuda::allocate_device(set.buffer_bytes());
  cuda::check(cudaMemset(memory.get(), 0, offsets.back()), "cannot clear the gradients");
  for (std::size_t tensor = 0; tensor < set.counts.size(); ++tensor) {
    with_element_type(set.dtype, [&]<typename T>(T) {
      fill_normal<<<1024, 256>>>(reinterpret_cast<T*>(memory.get() + offsets[tensor]), set.counts[tensor],
                                 1e-3F * static_cast<float>(1 + tensor % 7),
                                 seed * set.counts.size() + tensor);
    });
  }
  cuda::check(cudaDeviceSynchronize(), "cannot fill the gradients");
  return memory;
}

}  // namespace monitor::bench
