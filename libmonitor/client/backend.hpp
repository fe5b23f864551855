// What differs between a run on the host and a run on a GPU.
#pragma once

#include <functional>
#include <memory>

#include "libmonitor/client/lane.hpp"
#include "libmonitor/client/publish.hpp"

namespace monitor::client {

struct BackendTraits {
  std::string worker;              // the device's name for the daemon
  double slowest_bytes_per_s = 0;  // a worker that scans slower than this is late
  std::uint64_t settling_steps =
      0;  // under `auto`: steps with no new allocation before the worker takes over
  os::Clock::duration first_wait{};  // under `auto`: for the first worker
};

class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual const BackendTraits& traits() const = 0;
  [[nodiscard]] virtual const AddressSpace& address_space() const = 0;
  [[nodiscard]] virtual double* reduce_values() = 0;  // MONITOR_REDUCE_COUNT of them, on the device

  // Runs `work` with the device current, and leaves the calling thread as it was. All calls below need that.
  virtual void on_device(const std::function<void()>& work) = 0;

  // Why the worker cannot have this step, if it cannot.
  virtual std::optional<model::Placement> obstacle(void* stream) = 0;

  // Waits for the worker if the step has a ticket, scans unless the worker won, and publishes the step.
  virtual void submit(const Description& description, const StepArguments& step, void* stream,
                      Lane* lane) = 0;
  virtual void update_scaler(monitor_scaler& scaler) = 0;

  // Both wait until the device has passed all that was submitted. The second polls, so that it can give up
  // and return false at the deadline.
  virtual void synchronize() = 0;
  virtual bool drain(os::Clock::time_point deadline) = 0;

  // Whether a captured graph may run steps again at any time, so that the backend must never be destroyed.
  [[nodiscard]] virtual bool is_captured() const { return false; }
};

using MemoryPointer = std::shared_ptr<const protocol::SharedMemory>;

std::unique_ptr<Backend> make_host_backend(MemoryPointer memory);
std::unique_ptr<Backend> make_cuda_backend(MemoryPointer memory, int device);

}  // namespace monitor::client
