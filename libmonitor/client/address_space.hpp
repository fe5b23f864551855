// What the client needs to know of the memory of one device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "libmonitor/protocol/plan.hpp"
#include "libmonitor/protocol/shared_memory.hpp"

namespace monitor::client {

// An allocation that another process can map.
struct Region {
  std::uint64_t generation = 0;
  const std::byte* base = nullptr;
  std::size_t bytes = 0;
};

struct Export {
  protocol::Allocation allocation;
  std::weak_ptr<const protocol::MemoryFile> file;  // of host memory
};

class AddressSpace {
 public:
  virtual ~AddressSpace() = default;

  // False for an address that the device would certainly fault on.
  [[nodiscard]] virtual bool can_read(const void* address) const = 0;

  // The allocation that holds the address now, if it can be exported.
  [[nodiscard]] virtual std::optional<Region> find(const void* address) const = 0;

  // Empty when the export fails after all.
  [[nodiscard]] virtual std::optional<Export> export_region(const Region& region) const = 0;
};

}  // namespace monitor::client
