#include "tests/e2e/fake_driver/fake_driver.hpp"

#include <sys/mman.h>
#include <sys/resource.h>

#include <atomic>
#include <mutex>

#include "kernels/core/device_error.hpp"
#include "libmonitor/client/host_memory.hpp"
#include "libmonitor/protocol/shared_memory.hpp"
#include "tests/e2e/chunks.hpp"

namespace monitor {
namespace {

using client::Range;
using client::Region;

struct Piece {
  Region region;
  protocol::MemoryFile file;
  bool exportable;
};

std::mutex mutex;
std::map<std::uintptr_t, Range> reservations;
std::map<std::uintptr_t, Piece> pieces;
std::uint64_t identities = 0;
std::atomic<std::size_t> free_bytes = 0;

Range range_of(const void* base, std::size_t bytes) {
  return {reinterpret_cast<std::uintptr_t>(base), bytes};
}

const Piece* piece_at(std::uintptr_t address) {
  const auto after = pieces.upper_bound(address);
  if (after == pieces.begin() || !std::prev(after)->second.region.range.holds(address)) return nullptr;
  return &std::prev(after)->second;
}

void* map_nothing(void* address, std::size_t bytes) {
  void* base = ::mmap(address, bytes, PROT_NONE,
                      MAP_PRIVATE | MAP_ANONYMOUS | (address != nullptr ? MAP_FIXED : 0), -1, 0);
  if (base == MAP_FAILED) os::throw_errno("reserve addresses");
  return base;
}

protocol::MemoryFile new_file(std::size_t bytes) {
  return protocol::MemoryFile::create("libmonitor-buffer", bytes);
}

}  // namespace

namespace test {

FakeDriver& fake_driver() {
  thread_local FakeDriver instance;
  return instance;
}

void set_free_gib(double gib) { free_bytes = static_cast<std::size_t>(gib * (1 << 30)); }

void* VirtualMemory::reserve(std::size_t bytes) {
  // Unlike a real driver, this one holds a descriptor for each chunk.
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);

  void* base = map_nothing(nullptr, bytes);
  const Range range = range_of(base, bytes);
  reservations[range.base] = range;
  return base;
}

void VirtualMemory::free(void* base, std::size_t bytes) {
  reservations.erase(range_of(base, bytes).base);
  ::munmap(base, bytes);
}

void VirtualMemory::map(void* address, std::size_t bytes, bool exportable) {
  protocol::MemoryFile file = new_file(bytes);
  if (::mmap(address, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file.descriptor(), 0) ==
      MAP_FAILED) {
    os::throw_errno("map a chunk");
  }
  const Range range = range_of(address, bytes);
  const Region region{{++identities}, range, std::prev(reservations.upper_bound(range.base))->second};
  const std::scoped_lock lock(mutex);
  pieces.emplace(range.base, Piece{region, std::move(file), exportable});
}

void VirtualMemory::unmap(void* address, std::size_t bytes) {
  client::free_host(address);
  map_nothing(address, bytes);
}

}  // namespace test

namespace client {

void* allocate_host(std::size_t bytes) {
  protocol::MemoryFile file = new_file(bytes);
  void* data = file.bytes().data();
  const Region region{{++identities}, range_of(data, bytes)};
  const std::scoped_lock lock(mutex);
  pieces.emplace(region.range.base, Piece{region, std::move(file), true});
  return data;
}

void free_host(void* data) {
  const std::scoped_lock lock(mutex);
  pieces.erase(reinterpret_cast<std::uintptr_t>(data));
}

Lookup HostAddressSpace::find(const void* address) const {
  ++test::fake_driver().finds;
  if (test::fake_driver().is_out_of_memory)
    throw kernels::DeviceError("cannot allocate GPU memory: out of memory", true);
  const std::scoped_lock lock(mutex);
  const Piece* piece = piece_at(reinterpret_cast<std::uintptr_t>(address));
  if (piece == nullptr) return {};
  return {true, piece->exportable ? std::optional(piece->region) : std::nullopt};
}

bool HostAddressSpace::is_mapped(const void* address) const { return find(address).readable; }

bool HostAddressSpace::is_current(const Region& region) const noexcept {
  ++test::fake_driver().checks;
  const std::scoped_lock lock(mutex);
  const Piece* piece = piece_at(region.range.base);
  return piece != nullptr && piece->region.identity == region.identity;
}

std::optional<Room> HostAddressSpace::room() const noexcept {
  return free_bytes > 0 ? std::optional(Room{free_bytes, std::size_t{80} << 30}) : std::nullopt;
}

os::Descriptor HostAddressSpace::open(const Region& region) const {
  test::FakeDriver& driver = test::fake_driver();
  ++driver.opens;
  if (driver.fails_to_open) return {};
  if (driver.opens_too_little) return os::Descriptor::copy_of(new_file(region.range.bytes / 2).descriptor());
  const std::scoped_lock lock(mutex);
  return os::Descriptor::copy_of(pieces.at(region.range.base).file.descriptor());
}

}  // namespace client
}  // namespace monitor
