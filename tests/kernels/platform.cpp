#include "tests/kernels/platform.hpp"

#include <algorithm>
#include <cstdint>

#include "tests/kernels/backend.hpp"

#if MONITOR_WITH_CUDA
#include "kernels/cuda/memory.hpp"
#endif

namespace monitor::test {
namespace {

constexpr std::size_t kAlignment = 256;

std::size_t misalignment_of(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) % kAlignment;
}

class HostPlatform : public Platform {
 public:
  [[nodiscard]] kernels::Device device() const override { return kernels::kHost; }
  [[nodiscard]] CUstream_st* stream() const override { return nullptr; }

  std::span<std::byte> allocate(std::size_t bytes) override {
    const std::span<std::byte> block = blocks_.emplace_back(kAlignment + bytes, kStale);
    return block.subspan(kAlignment - misalignment_of(block.data()), bytes);
  }
  void copy(void* to, const void* from, std::size_t bytes) override {
    std::copy_n(static_cast<const std::byte*>(from), bytes, static_cast<std::byte*>(to));
  }
  std::function<void()> capture(const std::function<void()>& work) override { return work; }

 private:
  std::vector<std::vector<std::byte>> blocks_;
};

#if MONITOR_WITH_CUDA
namespace cuda = kernels::cuda;
using cuda::check;

class GpuPlatform : public Platform {
 public:
  [[nodiscard]] kernels::Device device() const override { return kernels::cuda_device(0); }
  [[nodiscard]] CUstream_st* stream() const override { return stream_.get(); }

  std::span<std::byte> allocate(std::size_t bytes) override {
    if (bytes == 0) return {};
    std::byte* block = blocks_.emplace_back(cuda::allocate_device(bytes)).get();
    check(cudaMemsetAsync(block, static_cast<int>(kStale), bytes, stream()), "cannot fill the memory");
    return {block, bytes};
  }
  void copy(void* to, const void* from, std::size_t bytes) override {
    if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream()), "cannot copy");
    check(cudaStreamSynchronize(stream()), "the GPU failed");
  }
  std::function<void()> capture(const std::function<void()>& work) override {
    check(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeGlobal), "cannot begin a capture");
    work();
    cudaGraph_t graph = nullptr;
    check(cudaStreamEndCapture(stream(), &graph), "the work cannot be captured");
    const std::unique_ptr<CUgraph_st, cuda::Releaser<cudaGraphDestroy>> owner(graph);
    cudaGraphExec_t ready = nullptr;
    check(cudaGraphInstantiate(&ready, graph), "cannot instantiate the graph");
    return [this, kept = std::shared_ptr<CUgraphExec_st>(ready, cudaGraphExecDestroy)] {
      check(cudaGraphLaunch(kept.get(), stream()), "cannot launch the graph");
    };
  }

 private:
  cuda::Stream stream_ = cuda::make_stream();
  std::vector<cuda::DeviceMemory> blocks_;
};
#endif

}  // namespace

std::vector<kernels::TensorView> Platform::place(std::span<const std::byte> memory,
                                                 std::vector<kernels::TensorView> views) {
  const std::size_t lead = misalignment_of(memory.data());
  std::byte* here = allocate(lead + memory.size()).data() + lead;
  copy(here, memory.data(), memory.size());
  for (kernels::TensorView& view : views) {
    if (view.data != nullptr) view.data = here + (static_cast<const std::byte*>(view.data) - memory.data());
    view.device = device();
  }
  return views;
}

std::vector<std::byte> Platform::read(std::span<const std::byte> bytes) {
  std::vector<std::byte> on_host(bytes.size());
  copy(on_host.data(), bytes.data(), bytes.size());
  return on_host;
}

std::unique_ptr<Platform> host_platform() { return std::make_unique<HostPlatform>(); }

std::unique_ptr<Platform> gpu_platform() {
#if MONITOR_WITH_CUDA
  if (gpu_available()) return std::make_unique<GpuPlatform>();
#endif
  return nullptr;
}

}  // namespace monitor::test
