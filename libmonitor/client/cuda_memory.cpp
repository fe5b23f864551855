#include "libmonitor/client/cuda_memory.hpp"

#include <cuda_runtime_api.h>

#include <bit>

#include "kernels/cuda/driver.hpp"

namespace monitor::client {
namespace {

// All zero for an address that CUDA does not know.
struct Attributes {
  unsigned type = 0;
  int device = 0;
  unsigned managed = 0;
  unsigned exportable = 0;
  std::uint64_t buffer_id = 0;
  const std::byte* base = nullptr;
  std::size_t bytes = 0;
};

Attributes attributes_of(const void* address) {
  Attributes found;
  std::array names{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                   CU_POINTER_ATTRIBUTE_IS_MANAGED,  CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
                   CU_POINTER_ATTRIBUTE_BUFFER_ID,   CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                   CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  std::array<void*, names.size()> values{&found.type,       &found.device,    &found.managed,
                                         &found.exportable, &found.buffer_id, static_cast<void*>(&found.base),
                                         &found.bytes};
  kernels::cuda::check(kernels::cuda::driver().pointer_attributes(names.size(), names.data(), values.data(),
                                                                  reinterpret_cast<CUdeviceptr>(address)),
                       "cannot look up a device address");
  return found;
}

}  // namespace

bool CudaAddressSpace::can_read(const void* address) const {
  const Attributes found = attributes_of(address);
  return found.type == CU_MEMORYTYPE_HOST || found.managed != 0 ||
         (found.type == CU_MEMORYTYPE_DEVICE && found.device == device_);
}

std::optional<Region> CudaAddressSpace::find(const void* address) const {
  const Attributes found = attributes_of(address);
  if (found.type != CU_MEMORYTYPE_DEVICE || found.exportable == 0) return std::nullopt;
  if (found.device != device_) return std::nullopt;
  return Region{found.buffer_id, found.base, found.bytes};
}

std::optional<Export> CudaAddressSpace::export_region(const Region& region) const {
  cudaIpcMemHandle_t handle{};
  if (cudaIpcGetMemHandle(&handle, const_cast<std::byte*>(region.base)) != cudaSuccess) return std::nullopt;
  const protocol::Handle exported{protocol::Handle::Kind::cuda_ipc,
                                  std::bit_cast<decltype(protocol::Handle::opaque)>(handle)};
  return Export{{region.generation, {exported}}};
}

}  // namespace monitor::client
