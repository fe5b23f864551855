// The worker sees only its own GPU, so that is device 0.
#include <bit>

#include "daemon/worker/device.hpp"
#include "kernels/cuda/damage.hpp"
#include "kernels/cuda/driver.hpp"
#include "kernels/cuda/scanner.hpp"
#include "libmonitor/protocol/error.hpp"

namespace monitor::daemon {
namespace {

namespace cuda = kernels::cuda;
using cuda::check;

class CudaDevice : public Device {
 public:
  explicit CudaDevice(protocol::DetailRing& ring) : registration_(ring.data) {}

  [[nodiscard]] bool is_asynchronous() const override { return true; }

  Mapping map(const protocol::Allocation& allocation, os::Descriptor /*file*/) override {
    if (allocation.handles.size() != 1 || allocation.handles[0].kind != protocol::Handle::Kind::cuda_ipc) {
      throw protocol::Error("an allocation is not one CUDA IPC handle");
    }
    void* address = nullptr;
    check(cudaIpcOpenMemHandle(&address, std::bit_cast<cudaIpcMemHandle_t>(allocation.handles[0].opaque),
                               cudaIpcMemLazyEnablePeerAccess),
          "cannot map the trainer's GPU memory");
    const std::shared_ptr<void> owner(address, cudaIpcCloseMemHandle);
    // The size comes from the driver, so that no client can make the scan fault.
    CUdeviceptr base = 0;
    std::size_t bytes = 0;
    check(cuda::driver().address_range(&base, &bytes, reinterpret_cast<CUdeviceptr>(address)),
          "cannot measure the trainer's GPU memory");
    return {owner,
            {static_cast<const std::byte*>(address), base + bytes - reinterpret_cast<CUdeviceptr>(address)}};
  }

  std::shared_ptr<std::byte> reserve(std::size_t bytes) override {
    CUdeviceptr base = 0;
    check(cuda::driver().reserve_addresses(&base, bytes, 0, 0, 0), "cannot reserve GPU addresses");
    return {reinterpret_cast<std::byte*>(base),
            [base, bytes](std::byte*) { cuda::driver().free_addresses(base, bytes); }};
  }

  std::shared_ptr<const void> map_at(std::span<std::byte> place, const os::Descriptor& file) override {
    const cuda::Driver& driver = cuda::driver();
    CUmemGenericAllocationHandle handle{};
    check(driver.import_handle(&handle, reinterpret_cast<void*>(static_cast<std::intptr_t>(file.get())),
                               CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR),
          "cannot import the trainer's GPU memory");
    // The driver refuses a size that the memory does not have, so that no client can make the scan fault.
    const auto address = reinterpret_cast<CUdeviceptr>(place.data());
    const CUresult mapped = driver.map(address, place.size(), 0, handle, 0);
    driver.release_handle(handle);  // from here on the mapping alone holds the memory
    check(mapped, "cannot map the trainer's GPU memory");
    std::shared_ptr<const void> owner(
        place.data(), [address, bytes = place.size()](const void*) { cuda::driver().unmap(address, bytes); });
    const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READ};
    check(driver.set_access(address, place.size(), &access, 1), "cannot read the trainer's GPU memory");
    return owner;
  }

  void set_inputs(std::span<const kernels::ScanInput> inputs) override {
    scanner_.set_inputs(inputs);
    finder_.set_inputs(inputs);
  }

  std::size_t scan(std::span<std::byte> output) override {
    // Only now, since any earlier launch would cost the trainer two more context switches.
    scanner_.prepare(stream_.get());
    finder_.prepare(stream_.get());
    const cuda::ScanTarget target{.output = registration_.on_device(output.data()),
                                  .bytes = output.size(),
                                  .screen = finder_.screen_with_alarm()};
    scanner_.launch(target, stream_.get());
    try {
      check(cudaStreamSynchronize(stream_.get()), "the scan failed");
      return finder_.search(target, stream_.get());
    } catch (const kernels::DeviceError& error) {
      throw DeviceLost(error.what());
    }
  }

 private:
  cuda::Stream stream_ = cuda::make_stream();
  cuda::Scanner scanner_;
  cuda::DamageFinder finder_;
  cuda::Registration registration_;
};

}  // namespace

std::unique_ptr<Device> make_cuda_device(protocol::DetailRing& ring) {
  return std::make_unique<CudaDevice>(ring);
}

}  // namespace monitor::daemon
