#pragma once

#include <stdexcept>

namespace monitor::kernels {

// A GPU or its driver is missing, unsupported or has failed.
class DeviceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace monitor::kernels
