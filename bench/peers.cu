#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>

#include "bench/element_types.cuh"
#include "bench/peers.hpp"

namespace monitor::bench {
namespace {

using kernels::cuda::check;

__device__ unsigned read_sink;

template <int kLoads>
__global__ void read_kernel(const uint4* data, std::size_t count) {
  unsigned seen = 0;
  const std::size_t tile = std::size_t{blockDim.x} * kLoads;
  for (std::size_t first = blockIdx.x * tile + threadIdx.x; first < count; first += gridDim.x * tile) {
    uint4 loaded[kLoads];
#pragma unroll
    for (int load = 0; load < kLoads; ++load) {
      const std::size_t index = first + std::size_t{blockDim.x} * load;
      loaded[load] = index < count ? __ldg(data + index) : uint4{};
    }
#pragma unroll
    for (const uint4& vector : loaded) seen ^= vector.x ^ vector.y ^ vector.z ^ vector.w;
  }
  if (seen == 0x5EED5EED) read_sink = seen;  // keeps the loads alive
}

struct Square {
  template <typename T>
  __device__ float operator()(T value) const {
    return static_cast<float>(value) * static_cast<float>(value);
  }
};

}  // namespace

void launch_read(std::span<const std::byte> buffer, int variant) {
  static const int multiprocessors = [] {
    int count = 0;
    check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, 0), "cannot query the GPU");
    return count;
  }();
  const auto* data = reinterpret_cast<const uint4*>(buffer.data());
  const std::size_t count = buffer.size() / sizeof(uint4);
  if (variant == 0) read_kernel<4><<<multiprocessors, 1024>>>(data, count);
  if (variant == 1) read_kernel<4><<<2 * multiprocessors, 1024>>>(data, count);
  if (variant == 2) read_kernel<4><<<count / 1024 + 1, 256>>>(data, count);
  if (variant == 3) read_kernel<8><<<count / 4096 + 1, 512>>>(data, count);
  check(cudaGetLastError(), "cannot launch the read");
}

void CubPasses::launch(std::span<const std::byte> buffer, kernels::DType dtype) {
  with_element_type(dtype, [&]<typename T>(T) {
    const auto* data = reinterpret_cast<const T*>(buffer.data());
    const auto count = static_cast<std::int64_t>(buffer.size() / sizeof(T));
    auto* out = reinterpret_cast<Results*>(results_.get());
    std::size_t bytes = kScratchBytes;
    check(cub::DeviceReduce::TransformReduce(scratch_.get(), bytes, data, &out->sum_of_squares, count,
                                             ::cuda::std::plus<float>{}, Square{}, 0.0F),
          "CUB's sum");
    check(cub::DeviceReduce::ArgMax(scratch_.get(), bytes, data, reinterpret_cast<T*>(&out->max),
                                    &out->argmax, count),
          "CUB's argmax");
    // In pieces, since its fast form counts in 32 bits.
    constexpr std::int64_t kPiece = std::int64_t{1} << 29;
    for (std::int64_t first = 0; first < count; first += kPiece) {
      check(cub::DeviceHistogram::HistogramEven(scratch_.get(), bytes, data + first, out->histogram, 65,
                                                static_cast<T>(-0.03125F), static_cast<T>(0.03125F),
                                                static_cast<int>(std::min(kPiece, count - first))),
            "CUB's histogram");
    }
  });
}

CubPasses::Results CubPasses::results() const {
  Results copy{};
  check(cudaMemcpy(&copy, results_.get(), sizeof(copy), cudaMemcpyDeviceToHost), "cannot read CUB's results");
  return copy;
}

}  // namespace monitor::bench
