#pragma once

#include <stdexcept>
#include <string>

namespace monitor::kernels {

// A GPU or its driver is missing, unsupported or has failed.
class DeviceError : public std::runtime_error {
 public:
  explicit DeviceError(const std::string& text, bool is_out_of_memory = false)
      : std::runtime_error(text), is_out_of_memory_(is_out_of_memory) {}

  // Unlike the other failures, this one may pass.
  [[nodiscard]] bool is_out_of_memory() const { return is_out_of_memory_; }

 private:
  bool is_out_of_memory_;
};

}  // namespace monitor::kernels
