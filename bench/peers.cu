#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>

#include "bench/element_types.cuh"
#include "bench/peers.hpp"

namespace monitor::bench {
namespace {

using kernels::cuda::check;

struct Square {
  template <typename T>
  __device__ float operator()(T value) const {
    return static_cast<float>(value) * static_cast<float>(value);
  }
};

}  // namespace

void CubPasses::launch(std::span<const std::byte> buffer, kernels::DType dtype) {
  with_element_type(dtype, [&]<typename T>(T) {
    if constexpr (sizeof(T) > 1) {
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
    }
  });
}

CubPasses::Results CubPasses::results() const {
  Results copy{};
  check(cudaMemcpy(&copy, results_.get(), sizeof(copy), cudaMemcpyDeviceToHost), "cannot read CUB's results");
  return copy;
}

}  // namespace monitor::bench
