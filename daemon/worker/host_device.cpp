#include "daemon/worker/device.hpp"
#include "kernels/cpu/scan.hpp"

namespace monitor::daemon {
namespace {

class HostDevice : public Device {
 public:
  [[nodiscard]] bool is_asynchronous() const override { return false; }

  Mapping map(const protocol::Allocation& /*allocation*/, os::Descriptor file) override {
    const auto mapped =
        std::make_shared<protocol::MemoryFile>(std::move(file), protocol::MemoryFile::Access::read_only);
    return {mapped, mapped->bytes()};
  }

  void set_inputs(std::span<const kernels::ScanInput> inputs) override {
    inputs_.assign(inputs.begin(), inputs.end());
  }
  void scan(std::span<std::byte> output) override { scanner_.scan(inputs_, output); }

 private:
  std::vector<kernels::ScanInput> inputs_;
  kernels::cpu::Scanner scanner_;
};

}  // namespace

std::unique_ptr<Device> make_host_device() { return std::make_unique<HostDevice>(); }

}  // namespace monitor::daemon
