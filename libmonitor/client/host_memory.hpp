// Host memory that the daemon can scan: a memory file for each allocation, known to the whole process.
#pragma once

#include "libmonitor/client/address_space.hpp"

namespace monitor::client {

void* allocate_host(std::size_t bytes);
void free_host(void* data);

class HostAddressSpace : public AddressSpace {
 public:
  [[nodiscard]] Lookup find(const void* address) const override;
  [[nodiscard]] bool is_mapped(const void* address) const override;
  [[nodiscard]] bool is_current(const Region& region) const noexcept override;
  [[nodiscard]] std::optional<Room> room() const noexcept override;
  [[nodiscard]] std::optional<protocol::Handle> handle_of(const Region& /*region*/) const override {
    return protocol::Handle{protocol::Handle::Kind::memory_file};
  }
  [[nodiscard]] os::Descriptor open(const Region& region) const override;
};

}  // namespace monitor::client
