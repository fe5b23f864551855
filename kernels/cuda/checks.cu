// The read-only check. It never decodes: one loop over bytes serves every dtype.
#include "kernels/cuda/checks.hpp"
#include "kernels/cuda/device.hpp"
#include "kernels/cuda/job_table.hpp"
#include "kernels/cuda/strip.cuh"

namespace monitor::kernels::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kLoads = 4;  // in flight in each thread
constexpr int kVectorBytes = sizeof(ulonglong2);
constexpr int kTurns = 2;
constexpr int kBlockBytes = kTurns * kLoads * kThreads * kVectorBytes;
constexpr int kTilesPerBlock = 2 * kThreads / kTileLanes;

struct Arguments {
  float* flag;
  Sought sought;
};

__device__ void mark_patch(const Patch& patch, const WordTest& test, std::uint64_t& marks) {
  const Strip strip(patch, kTileLog2<float>);
  const auto mark_as = [&]<typename Bits>(Bits) {
    Bits bits[kTile<float> / kTileLanes];
    strip.load(patch, bits);
    for (const std::uint64_t one : bits) test.mark(one, marks);
  };
  with_dtype(patch.dtype, [&](auto type) { mark_as(typename Element<type()>::Bits{}); });
}

// The block's share of the whole vectors. The first block also takes the elements before and after them.
__device__ void mark_flat(const Job& job, std::uint32_t block, const WordTest& test, std::uint64_t& marks) {
  const int size = size_of(job.dtype(0));
  const std::uint64_t bytes = job.flat_count() * size;
  const std::uint64_t head =
      std::min((0 - reinterpret_cast<std::uintptr_t>(job.data(0))) % kVectorBytes, bytes);
  const std::uint64_t vectors = (bytes - head) / kVectorBytes;
  const auto* body = reinterpret_cast<const ulonglong2*>(job.data(0) + head);

  std::uint64_t index = std::uint64_t{block} * kTurns * kLoads * kThreads + threadIdx.x;
#pragma unroll 1
  for (int turn = 0; turn < kTurns && index < vectors; ++turn) {
    ulonglong2 loaded[kLoads];
#pragma unroll
    for (ulonglong2& vector : loaded) {
      vector = index < vectors ? __ldg(body + index) : ulonglong2{};
      index += kThreads;
    }
    for (const ulonglong2& vector : loaded) {
      test.mark<std::uint64_t>(vector.x, marks);
      test.mark<std::uint64_t>(vector.y, marks);
    }
  }

  const std::uint64_t ragged = threadIdx.x * size;
  const std::uint64_t at = ragged < head ? ragged : ragged + vectors * kVectorBytes;
  if (block == 0 && at < bytes) {
    std::uint64_t element = 0;
    for (int byte = 0; byte < size; ++byte)
      element |= static_cast<std::uint64_t>(job.data(0)[at + byte]) << 8 * byte;
    test.mark(element, marks);
  }
}

__global__ void __launch_bounds__(kThreads)
    check_kernel(const __grid_constant__ JobTable table, const Arguments arguments) {
  const auto [words, block] = table.place_of(blockIdx.x);
  const Job job(words, 1, kTileLog2<float>);
  const WordTest test = WordTest::of(job.dtype(0), arguments.sought);
  std::uint64_t marks = 0;
  if (job.is_flat()) {
    mark_flat(job, block, test, marks);
  } else {
    const std::uint64_t first = std::uint64_t{block} * kTilesPerBlock;
    const std::uint64_t end = std::min(first + kTilesPerBlock, job.tiles());
    for (std::uint64_t tile = first + threadIdx.x / kTileLanes; tile < end; tile += kThreads / kTileLanes) {
      mark_patch(job.patch(0, tile), test, marks);
    }
  }
  if (test.any(marks)) raise_flag(arguments.flag);
}

}  // namespace

void find(Sought sought, const JobList& jobs, const Flag& flag, cudaStream_t stream) {
  const DeviceScope scope(flag.device.cuda_index);
  const auto blocks_for = [](const Job& job) {
    return 1 + (job.is_flat() ? (job.flat_count() * size_of(job.dtype(0)) - 1) / kBlockBytes
                              : (job.tiles() - 1) / kTilesPerBlock);
  };
  const Arguments arguments{flag.address, sought};
  clear(flag, stream);
  launch_jobs(jobs, {reinterpret_cast<const void*>(check_kernel), &arguments, kThreads, 0, blocks_for},
              stream);
}

}  // namespace monitor::kernels::cuda
