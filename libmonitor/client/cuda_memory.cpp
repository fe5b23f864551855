#include "libmonitor/client/cuda_memory.hpp"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <bit>

#include "kernels/cuda/device.hpp"
#include "kernels/cuda/driver.hpp"

namespace monitor::client {
namespace {

using kernels::cuda::driver;

struct Question {
  CUpointer_attribute name;
  void* answer;
};

// A search of the driver's own table, with no system call and no need of a context. An answer must start as
// zero, since the driver may leave it alone for an address that it does not know.
template <std::size_t kCount>
CUresult ask(std::uintptr_t address, const std::array<Question, kCount>& questions) {
  std::array<CUpointer_attribute, kCount> names;
  std::array<void*, kCount> answers;
  std::ranges::transform(questions, names.begin(), &Question::name);
  std::ranges::transform(questions, answers.begin(), &Question::answer);
  return driver().pointer_attributes(kCount, names.data(), answers.data(), address);
}

// All zero for an address that CUDA does not know.
struct Attributes {
  unsigned type = 0;
  int device = 0;
  unsigned managed = 0;
  unsigned has_ipc = 0;
  std::uint64_t buffer_id = 0;
  Range range;  // of the allocation, or of a chunk's reservation
};

Attributes attributes_of(std::uintptr_t address) {
  Attributes found;
  kernels::cuda::check(
      ask(address, std::to_array<Question>({{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, &found.type},
                                            {CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, &found.device},
                                            {CU_POINTER_ATTRIBUTE_IS_MANAGED, &found.managed},
                                            {CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, &found.has_ipc},
                                            {CU_POINTER_ATTRIBUTE_BUFFER_ID, &found.buffer_id},
                                            {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, &found.range.base},
                                            {CU_POINTER_ATTRIBUTE_RANGE_SIZE, &found.range.bytes}})),
      "cannot look up a device address");
  return found;
}

// Empty for a stream-ordered pool, and for a chunk that was created with a fabric handle only, or with none.
std::optional<Region> chunk_at(std::uintptr_t address, const Attributes& found) {
  std::uint64_t handle_types = 0;  // the driver writes 64 bits
  CUmemoryPool pool = nullptr;
  Region chunk{.identity = {found.buffer_id}, .reservation = found.range};
  const CUresult result =
      ask(address, std::to_array<Question>({{CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES, &handle_types},
                                            {CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, static_cast<void*>(&pool)},
                                            {CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, &chunk.range.base},
                                            {CU_POINTER_ATTRIBUTE_MAPPING_SIZE, &chunk.range.bytes}}));
  if (result != CUDA_SUCCESS || pool != nullptr ||
      (handle_types & CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) == 0 || found.buffer_id == 0 ||
      !chunk.range.holds(address) || !found.range.holds(chunk.range.base) ||
      !found.range.holds(chunk.range.end() - 1)) {
    return std::nullopt;
  }
  // A process never reuses a buffer id. The block id, where the driver gives one, also names the physical
  // memory. The chunk's handle would not do: its value is reused, and to hold it would keep the memory taken.
  ask(address, std::to_array<Question>({{CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID, &chunk.identity[1]}}));
  return chunk;
}

}  // namespace

Lookup CudaAddressSpace::find(const void* address) const {
  const auto number = reinterpret_cast<std::uintptr_t>(address);
  const Attributes found = attributes_of(number);
  if (found.type == CU_MEMORYTYPE_HOST || found.managed != 0) return {.readable = true};
  if (found.type != CU_MEMORYTYPE_DEVICE || found.device != device_) return {};
  if (found.has_ipc != 0) return {true, Region{{found.buffer_id}, found.range}};
  return {true, chunk_at(number, found)};
}

bool CudaAddressSpace::is_mapped(const void* address) const {
  std::uint64_t mapped = 0;
  return ask(reinterpret_cast<std::uintptr_t>(address),
             std::to_array<Question>({{CU_POINTER_ATTRIBUTE_MAPPED, &mapped}})) == CUDA_SUCCESS &&
         mapped != 0;
}

bool CudaAddressSpace::is_current(const Region& region) const noexcept {
  decltype(Region::identity) now{};
  const Question buffer{CU_POINTER_ATTRIBUTE_BUFFER_ID, &now[0]};
  const Question block{CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID, &now[1]};
  const CUresult result = region.identity[1] == 0 ? ask(region.range.base, std::array{buffer})
                                                  : ask(region.range.base, std::array{buffer, block});
  return result == CUDA_SUCCESS && now == region.identity;
}

std::optional<Room> CudaAddressSpace::room() const noexcept try {
  const kernels::cuda::DeviceScope scope(device_);
  Room room;
  return cudaMemGetInfo(&room.free_bytes, &room.total_bytes) == cudaSuccess ? room : Room();
} catch (const std::exception&) {
  return Room();
}

std::optional<protocol::Handle> CudaAddressSpace::handle_of(const Region& region) const {
  cudaIpcMemHandle_t handle{};
  if (cudaIpcGetMemHandle(&handle, reinterpret_cast<void*>(region.range.base)) != cudaSuccess)
    return std::nullopt;
  return protocol::Handle{protocol::Handle::Kind::cuda_ipc,
                          std::bit_cast<decltype(protocol::Handle::opaque)>(handle)};
}

os::Descriptor CudaAddressSpace::open(const Region& region) const {
  CUmemGenericAllocationHandle handle{};
  if (driver().retain_handle(&handle, reinterpret_cast<void*>(region.range.base)) != CUDA_SUCCESS) return {};
  int file = -1;
  const CUresult result = driver().export_handle(&file, handle, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
  driver().release_handle(handle);
  return result == CUDA_SUCCESS ? os::Descriptor(file) : os::Descriptor();
}

}  // namespace monitor::client
