#pragma once

#include <cuda_runtime_api.h>

#include "kernels/cuda/driver.hpp"

namespace monitor::kernels::cuda {

// Makes a device current, and allows allocations while a graph is being captured.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  ~DeviceScope();
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  PFN_cuCtxSetCurrent_v4000 restore_ = driver().set_context;
  CUcontext before_ = nullptr;
  bool switched_ = false;
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

// Of the current device.
int multiprocessor_count();

}  // namespace monitor::kernels::cuda
