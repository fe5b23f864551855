#include "kernels/cuda/assign.hpp"

#include <algorithm>

#include "kernels/cuda/device.hpp"
#include "kernels/cuda/job_table.hpp"

namespace monitor::kernels::cuda {
namespace {

constexpr int kLanes = 32;
constexpr int kTilesPerWarp = 2;
constexpr int kSlotBytes = kTile<float> * sizeof(float);
constexpr int kSharedBytes = 48 << 10;  // what a block may have on every GPU

}  // namespace

void assign(AssignKernels kernels, std::span<const AssignPass> passes, std::span<const Scalar> scalars,
            const std::optional<Flag>& flag, Device device, cudaStream_t stream) {
  const DeviceScope scope(device.cuda_index);
  if (flag) clear(*flag, stream);
  for (const auto& [routing, jobs] : passes) {
    const int warp_bytes = routing.slots * kSlotBytes;
    const int warps = std::min(kAssignThreads / kLanes, kSharedBytes / warp_bytes);
    AssignArguments arguments{routing, warps * kTilesPerWarp, flag ? flag->address : nullptr};
    std::ranges::copy(scalars, arguments.scalars.begin());
    const auto blocks_for = [&](const Job& job) { return (job.tiles() - 1) / arguments.tiles_per_block + 1; };
    launch_jobs(
        jobs,
        {routing.wide ? kernels.wide : kernels.narrow, &arguments, static_cast<unsigned>(warps * kLanes),
         static_cast<std::size_t>(warps * warp_bytes), blocks_for},
        stream);
  }
}

}  // namespace monitor::kernels::cuda
