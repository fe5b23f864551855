#include "libmonitor/client/host_memory.hpp"

#include <pthread.h>

#include <map>
#include <mutex>

#include "libmonitor/client/error.hpp"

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

std::optional<Region> HostAddressSpace::find(const void* address) const {
  const std::scoped_lock lock(registry().mutex);
  const auto after = registry().buffers.upper_bound(address);
  if (after == registry().buffers.begin()) return std::nullopt;
  const Buffer& buffer = std::prev(after)->second;
  const auto bytes = buffer.file->bytes();
  if (address >= bytes.data() + bytes.size()) return std::nullopt;
  return Region{buffer.generation, bytes.data(), bytes.size()};
}

std::optional<Export> HostAddressSpace::export_region(const Region& region) const {
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().buffers.find(region.base);
  if (found == registry().buffers.end()) return std::nullopt;
  return Export{{region.generation, {{protocol::Handle::Kind::memory_file}}}, found->second.file};
}

}  // namespace monitor::client
