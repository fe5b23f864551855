// The few driver calls that the runtime has no form of. They are looked up at run time, so that our
// programs load on a machine with no NVIDIA driver.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

namespace monitor::kernels::cuda {

struct Driver {
  PFN_cuGetErrorString_v6000 error_string;
  PFN_cuCtxGetCurrent_v4000 get_context;
  PFN_cuCtxSetCurrent_v4000 set_context;
  PFN_cuPointerGetAttributes_v7000 pointer_attributes;
  PFN_cuMemGetAddressRange_v3020 address_range;
  PFN_cuStreamBatchMemOp_v11070 stream_operations;

  // The virtual-memory API.
  PFN_cuMemRetainAllocationHandle_v11000 retain_handle;
  PFN_cuMemRelease_v10020 release_handle;
  PFN_cuMemExportToShareableHandle_v10020 export_handle;
  PFN_cuMemImportFromShareableHandle_v10020 import_handle;
  PFN_cuMemAddressReserve_v10020 reserve_addresses;
  PFN_cuMemAddressFree_v10020 free_addresses;
  PFN_cuMemMap_v10020 map;
  PFN_cuMemUnmap_v10020 unmap;
  PFN_cuMemSetAccess_v10020 set_access;
};

// Throws DeviceError when there is no usable driver.
const Driver& driver();

// One that the table lacks.
void* driver_function(const char* name);

void check(CUresult result, const char* what);

}  // namespace monitor::kernels::cuda
