// Owners of CUDA resources. Freeing device or pinned memory synchronises the device.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "kernels/cuda/error.hpp"

namespace monitor::kernels::cuda {

template <auto kRelease>
struct Releaser {
  void operator()(auto* resource) const { kRelease(resource); }
};

using DeviceMemory = std::unique_ptr<std::byte, Releaser<cudaFree>>;
using PinnedMemory = std::unique_ptr<std::byte, Releaser<cudaFreeHost>>;
using Stream = std::unique_ptr<CUstream_st, Releaser<cudaStreamDestroy>>;
using Event = std::unique_ptr<CUevent_st, Releaser<cudaEventDestroy>>;

inline DeviceMemory allocate_device(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "cannot allocate GPU memory");
  return DeviceMemory(static_cast<std::byte*>(memory));
}

inline PinnedMemory allocate_pinned(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMallocHost(&memory, bytes), "cannot allocate pinned memory");
  return PinnedMemory(static_cast<std::byte*>(memory));
}

inline Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cannot create a stream");
  return Stream(stream);
}

inline Event make_event(unsigned flags = cudaEventDisableTiming) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "cannot create an event");
  return Event(event);
}

// Lets the current device read and write a range of host memory for as long as it lives.
class Registration {
 public:
  explicit Registration(std::span<std::byte> range) {
    check(cudaHostRegister(range.data(), range.size(), cudaHostRegisterMapped), "cannot pin shared memory");
    host_.reset(range.data());
    void* device = nullptr;
    check(cudaHostGetDevicePointer(&device, range.data(), 0), "cannot map shared memory on the GPU");
    device_ = static_cast<std::byte*>(device);
  }

  template <typename T>
  [[nodiscard]] T* on_device(T* host) const {
    return reinterpret_cast<T*>(device_ + (reinterpret_cast<const std::byte*>(host) - host_.get()));
  }

 private:
  std::unique_ptr<std::byte, Releaser<cudaHostUnregister>> host_;
  std::byte* device_ = nullptr;
};

}  // namespace monitor::kernels::cuda
