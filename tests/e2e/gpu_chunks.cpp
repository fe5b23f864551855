// CUDA's virtual-memory API as PyTorch's expandable segments use it, and the tests that need the real driver.
#include <catch2/matchers/catch_matchers_string.hpp>

#include "daemon/worker/chunks.hpp"
#include "kernels/cuda/driver.hpp"
#include "kernels/cuda/error.hpp"
#include "tests/e2e/chunks.hpp"

namespace monitor::test {

using Catch::Matchers::ContainsSubstring;
using kernels::cuda::driver;
namespace cuda = kernels::cuda;

void* VirtualMemory::reserve(std::size_t bytes) {
  CUdeviceptr base = 0;
  cuda::check(driver().reserve_addresses(&base, bytes, 0, 0, 0), "reserve addresses");
  return reinterpret_cast<void*>(base);
}

void VirtualMemory::free(void* base, std::size_t bytes) {
  driver().free_addresses(reinterpret_cast<CUdeviceptr>(base), bytes);
}

void VirtualMemory::map(void* address, std::size_t bytes, bool exportable) {
  const auto create = reinterpret_cast<PFN_cuMemCreate_v10020>(cuda::driver_function("cuMemCreate"));
  const CUmemAllocationProp properties{
      .type = CU_MEM_ALLOCATION_TYPE_PINNED,
      .requestedHandleTypes = exportable ? CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR : CU_MEM_HANDLE_TYPE_NONE,
      .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUmemGenericAllocationHandle handle{};
  cuda::check(create(&handle, bytes, &properties, 0), "create a chunk");
  cuda::check(driver().map(reinterpret_cast<CUdeviceptr>(address), bytes, 0, handle, 0), "map a chunk");
  cuda::check(driver().release_handle(handle), "release a chunk's handle");
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  cuda::check(driver().set_access(reinterpret_cast<CUdeviceptr>(address), bytes, &access, 1), "open a chunk");
}

void VirtualMemory::unmap(void* address, std::size_t bytes) {
  CHECK(cudaDeviceSynchronize() == cudaSuccess);
  CHECK(driver().unmap(reinterpret_cast<CUdeviceptr>(address), bytes) == CUDA_SUCCESS);
}

TEST_CASE("managed memory is scanned in process - Gpu") {
  const auto rig = Gpu::rig();
  void* data = nullptr;
  cuda::check(cudaMallocManaged(&data, 16 * sizeof(float)), "allocate managed memory");
  const std::shared_ptr<float> gradient(static_cast<float*>(data), cudaFree);
  rig->fill(gradient.get(), 16, 2);
  WaitingRun run(*rig);
  CHECK(run.scan(gradient.get(), 16) == 64);
  CHECK_THAT(run.reasons(), ContainsSubstring("exported"));
}

TEST_CASE("the worker's driver refuses a chunk that is smaller than claimed - Gpu") {
  const auto rig = Gpu::rig();
  Reservation memory(2);
  memory.map(0);
  CUmemGenericAllocationHandle handle{};
  cuda::check(driver().retain_handle(&handle, memory.at(0)), "retain the chunk");
  int number = -1;
  cuda::check(driver().export_handle(&number, handle, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0),
              "export it");
  const os::Descriptor file(number);
  cuda::check(driver().release_handle(handle), "release it");

  const protocol::SharedMemory shared;
  const auto device = daemon::make_cuda_device(shared->worker_detail);
  daemon::Chunks chunks(*device);
  CHECK_THROWS_WITH(chunks.map(1, {0, 2 * kChunkBytes, 0, 2 * kChunkBytes}, file),
                    ContainsSubstring("cannot map"));
  CHECK_NOTHROW(chunks.map(1, {0, 2 * kChunkBytes, 0, kChunkBytes}, file));
}

}  // namespace monitor::test
