// What one lane of a worker needs from its device.
#pragma once

#include <memory>
#include <span>

#include "kernels/core/scan.hpp"
#include "libmonitor/protocol/plan.hpp"
#include "libmonitor/protocol/shared_memory.hpp"

namespace monitor::daemon {

// A trainer's allocation in our address space, for as long as `owner` lives.
struct Mapping {
  std::shared_ptr<const void> owner;
  std::span<const std::byte> bytes;
};

// The device can scan nothing more in this process.
class DeviceLost : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Device {
 public:
  virtual ~Device() = default;

  // Whether a step becomes ready with no message from the trainer, as it does on a stream.
  [[nodiscard]] virtual bool is_asynchronous() const = 0;

  // `file` is the descriptor that came for this allocation, if one did.
  virtual Mapping map(const protocol::Allocation& allocation, os::Descriptor file) = 0;

  // Addresses with no memory behind them, for as long as the pointer lives.
  virtual std::shared_ptr<std::byte> reserve(std::size_t bytes) = 0;

  // Puts the file's memory, read-only, at reserved addresses for as long as the result lives. Throws if the
  // memory is smaller than the place.
  virtual std::shared_ptr<const void> map_at(std::span<std::byte> place, const os::Descriptor& file) = 0;

  virtual void set_inputs(std::span<const kernels::ScanInput> inputs) = 0;

  // Returns when the output, which lies in the run's worker_detail, is complete. The result is how many
  // bytes of damage follow its used ones, in the kMaxDamageBytes of room behind it.
  virtual std::size_t scan(std::span<std::byte> output) = 0;
};

std::unique_ptr<Device> make_host_device();
std::unique_ptr<Device> make_cuda_device(protocol::DetailRing& ring);

}  // namespace monitor::daemon
