#include "kernels/cuda/launch.hpp"
#include "libmonitor/client/step_kernels.hpp"

namespace monitor::client {
namespace {

using kernels::cuda::launch;
using kernels::cuda::load;
using protocol::Shared;

__global__ void open_gate_kernel(Shared* shared, Gate* gate, std::uint64_t ticket, std::size_t detail_bytes) {
  *gate = open_gate(*shared, ticket, detail_bytes);
}

__global__ void publish_step_kernel(Shared* shared, const Gate* gate,
                                    const __grid_constant__ StepArguments step) {
  publish_step(*shared, *gate, step);
}

__global__ void publish_decision_kernel(Shared* shared, monitor_scaler* scaler) {
  publish_decision(*shared, *scaler);
}

}  // namespace

void load_step_kernels() {
  load(open_gate_kernel);
  load(publish_step_kernel);
  load(publish_decision_kernel);
}

void launch_open_gate(Shared* shared, Gate* gate, const StepArguments& step, cudaStream_t stream) {
  launch(open_gate_kernel, {1, 1, stream}, shared, gate, step.ticket, step.detail_bytes);
}

void launch_publish_step(Shared* shared, const Gate* gate, const StepArguments& step, cudaStream_t stream) {
  launch(publish_step_kernel, {1, 1, stream}, shared, gate, step);
}

void launch_publish_decision(Shared* shared, monitor_scaler* scaler, cudaStream_t stream) {
  launch(publish_decision_kernel, {1, 1, stream}, shared, scaler);
}

}  // namespace monitor::client
