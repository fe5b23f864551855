#pragma once

#include "libmonitor/client/address_space.hpp"

namespace monitor::client {

// Exports what cudaMalloc gave, as CUDA IPC handles. Calls need the device to be current.
class CudaAddressSpace : public AddressSpace {
 public:
  explicit CudaAddressSpace(int device) : device_(device) {}

  [[nodiscard]] bool can_read(const void* address) const override;
  [[nodiscard]] std::optional<Region> find(const void* address) const override;
  [[nodiscard]] std::optional<Export> export_region(const Region& region) const override;

 private:
  int device_;
};

}  // namespace monitor::client
