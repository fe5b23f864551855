#include "kernels/cuda/driver.hpp"

#include "kernels/cuda/error.hpp"

namespace monitor::kernels::cuda {
namespace {

template <typename Function>
void look_up(const char* name, Function& function) {
  function = reinterpret_cast<Function>(driver_function(name));
}

}  // namespace

void* driver_function(const char* name) {
  constexpr unsigned kApiVersion = 12000;  // not the toolkit's, which a driver older than it refuses
  void* address = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &address, kApiVersion, cudaEnableLegacyStream),
        "cannot use the NVIDIA driver");
  if (address == nullptr) throw DeviceError(std::string("the NVIDIA driver has no ") + name);
  return address;
}

const Driver& driver() {
  static const Driver found = [] {
    Driver table{};
    look_up("cuGetErrorString", table.error_string);
    look_up("cuCtxGetCurrent", table.get_context);
    look_up("cuCtxSetCurrent", table.set_context);
    look_up("cuPointerGetAttributes", table.pointer_attributes);
    look_up("cuMemGetAddressRange", table.address_range);
    look_up("cuStreamBatchMemOp", table.stream_operations);
    look_up("cuMemRetainAllocationHandle", table.retain_handle);
    look_up("cuMemRelease", table.release_handle);
    look_up("cuMemExportToShareableHandle", table.export_handle);
    look_up("cuMemImportFromShareableHandle", table.import_handle);
    look_up("cuMemAddressReserve", table.reserve_addresses);
    look_up("cuMemAddressFree", table.free_addresses);
    look_up("cuMemMap", table.map);
    look_up("cuMemUnmap", table.unmap);
    look_up("cuMemSetAccess", table.set_access);
    return table;
  }();
  return found;
}

void check(CUresult result, const char* what) {
  if (result == CUDA_SUCCESS) return;
  const char* text = nullptr;
  driver().error_string(result, &text);
  throw DeviceError(std::string(what) + ": " + (text != nullptr ? text : "unknown driver error"),
                    result == CUDA_ERROR_OUT_OF_MEMORY);
}

}  // namespace monitor::kernels::cuda
