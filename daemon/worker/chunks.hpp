// A trainer's chunks in our address space.
//
// Each of its reservations has a twin here, in which a chunk lies at the same offset. So a chunk is mapped
// once, however the tensors move, and neighbours there are neighbours here.
#pragma once

#include <map>

#include "daemon/worker/device.hpp"

namespace monitor::daemon {

class Chunks {
 public:
  explicit Chunks(Device& device) : device_(device) {}

  // Throws when the chunk is not what the client says.
  void map(std::uint64_t generation, const protocol::Chunk& chunk, const os::Descriptor& file);
  void unmap(std::uint64_t generation);  // if it is mapped

  // Our address of the tensor's first element. Throws unless chunks cover it from end to end.
  [[nodiscard]] const std::byte* locate(const protocol::PlannedTensor& tensor) const;

 private:
  struct Mapped {
    std::uint64_t bytes = 0;
    const std::byte* data = nullptr;
    std::shared_ptr<std::byte> twin;  // before `owner`, since it must outlive the mapping
    std::shared_ptr<const void> owner;
  };

  std::shared_ptr<std::byte> twin_for(const protocol::Chunk& chunk);

  Device& device_;
  // The trainer's addresses and sizes name them.
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::weak_ptr<std::byte>> twins_;
  std::map<std::uint64_t, Mapped> by_address_;
  std::map<std::uint64_t, std::uint64_t> addresses_;  // by generation
};

}  // namespace monitor::daemon
