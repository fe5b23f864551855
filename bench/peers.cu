#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>

#include "bench/element_types.cuh"
#include "bench/peers.hpp"

namespace monitor::bench {
namespace {

using kernels::cuda::check;

template <typename T>
using Sum = std::conditional_t<sizeof(T) == 8, double, float>;

struct Square {
  template <typename T>
  __device__ Sum<T> operator()(T value) const {
    const auto real = static_cast<Sum<T>>(value);
    return real * real;
  }
};

}  // namespace

void CubPasses::launch(std::span<const std::byte> buffer, kernels::DType dtype) {
  with_element_type(dtype, [&]<typename T>(T) {
    // CUB cannot compare FP8, so it gets the bytes, which is faster and finds the same positive maximum.
    using Key = std::conditional_t<sizeof(T) == 1, std::int8_t, T>;
    using Level = std::conditional_t<sizeof(T) == 1, int, T>;
    constexpr float kLimit = sizeof(T) == 1 ? 128 : 0.03125F;
    const auto* keys = reinterpret_cast<const Key*>(buffer.data());
    const auto count = static_cast<std::int64_t>(buffer.size() / sizeof(T));
    auto* out = reinterpret_cast<Results*>(results_.get());
    std::size_t bytes = kScratchBytes;
    check(cub::DeviceReduce::TransformReduce(scratch_.get(), bytes, reinterpret_cast<const T*>(keys),
                                             &out->sum_of_squares, count, ::cuda::std::plus<>{}, Square{},
                                             Sum<T>{}),
          "CUB's sum");
    check(cub::DeviceReduce::ArgMax(scratch_.get(), bytes, keys, reinterpret_cast<Key*>(&out->max),
                                    &out->argmax, count),
          "CUB's argmax");
    // In pieces, since its fast form counts in 32 bits.
    constexpr std::int64_t kPiece = std::int64_t{1} << 29;
    for (std::int64_t first = 0; first < count; first += kPiece) {
      check(cub::DeviceHistogram::HistogramEven(scratch_.get(), bytes, keys + first, out->histogram, 65,
                                                static_cast<Level>(-kLimit), static_cast<Level>(kLimit),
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
