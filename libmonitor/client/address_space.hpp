// What the client needs to know of the memory of one device.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "libmonitor/os/descriptor.hpp"
#include "libmonitor/protocol/plan.hpp"

namespace monitor::client {

struct Range {
  std::uintptr_t base = 0;
  std::size_t bytes = 0;

  [[nodiscard]] std::uintptr_t end() const { return base + bytes; }
  [[nodiscard]] bool holds(std::uintptr_t address) const { return address - base < bytes; }

  bool operator==(const Range&) const = default;
};

// Memory that another process can map in one piece: a whole allocation, or one chunk of a reservation.
// A tensor may run on from one chunk into the next.
struct Region {
  std::array<std::uint64_t, 2> identity{};  // differs from that of all memory that lay here before
  Range range;
  Range reservation;  // empty for a whole allocation

  [[nodiscard]] bool is_chunk() const { return reservation.bytes > 0; }
};

struct Lookup {
  bool readable = false;         // false for an address that the device would certainly fault on
  std::optional<Region> region;  // empty for memory that cannot be exported
};

// Of the whole device, whoever has taken the rest.
struct Room {
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
};

class AddressSpace {
 public:
  virtual ~AddressSpace() = default;

  [[nodiscard]] virtual Lookup find(const void* address) const = 0;
  [[nodiscard]] bool can_read(const void* address) const { return find(address).readable; }

  // Whether any memory lies behind an address that follows a chunk.
  [[nodiscard]] virtual bool is_mapped(const void* address) const = 0;

  // Whether the region is still the memory at its address. This is the check of every step, and any thread
  // may make it, with no device current.
  [[nodiscard]] virtual bool is_current(const Region& region) const noexcept = 0;

  // From any thread too. Empty where a worker takes no room from the trainer, and zero on failure.
  [[nodiscard]] virtual std::optional<Room> room() const noexcept = 0;

  // Of a whole allocation. Empty when the export fails after all.
  [[nodiscard]] virtual std::optional<protocol::Handle> handle_of(const Region& region) const = 0;

  // A new descriptor of a chunk or a memory file, which keeps the memory taken while it is open. Empty on
  // failure.
  [[nodiscard]] virtual os::Descriptor open(const Region& region) const = 0;
};

}  // namespace monitor::client
