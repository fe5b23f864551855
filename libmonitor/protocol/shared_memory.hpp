// Memory files that two processes map.
#pragma once

#include <boost/interprocess/mapped_region.hpp>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

#include "libmonitor/os/descriptor.hpp"
#include "libmonitor/protocol/layout.hpp"

namespace monitor::protocol {

// A memfd has no name for another user to open, and goes away with its last holder. It is sealed against
// shrinking, which would crash whoever else has it mapped.
class MemoryFile {
 public:
  enum class Access : std::uint8_t { read_only, read_write };

  // A process that can have no such file gets plain memory, with no descriptor. Throws without even that.
  static MemoryFile create(const char* label, std::size_t bytes);

  // Maps a peer's file. Throws unless it is sealed.
  MemoryFile(os::Descriptor file, Access access);

  [[nodiscard]] int descriptor() const { return file_.get(); }
  [[nodiscard]] const std::optional<std::string>& why_private() const { return why_private_; }
  [[nodiscard]] std::span<std::byte> bytes() const {
    return {static_cast<std::byte*>(region_.get_address()), region_.get_size()};
  }

  // Copies from the mapping without touching it, which keeps the pages out of this process's resident set.
  void copy_out(const void* source, std::span<std::byte> target) const;

 private:
  MemoryFile(std::size_t bytes, std::string why_private);

  os::Descriptor file_;
  std::optional<std::string> why_private_;
  boost::interprocess::mapped_region region_;
};

class SharedMemory {
 public:
  SharedMemory() : file_(MemoryFile::create("libmonitor-run", sizeof(Shared))) {}
  explicit SharedMemory(os::Descriptor file);

  Shared& operator*() const { return *reinterpret_cast<Shared*>(file_.bytes().data()); }
  Shared* operator->() const { return &**this; }
  [[nodiscard]] const MemoryFile& file() const { return file_; }

  // False when the ring has overwritten the span, or never held it.
  template <std::size_t kBytes>
  bool read(Ring<kBytes>& ring, Span span, std::vector<std::byte>& copy) const {
    if (!ring.holds(span)) return false;
    copy.resize(span.bytes);
    file_.copy_out(ring.at(span.position), copy);
    fence();
    return ring.holds(span);
  }

 private:
  MemoryFile file_;
};

inline Span write(TextRing& ring, std::span<const std::byte> bytes) {
  const Span span{ring.reserve(bytes.size()), bytes.size()};
  std::memcpy(ring.at(span.position), bytes.data(), bytes.size());
  ring.commit(span);
  return span;
}

}  // namespace monitor::protocol
