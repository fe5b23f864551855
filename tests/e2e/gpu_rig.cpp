#include <bit>
#include <thread>

#include "kernels/cuda/driver.hpp"
#include "kernels/cuda/memory.hpp"
#include "tests/e2e/rig.hpp"

namespace monitor::test {
namespace {

namespace cuda = kernels::cuda;

class CudaRig : public Rig {
 public:
  [[nodiscard]] monitor_device device() const override { return cuda_device(); }
  [[nodiscard]] void* stream() const override { return stream_.get(); }

  std::shared_ptr<void> allocate(std::size_t bytes) override { return cuda::allocate_device(bytes); }
  std::shared_ptr<void> allocate_private(std::size_t bytes) override {
    void* data = nullptr;
    cuda::check(cudaMallocAsync(&data, bytes, stream_.get()), "allocate from the pool");
    return {data, cudaFree};
  }

  void fill(float* data, std::size_t count, float value) override {
    cuda::check(
        set_words_(reinterpret_cast<CUdeviceptr>(data), std::bit_cast<unsigned>(value), count, stream_.get()),
        "fill");
  }

  void copy(void* to, const void* from, std::size_t bytes) override {
    cuda::check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_.get()), "copy");
    cuda::check(cudaStreamSynchronize(stream_.get()), "wait for the stream");
  }

  void delay(std::chrono::milliseconds time) override {
    const auto sleep = [](void* boxed) {
      std::this_thread::sleep_for(
          *std::unique_ptr<std::chrono::milliseconds>(static_cast<std::chrono::milliseconds*>(boxed)));
    };
    cuda::check(cudaLaunchHostFunc(stream_.get(), sleep, new std::chrono::milliseconds(time)), "delay");
  }

  [[nodiscard]] std::size_t taken_bytes() const override {
    std::size_t free_bytes = 0;
    std::size_t total_bytes = 0;
    cuda::check(cudaMemGetInfo(&free_bytes, &total_bytes), "query the memory");
    return total_bytes - free_bytes;
  }

 private:
  cuda::Stream stream_ = cuda::make_stream();
  PFN_cuMemsetD32Async_v3020 set_words_ =
      reinterpret_cast<PFN_cuMemsetD32Async_v3020>(cuda::driver_function("cuMemsetD32Async"));
};

}  // namespace

std::unique_ptr<Rig> Gpu::rig() {
  if (int count = 0; cudaGetDeviceCount(&count) != cudaSuccess || count == 0) SKIP("no GPU");
  return std::make_unique<CudaRig>();
}

}  // namespace monitor::test
