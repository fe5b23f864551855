#include "kernels/api/scan.hpp"

#include <algorithm>
#include <vector>

#include "kernels/api/arguments.hpp"
#include "kernels/core/formatted.hpp"
#include "kernels/cpu/scan.hpp"

#if MONITOR_WITH_CUDA
#include "kernels/cuda/device.hpp"
#include "kernels/cuda/scan.hpp"
#endif

namespace monitor::kernels {
namespace {

// An output numbers its bins in 32 bits.
constexpr std::size_t kMaxTensors = std::size_t{1} << 20;

std::vector<ScanInput> inputs_of(std::span<const TensorView> tensors) {
  std::vector<ScanInput> inputs(tensors.size());
  std::ranges::transform(tensors, inputs.begin(), [](const TensorView& view) { return ScanInput{view}; });
  return inputs;
}

Device checked_device(std::span<const ScanInput> inputs, std::optional<Device> given) {
  const Subject list{"the list of tensors"};
  if (inputs.size() > kMaxTensors)
    refuse(list, formatted("it has {}, and the limit is {}", inputs.size(), kMaxTensors));
  if (inputs.empty() && !given) refuse(list, "it is empty, so name the device that writes the output");
  const Device device = given ? *given : inputs.front().view.device;
  if (inputs.empty() && device.is_cuda() && MONITOR_WITH_CUDA == 0) refuse(list, "this build has no CUDA");
  for (std::size_t place = 0; place < inputs.size(); ++place)
    check_view(inputs[place].view, device, {"tensor", place});
  return device;
}

void check_output(std::span<std::byte> output, std::size_t least_bytes) {
  const Subject subject{"the output"};
  if (output.size() < least_bytes)
    refuse(subject, formatted("it has {} bytes and needs at least {}", output.size(), least_bytes));
  if (output.data() == nullptr) refuse(subject, "it has no address");
  if (reinterpret_cast<std::uintptr_t>(output.data()) % 8 != 0)
    refuse(subject, "its address is not a multiple of 8");
}

}  // namespace

struct ScanPlan::State {
  Device device;
  std::vector<ScanInput> inputs;
  std::size_t scratch_bytes = 0;
  cpu::Scanner on_host;
#if MONITOR_WITH_CUDA
  std::optional<cuda::ScanPlan> on_gpu;
#endif
  std::optional<std::byte*> prepared;  // the scratch memory
};

ScanPlan::ScanPlan(std::span<const TensorView> tensors, std::optional<Device> device)
    : ScanPlan(inputs_of(tensors), device) {}

ScanPlan::ScanPlan(std::span<const ScanInput> inputs, std::optional<Device> device)
    : state_(std::make_unique<State>()) {
  state_->device = checked_device(inputs, device);
  state_->inputs.assign(inputs.begin(), inputs.end());
#if MONITOR_WITH_CUDA
  if (state_->device.is_cuda()) {
    const cuda::DeviceScope scope(state_->device.cuda_index);
    cuda::load_scan();
    state_->scratch_bytes = state_->on_gpu.emplace(inputs).scratch_bytes();
  }
#endif
}

ScanPlan::~ScanPlan() = default;
ScanPlan::ScanPlan(ScanPlan&&) noexcept = default;
ScanPlan& ScanPlan::operator=(ScanPlan&&) noexcept = default;

std::size_t ScanPlan::tensor_count() const { return state_->inputs.size(); }
std::size_t ScanPlan::scratch_bytes() const { return state_->scratch_bytes; }
std::size_t ScanPlan::output_bytes() const { return max_output_bytes(state_->inputs); }
std::size_t ScanPlan::least_output_bytes() const { return bins_offset(tensor_count()); }

void ScanPlan::scan(std::span<std::byte> output, const Context& context) {
  check_output(output, least_output_bytes());
  prepare(context);
  scan_prepared(output, context);
}

void ScanPlan::prepare(const Context& context) {
  check_scratch(context, scratch_bytes());
#if MONITOR_WITH_CUDA
  if (state_->on_gpu) {
    const cuda::DeviceScope scope(state_->device.cuda_index);
    state_->on_gpu->upload(context.scratch.data(), context.stream);
  }
#endif
  state_->prepared = context.scratch.data();
}

void ScanPlan::scan_prepared(std::span<std::byte> output, const Context& context) {
  check_output(output, least_output_bytes());
  check_scratch(context, scratch_bytes());
  if (state_->prepared != context.scratch.data()) {
    refuse({"the scratch memory"}, "it is not the one that this plan prepared last");
  }
#if MONITOR_WITH_CUDA
  if (state_->on_gpu) {
    const cuda::DeviceScope scope(state_->device.cuda_index);
    state_->on_gpu->launch(context.scratch.data(), {output.data(), output.size()}, context.stream);
    return;
  }
#endif
  state_->on_host.scan(state_->inputs, output, context.threads);
}

}  // namespace monitor::kernels
