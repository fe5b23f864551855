// Host memory that the daemon can scan: a memory file for each allocation, known to the whole process.
#pragma once

#include "libmonitor/client/address_space.hpp"

namespace monitor::client {

void* allocate_host(std::size_t bytes);
void free_host(void* data);

class HostAddressSpace : public AddressSpace {
 public:
  [[nodiscard]] bool can_read(const void* /*address*/) const override { return true; }
  [[nodiscard]] std::optional<Region> find(const void* address) const override;
  [[nodiscard]] std::optional<Export> export_region(const Region& region) const override;
};

}  // namespace monitor::client
