#include "libmonitor/client/host_memory.hpp"

#include <pthread.h>

#include <map>
#include <memory>
#include <mutex>

#include "libmonitor/client/error.hpp"
#include "libmonitor/protocol/shared_memory.hpp"

namespace monitor::client {
namespace {

struct Buffer {
  std::uint64_t generation;
  std::shared_ptr<const protocol::MemoryFile> file;
};

struct Registry {
  std::mutex mutex;
  std::map<const void*, Buffer> buffers;
  std::uint64_t generations = 0;
};

// Never destroyed, since a static object of the trainer may free its buffer after ours are gone.
Registry& registry() {
  static Registry* const instance = [] {
    const auto unlock = [] { registry().mutex.unlock(); };
    ::pthread_atfork([] { registry().mutex.lock(); }, unlock, unlock);
    return new Registry;
  }();
  return *instance;
}

}  // namespace

void* allocate_host(std::size_t bytes) {
  auto file = std::make_shared<const protocol::MemoryFile>(
      protocol::MemoryFile::create("libmonitor-buffer", std::max<std::size_t>(bytes, 1)));
  void* data = file->bytes().data();
  const std::scoped_lock lock(registry().mutex);
  registry().buffers[data] = {++registry().generations, std::move(file)};
  return data;
}

void free_host(void* data) {
  const std::scoped_lock lock(registry().mutex);
  if (data != nullptr && registry().buffers.erase(data) == 0) {
    bad_argument("this address is not from monitor_host_alloc, or was freed already");
  }
}

Lookup HostAddressSpace::find(const void* address) const {
  const std::scoped_lock lock(registry().mutex);
  const auto after = registry().buffers.upper_bound(address);
  if (after == registry().buffers.begin()) return {.readable = true};
  const Buffer& buffer = std::prev(after)->second;
  const auto bytes = buffer.file->bytes();
  if (address >= bytes.data() + bytes.size() || buffer.file->why_private()) return {.readable = true};
  return {true, Region{{buffer.generation}, {reinterpret_cast<std::uintptr_t>(bytes.data()), bytes.size()}}};
}

bool HostAddressSpace::is_mapped(const void* address) const { return find(address).region.has_value(); }

bool HostAddressSpace::is_current(const Region& region) const noexcept {
  const Lookup now = find(reinterpret_cast<const void*>(region.range.base));
  return now.region && now.region->identity == region.identity;
}

std::optional<Room> HostAddressSpace::room() const noexcept { return std::nullopt; }

os::Descriptor HostAddressSpace::open(const Region& region) const {
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().buffers.find(reinterpret_cast<const void*>(region.range.base));
  if (found == registry().buffers.end()) return {};
  return os::Descriptor::copy_of(found->second.file->descriptor());
}

}  // namespace monitor::client
