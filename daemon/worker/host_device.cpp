#include <sys/mman.h>

#include <tuple>

#include "daemon/worker/device.hpp"
#include "kernels/cpu/damage.hpp"
#include "kernels/cpu/scan.hpp"
#include "libmonitor/protocol/error.hpp"

namespace monitor::daemon {
namespace {

constexpr int kReserved = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

class HostDevice : public Device {
 public:
  [[nodiscard]] bool is_asynchronous() const override { return false; }

  Mapping map(const protocol::Allocation& /*allocation*/, os::Descriptor file) override {
    const auto mapped =
        std::make_shared<protocol::MemoryFile>(std::move(file), protocol::MemoryFile::Access::read_only);
    return {mapped, mapped->bytes()};
  }

  std::shared_ptr<std::byte> reserve(std::size_t bytes) override {
    void* base = ::mmap(nullptr, bytes, PROT_NONE, kReserved, -1, 0);
    if (base == MAP_FAILED) os::throw_errno("cannot reserve addresses");
    return {static_cast<std::byte*>(base), [bytes](std::byte* start) { ::munmap(start, bytes); }};
  }

  std::shared_ptr<const void> map_at(std::span<std::byte> place, const os::Descriptor& file) override {
    const protocol::MemoryFile sealed(os::Descriptor::copy_of(file.get()),
                                      protocol::MemoryFile::Access::read_only);
    if (sealed.bytes().size() < place.size())
      throw protocol::Error("a chunk is smaller than the client says");
    if (::mmap(place.data(), place.size(), PROT_READ, MAP_SHARED | MAP_FIXED, file.get(), 0) == MAP_FAILED) {
      os::throw_errno("cannot map the trainer's memory");
    }
    return {place.data(), [place](const void*) {
              std::ignore = ::mmap(place.data(), place.size(), PROT_NONE, kReserved | MAP_FIXED, -1, 0);
            }};
  }

  void set_inputs(std::span<const kernels::ScanInput> inputs) override {
    inputs_.assign(inputs.begin(), inputs.end());
  }
  std::size_t scan(std::span<std::byte> output) override {
    scanner_.scan(inputs_, output);
    return finder_.find(inputs_, output);
  }

 private:
  std::vector<kernels::ScanInput> inputs_;
  kernels::cpu::Scanner scanner_;
  kernels::cpu::DamageFinder finder_;
};

}  // namespace

std::unique_ptr<Device> make_host_device() { return std::make_unique<HostDevice>(); }

}  // namespace monitor::daemon
