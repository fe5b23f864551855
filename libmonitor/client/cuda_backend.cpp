// A step on the trainer's stream:
//
//   [write ready, wait for done]  ->  open the gate  ->  scan, unless the worker won  ->  publish
//
// The kernel that publishes first searches for damage, if the scan has left suspects. A trainer's collective
// comes just before it. After a step in process it also opens the gate for the next, which saves that a
// launch.
#include <thread>

#include "kernels/core/formatted.hpp"
#include "kernels/cuda/device.hpp"
#include "kernels/cuda/scanner.hpp"
#include "libmonitor/client/backend.hpp"
#include "libmonitor/client/cuda_memory.hpp"
#include "libmonitor/client/step_kernels.hpp"

namespace monitor::client {
namespace {

namespace cuda = kernels::cuda;
using cuda::check;
using cuda::DeviceScope;
using model::Placement;

// As nvidia-smi and CUDA_VISIBLE_DEVICES spell it.
std::string uuid_of(int device) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, device), "cannot query the GPU");
  std::string text = "GPU";
  for (int place = 0; place < std::ssize(properties.uuid.bytes); ++place) {
    if (place == 0 || place == 4 || place == 6 || place == 8 || place == 10) text += '-';
    text += formatted("{:02x}", static_cast<unsigned char>(properties.uuid.bytes[place]));
  }
  return text;
}

// Under MPS a fault in the worker would take the trainer with it.
bool admits_worker(int device) {
  int mode = 0;
  int mps = 0;
  check(cudaDeviceGetAttribute(&mode, cudaDevAttrComputeMode, device), "cannot query the GPU");
  check(cudaDeviceGetAttribute(&mps, cudaDevAttrMpsEnabled, device), "cannot query the GPU");
  return mode == cudaComputeModeDefault && mps == 0;
}

std::span<std::byte> part_for_trainer(protocol::Shared& shared) {
  return {reinterpret_cast<std::byte*>(&shared), reinterpret_cast<std::byte*>(&shared.worker_detail)};
}

class CudaBackend : public Backend {
 public:
  CudaBackend(MemoryPointer memory, int device)
      : memory_(std::move(memory)),
        device_(device),
        traits_{.worker = uuid_of(device), .slowest_bytes_per_s = 1e11, .settling_steps = 3},
        admits_worker_(admits_worker(device)),
        space_(device),
        registration_(part_for_trainer(**memory_)),
        shared_(registration_.on_device(&**memory_)) {
    load_step_kernels();
  }

  [[nodiscard]] const BackendTraits& traits() const override { return traits_; }
  [[nodiscard]] const AddressSpace& address_space() const override { return space_; }
  [[nodiscard]] double* reduce_values() override { return reinterpret_cast<double*>(reduce_values_.get()); }
  [[nodiscard]] bool is_captured() const override { return scanner_.is_captured(); }

  void on_device(const std::function<void()>& work) override {
    const DeviceScope scope(device_);
    work();
  }

  std::optional<Placement> obstacle(void* stream) override {
    if (cuda::is_capturing(static_cast<cudaStream_t>(stream))) return Placement::graph_capture;
    return admits_worker_ ? std::nullopt : std::optional(Placement::unshared_gpu);
  }

  void submit(const Description& description, const StepArguments& step, void* stream, Lane* lane) override {
    if (inputs_version_ != description.inputs_version()) {
      scanner_.set_inputs(description.inputs());
      finder_.set_inputs(description.inputs());
      inputs_version_ = description.inputs_version();
    }
    stream_ = static_cast<cudaStream_t>(stream);
    StepArguments queued = step;
    if (cuda::is_capturing(stream_)) {
      queued.time_ns = 0;
    } else {  // steps share the scratch memory and the hand-off words, whatever their streams
      check(cudaStreamWaitEvent(stream_, passed_.get()), "cannot use the stream");
    }
    scanner_.prepare(stream_);
    finder_.prepare(stream_, scanner_.is_captured());
    if (step.ticket != 0 && !queue_hand_off(step.ticket)) {
      admits_worker_ = false;
      lane->leave(Placement::unshared_gpu);
    }
    auto* gate = reinterpret_cast<Gate*>(gate_.get());
    // A graph may be replayed between any two steps, and then moves the gate on.
    const bool is_own = step.ticket == 0 && !is_captured();
    if (std::exchange(gate_is_open_for_, 0) != step.detail_bytes || !is_own)
      launch_open_gate(shared_, gate, queued, finder_, stream_);
    scanner_.launch({.bytes = step.detail_bytes, .output_at = &gate->output, .screen = {finder_.memory()}},
                    stream_);
    if (step.reduction.is_wanted()) {
      launch_offer_totals(shared_, gate, step.reduction.values, stream_);
      step.reduction.run(stream_);
    }
    launch_publish_step(shared_, gate, queued, finder_, is_own, stream_);
    if (is_own) gate_is_open_for_ = step.detail_bytes;
    mark_passed();
  }

  void update_scaler(monitor_scaler& scaler) override {
    launch_publish_decision(shared_, &scaler, stream_);
    mark_passed();
  }

  void synchronize() override {
    // A graph's replays record no event of ours.
    if (is_captured()) check(cudaStreamSynchronize(stream_), "the GPU failed");
    check(cudaEventSynchronize(passed_.get()), "the GPU failed");
  }

  bool drain(os::Clock::time_point deadline) override {
    cudaError_t state = cudaSuccess;
    while ((state = cudaEventQuery(passed_.get())) == cudaErrorNotReady) {
      if (os::Clock::now() > deadline) return false;
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    check(state, "the GPU failed");
    return true;
  }

 private:
  // False where the driver has no stream memory operations.
  bool queue_hand_off(std::uint64_t ticket) {
    std::array<CUstreamBatchMemOpParams, 2> operations{};
    operations[0].writeValue.operation = CU_STREAM_MEM_OP_WRITE_VALUE_64;
    operations[0].writeValue.address = reinterpret_cast<CUdeviceptr>(&shared_->hand_off.ready);
    operations[0].writeValue.value64 = ticket;
    operations[1].waitValue.operation = CU_STREAM_MEM_OP_WAIT_VALUE_64;
    operations[1].waitValue.address = reinterpret_cast<CUdeviceptr>(&shared_->hand_off.done);
    operations[1].waitValue.value64 = 2 * ticket;
    operations[1].waitValue.flags = CU_STREAM_WAIT_VALUE_GEQ;
    return cuda::driver().stream_operations(stream_, operations.size(), operations.data(), 0) == CUDA_SUCCESS;
  }

  void mark_passed() {
    if (!cuda::is_capturing(stream_))
      check(cudaEventRecord(passed_.get(), stream_), "cannot record an event");
  }

  const MemoryPointer memory_;
  const int device_;
  const BackendTraits traits_;
  bool admits_worker_;
  CudaAddressSpace space_;
  cuda::Scanner scanner_;
  cuda::DamageFinder finder_;
  cuda::Registration registration_;
  protocol::Shared* const shared_;  // the device's address
  cuda::DeviceMemory gate_ = cuda::allocate_device(sizeof(Gate));
  cuda::DeviceMemory reduce_values_ = cuda::allocate_device(MONITOR_REDUCE_COUNT * sizeof(double));
  cuda::Event passed_ = cuda::make_event();

  std::uint64_t inputs_version_ = 0;
  std::size_t gate_is_open_for_ = 0;  // bytes of detail, of which every step has some
  cudaStream_t stream_ = nullptr;
};

}  // namespace

std::unique_ptr<Backend> make_cuda_backend(MemoryPointer memory, int device) {
  const DeviceScope scope(device);
  return std::make_unique<CudaBackend>(std::move(memory), device);
}

}  // namespace monitor::client
