#include "kernels/cpu/damage.hpp"
#include "kernels/cpu/scan.hpp"
#include "libmonitor/client/backend.hpp"
#include "libmonitor/client/host_memory.hpp"

namespace monitor::client {
namespace {

class HostBackend : public Backend {
 public:
  explicit HostBackend(MemoryPointer memory) : memory_(std::move(memory)) {}

  [[nodiscard]] const BackendTraits& traits() const override { return traits_; }
  [[nodiscard]] const AddressSpace& address_space() const override { return space_; }
  [[nodiscard]] double* reduce_values() override { return reduce_values_.data(); }
  void on_device(const std::function<void()>& work) override { work(); }

  std::optional<model::Placement> obstacle(void* /*stream*/) override { return std::nullopt; }

  void submit(const Description& description, const StepArguments& step, void* /*stream*/,
              Lane* lane) override {
    if (step.ticket != 0) lane->hand_over(step.ticket);
    Gate gate = open_gate(**memory_, step.ticket, step.detail_bytes);
    if (gate.output != nullptr) {
      const std::span output(gate.output, step.detail_bytes);
      scanner_.scan(description.inputs(), output);
      gate.damage_bytes = finder_.find(description.inputs(), output);
    }
    if (step.reduction.is_wanted()) {
      offer_totals(**memory_, gate, step.reduction.values);
      step.reduction.run(nullptr);
    }
    publish_step(**memory_, gate, step);
  }

  void update_scaler(monitor_scaler& scaler) override { publish_decision(**memory_, scaler); }
  void synchronize() override {}
  bool drain(os::Clock::time_point /*deadline*/) override { return true; }

 private:
  const MemoryPointer memory_;
  const BackendTraits traits_{.worker = std::string(protocol::kHostDevice),
                              .slowest_bytes_per_s = 2e8,
                              .first_wait = std::chrono::milliseconds(200)};
  HostAddressSpace space_;
  std::array<double, MONITOR_REDUCE_COUNT> reduce_values_{};
  kernels::cpu::Scanner scanner_;
  kernels::cpu::DamageFinder finder_;
};

}  // namespace

std::unique_ptr<Backend> make_host_backend(MemoryPointer memory) {
  return std::make_unique<HostBackend>(std::move(memory));
}

}  // namespace monitor::client
