#include "kernels/cuda/device.hpp"

#include "kernels/core/formatted.hpp"
#include "kernels/cuda/error.hpp"

namespace monitor::kernels::cuda {

DeviceScope::DeviceScope(int device) {
  check(driver().get_context(&before_), "cannot use the NVIDIA driver");
  int current = -1;
  if (before_ != nullptr) check(cudaGetDevice(&current), "cannot use the NVIDIA driver");
  switched_ = current != device;
  if (switched_) check(cudaSetDevice(device), formatted("cannot use CUDA device {}", device).c_str());
  cudaThreadExchangeStreamCaptureMode(&mode_);
}

DeviceScope::~DeviceScope() {
  cudaThreadExchangeStreamCaptureMode(&mode_);
  if (switched_) restore_(before_);
}

int multiprocessor_count() {
  int device = 0;
  int count = 0;
  check(cudaGetDevice(&device), "no current GPU");
  check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, device), "cannot query the GPU");
  return count;
}

}  // namespace monitor::kernels::cuda
