#pragma once

#include "libmonitor/client/address_space.hpp"

namespace monitor::client {

// Exports what cudaMalloc gave as CUDA IPC handles, and what cuMemMap placed as descriptors. Calls need the
// device to be current.
class CudaAddressSpace : public AddressSpace {
 public:
  explicit CudaAddressSpace(int device) : device_(device) {}

  [[nodiscard]] Lookup find(const void* address) const override;
  [[nodiscard]] bool is_mapped(const void* address) const override;
  [[nodiscard]] bool is_current(const Region& region) const noexcept override;
  [[nodiscard]] std::optional<Room> room() const noexcept override;
  [[nodiscard]] std::optional<protocol::Handle> handle_of(const Region& region) const override;
  [[nodiscard]] os::Descriptor open(const Region& region) const override;

 private:
  int device_;
};

}  // namespace monitor::client
