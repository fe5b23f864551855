// publish.hpp's functions as kernels. All pointers are the device's.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/cuda/damage.hpp"
#include "libmonitor/client/publish.hpp"

namespace monitor::client {

// A kernel's first launch blocks the host behind a pending wait, unless it has been loaded before.
void load_step_kernels();

void launch_open_gate(protocol::Shared* shared, Gate* gate, const StepArguments& step,
                      const kernels::cuda::DamageFinder& finder, cudaStream_t stream);
void launch_offer_totals(const protocol::Shared* shared, const Gate* gate, double* values,
                         cudaStream_t stream);
// With `opens_next` it leaves the gate open for a step with as much detail and no ticket.
void launch_publish_step(protocol::Shared* shared, Gate* gate, const StepArguments& step,
                         const kernels::cuda::DamageFinder& finder, bool opens_next, cudaStream_t stream);
void launch_publish_decision(protocol::Shared* shared, monitor_scaler* scaler, cudaStream_t stream);

}  // namespace monitor::client
