// Training on the first GPU, in ordinary cudaMalloc memory and on one stream.
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>

#include "examples/demo/loop.hpp"

namespace demo {

static void check_cuda(cudaError_t result) {
  if (result != cudaSuccess) throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(result));
}

template <typename Body>
__global__ void for_each_kernel(int count, Body body) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) body(i);
}

class Gpu {
 public:
  using Half = __half;

  Gpu() { check_cuda(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking)); }
  ~Gpu() {
    for (void* buffer : buffers_) cudaFree(buffer);
    cudaStreamDestroy(stream_);
  }
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;

  static monitor_device id() { return monitor::cuda_device(0); }
  void* stream() const { return stream_; }

  template <typename T>
  T* allocate(std::size_t count) {
    check_cuda(cudaMalloc(&buffers_.emplace_back(), count * sizeof(T)));
    return static_cast<T*>(buffers_.back());
  }

  template <typename T>
  T* upload(const T* values, std::size_t count) {
    T* copy = allocate<T>(count);
    copy_and_wait(copy, values, count * sizeof(T));
    return copy;
  }

  std::vector<float> download(const float* values, std::size_t count) {
    std::vector<float> copy(count);
    copy_and_wait(copy.data(), values, count * sizeof(float));
    return copy;
  }

  // Does not wait.
  template <typename Body>
  void for_each(int count, Body body) {
    constexpr int kThreads = 128;
    for_each_kernel<<<(count + kThreads - 1) / kThreads, kThreads, 0, stream_>>>(count, body);
    check_cuda(cudaGetLastError());
  }

 private:
  void copy_and_wait(void* to, const void* from, std::size_t bytes) {
    check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_));
    check_cuda(cudaStreamSynchronize(stream_));
  }

  cudaStream_t stream_ = nullptr;
  std::vector<void*> buffers_;
};

bool has_gpu() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess && count > 0;
}

void train_on_gpu(const Options& options) {
  Gpu gpu;
  train(gpu, options);
}

}  // namespace demo
