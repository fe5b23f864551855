#include "kernels/cuda/damage_search.cuh"
#include "kernels/cuda/launch.hpp"
#include "libmonitor/client/step_kernels.hpp"

namespace monitor::client {
namespace {

using kernels::cuda::DamageFinder;
using kernels::cuda::DamageMemory;
using kernels::cuda::launch;
using kernels::cuda::load;
using protocol::Shared;

__global__ void open_gate_kernel(Shared* shared, Gate* gate, std::uint64_t ticket, std::size_t detail_bytes,
                                 DamageMemory* damage) {
  damage->suspects = {};  // of a step that failed between its scan and its search
  *gate = open_gate(*shared, ticket, detail_bytes);
}

__global__ void offer_totals_kernel(const Shared* shared, const Gate* gate, double* values) {
  offer_totals(*shared, *gate, values);
}

// No other thread has any more use for the gate.
__device__ void end_step(Shared& shared, Gate& gate, Gate found, const StepArguments& step, bool opens_next) {
  publish_step(shared, found, step);
  if (opens_next) gate = open_gate(shared, 0, step.detail_bytes);
}

// Apart, so that a healthy step neither saves registers for it nor jumps over its code.
__device__ __noinline__ void search_and_end(Shared& shared, Gate& gate, const StepArguments& step,
                                            DamageMemory& damage, bool opens_next) {
  if (const auto bytes = search_damage(damage, gate.output, step.detail_bytes)) {
    end_step(shared, gate, {gate.output, gate.position, *bytes}, step, opens_next);
  }
}

// In a healthy step every thread but one returns at once.
__global__ void __launch_bounds__(kernels::cuda::kDamageThreads)
    publish_step_kernel(Shared* shared, Gate* gate, const __grid_constant__ StepArguments step,
                        DamageMemory* damage, bool opens_next) {
  const Gate found = *gate;
  if (has_suspects(*damage)) [[unlikely]] {
    search_and_end(*shared, *gate, step, *damage, opens_next);
  } else if (blockIdx.x == 0 && threadIdx.x == 0) {
    end_step(*shared, *gate, found, step, opens_next);
  }
}

__global__ void publish_decision_kernel(Shared* shared, monitor_scaler* scaler) {
  publish_decision(*shared, *scaler);
}

}  // namespace

void load_step_kernels() {
  load(open_gate_kernel);
  load(offer_totals_kernel);
  load(publish_step_kernel);
  load(publish_decision_kernel);
}

void launch_open_gate(Shared* shared, Gate* gate, const StepArguments& step, const DamageFinder& finder,
                      cudaStream_t stream) {
  launch(open_gate_kernel, {1, 1, stream}, shared, gate, step.ticket, step.detail_bytes, finder.memory());
}

void launch_offer_totals(const Shared* shared, const Gate* gate, double* values, cudaStream_t stream) {
  launch(offer_totals_kernel, {1, 1, stream}, shared, gate, values);
}

void launch_publish_step(Shared* shared, Gate* gate, const StepArguments& step, const DamageFinder& finder,
                         bool opens_next, cudaStream_t stream) {
  launch(publish_step_kernel, finder.grid(stream), shared, gate, step, finder.memory(), opens_next);
}

void launch_publish_decision(Shared* shared, monitor_scaler* scaler, cudaStream_t stream) {
  launch(publish_decision_kernel, {1, 1, stream}, shared, scaler);
}

}  // namespace monitor::client
