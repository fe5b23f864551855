// The ways in which each generation of GPU copies from device memory to shared memory.
#pragma once

#include <cstddef>
#include <cstdint>

namespace monitor::kernels::cuda::reduce {

__device__ inline std::uint32_t shared_address(const void* pointer) {
  return __cvta_generic_to_shared(pointer);
}

// 16 aligned bytes.
__device__ inline void copy_chunk(std::byte* shared, const std::byte* source) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(shared)), "l"(source)
               : "memory");
#else
  *reinterpret_cast<uint4*>(shared) = *reinterpret_cast<const uint4*>(source);
#endif
}

#if __CUDA_ARCH__ >= 900
inline constexpr bool kHasCopyEngine = true;
#else
inline constexpr bool kHasCopyEngine = false;
#endif

// Runs of chunks, copied by the multiprocessor's copy engine. It lies in shared memory. Its functions exist
// only where kHasCopyEngine.
class BulkCopies {
 public:
  __device__ void prepare(std::uint32_t warps) {
    if constexpr (kHasCopyEngine) {
      asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(warps)
                   : "memory");
      fence();
    }
  }

  __device__ void start(std::byte* shared, const std::byte* source, std::uint32_t bytes) {
    if constexpr (kHasCopyEngine) {
      asm volatile(
          "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
              shared_address(shared)),
          "l"(source), "r"(bytes), "r"(shared_address(this))
          : "memory");
    }
  }

  // Every thread reports the bytes that it has started, once for each phase.
  __device__ void report(std::uint32_t bytes) {
#if __CUDA_ARCH__ >= 900
    bytes = __reduce_add_sync(~0U, bytes);
    if (threadIdx.x % 32 != 0) return;
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
                 "r"(bytes)
                 : "memory");
#endif
  }

  // `parity` is that of the number of earlier phases.
  __device__ void wait(std::uint32_t parity) {
    if constexpr (kHasCopyEngine) {
      std::uint32_t done = 0;
      do {  // NOLINT(bugprone-infinite-loop): the instruction sets `done`
        asm volatile(
            "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
            : "=r"(done)
            : "r"(shared_address(this)), "r"(parity)
            : "memory");
      } while (done == 0);
    }
  }

  // Orders this thread's writes to shared memory before the engine's.
  __device__ static void fence() {
    if constexpr (kHasCopyEngine) asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }

 private:
  std::uint64_t barrier_;
};

}  // namespace monitor::kernels::cuda::reduce
