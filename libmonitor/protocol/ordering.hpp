// Ordered access to words that other processes and a GPU touch too.
#pragma once

#include <atomic>
#include <cstdint>

#include "kernels/core/host_device.hpp"

namespace monitor::protocol {

MONITOR_HD inline void fence() {
#ifdef __CUDA_ARCH__
  __threadfence_system();
#else
  std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

// Later reads see all that the writer did before it stored this value.
MONITOR_HD inline std::uint64_t load(const std::uint64_t& word) {
#ifdef __CUDA_ARCH__
  std::uint64_t value;
  asm volatile("ld.acquire.sys.u64 %0, [%1];" : "=l"(value) : "l"(&word) : "memory");
  return value;
#else
  return std::atomic_ref(const_cast<std::uint64_t&>(word)).load();
#endif
}

MONITOR_HD inline void store(std::uint64_t& word, std::uint64_t value) {
#ifdef __CUDA_ARCH__
  asm volatile("st.release.sys.u64 [%0], %1;" ::"l"(&word), "l"(value) : "memory");
#else
  std::atomic_ref(word).store(value);
#endif
}

}  // namespace monitor::protocol
