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
};

// Throws DeviceError when there is no usable driver.
const Driver& driver();

void check(CUresult result, const char* what);

}  // namespace monitor::kernels::cuda
