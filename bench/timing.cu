#include <algorithm>
#include <vector>

#include "bench/gradient_sets.hpp"
#include "bench/timing.hpp"
#include "kernels/cuda/device.hpp"
#include "kernels/cuda/memory.hpp"

namespace monitor::bench {
namespace {

namespace cuda = kernels::cuda;
using cuda::check;

constexpr int kWarmUps = 4;
constexpr int kRepeats = 41;

__device__ unsigned read_sink;

// Only reads when `kCopies` is not set.
template <int kLoads, bool kCopies>
__global__ void move_kernel(const uint4* from, uint4* to, std::size_t count) {
  unsigned seen = 0;
  const std::size_t tile = std::size_t{blockDim.x} * kLoads;
  for (std::size_t first = blockIdx.x * tile + threadIdx.x; first < count; first += gridDim.x * tile) {
    uint4 loaded[kLoads];
#pragma unroll
    for (int load = 0; load < kLoads; ++load) {
      const std::size_t index = first + std::size_t{blockDim.x} * load;
      loaded[load] = index < count ? __ldg(from + index) : uint4{};
    }
#pragma unroll
    for (int load = 0; load < kLoads; ++load) {
      const std::size_t index = first + std::size_t{blockDim.x} * load;
      if (kCopies && index < count) to[index] = loaded[load];
      seen ^= loaded[load].x ^ loaded[load].y ^ loaded[load].z ^ loaded[load].w;
    }
  }
  if (!kCopies && seen == 0x5EED5EED) read_sink = seen;  // keeps the loads alive
}

struct Move {
  std::span<const std::byte> from;
  std::byte* to = nullptr;
};

template <bool kCopies>
double fastest_ms(const std::function<Move(int)>& move_at) {
  const int multiprocessors = cuda::multiprocessor_count();
  const std::size_t count = move_at(0).from.size() / sizeof(uint4);
  const auto time = [&](auto kernel, std::size_t blocks, int threads) {
    return median_ms([&](int turn) {
      const Move move = move_at(turn);
      kernel<<<blocks, threads>>>(reinterpret_cast<const uint4*>(move.from.data()),
                                  reinterpret_cast<uint4*>(move.to), count);
      check(cudaGetLastError(), "cannot launch the ceiling's kernel");
    });
  };
  return std::min({time(move_kernel<4, kCopies>, multiprocessors, 1024),
                   time(move_kernel<4, kCopies>, 2 * multiprocessors, 1024),
                   time(move_kernel<4, kCopies>, count / 1024 + 1, 256),
                   time(move_kernel<8, kCopies>, count / 4096 + 1, 512),
                   time(move_kernel<1, kCopies>, count / 256 + 1, 256)});
}

}  // namespace

double median_ms(const std::function<void(int)>& launch) {
  std::vector<cuda::Event> marks;
  for (int repeat = -kWarmUps; repeat < kRepeats; ++repeat) {
    launch(repeat + kWarmUps);
    if (repeat < -1) continue;
    marks.push_back(cuda::make_event(cudaEventDefault));
    check(cudaEventRecord(marks.back().get()), "cannot record an event");
  }
  check(cudaDeviceSynchronize(), "the GPU failed");
  std::vector<double> samples;
  for (std::size_t mark = 1; mark < marks.size(); ++mark) {
    float ms = 0;
    check(cudaEventElapsedTime(&ms, marks[mark - 1].get(), marks[mark].get()), "cannot read an event");
    samples.push_back(ms);
  }
  return median(samples);
}

double read_ceiling_ms(const std::function<std::span<const std::byte>(int)>& buffer) {
  return fastest_ms<false>([&](int turn) { return Move{buffer(turn)}; });
}

double copy_ceiling_ms(std::size_t bytes) {
  const std::size_t half = (bytes / 2 + 511) / 512 * 512;
  const std::size_t copies = kRotationBytes / (2 * half) + 1;
  const cuda::DeviceMemory memory = cuda::allocate_device(2 * half * copies);
  check(cudaMemset(memory.get(), 0x5A, 2 * half * copies), "cannot fill the buffer");
  const auto move_at = [&](int turn) {
    std::byte* from = memory.get() + 2 * half * (turn % copies);
    return Move{{from, half}, from + half};
  };
  const double driver_ms = median_ms([&](int turn) {
    const Move move = move_at(turn);
    check(cudaMemcpyAsync(move.to, move.from.data(), half, cudaMemcpyDeviceToDevice), "cannot copy");
  });
  return std::min(driver_ms, fastest_ms<true>(move_at));
}

}  // namespace monitor::bench
