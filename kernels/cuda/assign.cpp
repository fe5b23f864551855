#include "kernels/cuda/assign.hpp"

#include <algorithm>

#include "kernels/cuda/device.hpp"
#include "kernels/cuda/job_table.hpp"

namespace monitor::kernels::cuda {
namespace {

constexpr int kMaxWarps = 4;
constexpr int kSlotBytes = kTile<float> * sizeof(float);
constexpr int kSharedBytes = 48 << 10;  // what a block may have on every GPU

// Memory is fastest when a warp has one tile, so that the resident warps cover a short range. A warp needs
// more where its start would otherwise outweigh its bytes: with FP8, with strides, or with a long program's
// scalars.
int tiles_per_warp(const AssignPass& pass) {
  if (pass.routing.slots > 2) return 4;
  Job largest = pass.jobs[0];
  for (std::size_t job = 1; job < pass.jobs.size(); ++job) {
    if (pass.jobs[job].tiles() > largest.tiles()) largest = pass.jobs[job];
  }
  if (!largest.is_flat()) return 2;
  return size_of(largest.dtype(0)) + size_of(largest.dtype(pass.routing.slots - 1)) < 4 ? 4 : 1;
}

}  // namespace

void assign(AssignKernels kernels, std::span<const AssignPass> passes, std::span<const Scalar> scalars,
            const std::optional<Flag>& flag, Device device, cudaStream_t stream) {
  const DeviceScope scope(device.cuda_index);
  if (flag) clear(*flag, stream);
  for (const AssignPass& pass : passes) {
    const auto& [routing, jobs] = pass;
    const int warp_bytes = routing.slots * kSlotBytes;
    const int warps = std::min(kMaxWarps, kSharedBytes / warp_bytes);
    AssignArguments arguments{routing, warps * tiles_per_warp(pass), flag ? flag->address : nullptr};
    std::ranges::copy(scalars, arguments.scalars.begin());
    const auto blocks_for = [&](const Job& job) { return (job.tiles() - 1) / arguments.tiles_per_block + 1; };
    launch_jobs(
        jobs,
        {routing.wide ? kernels.wide : kernels.narrow, &arguments, static_cast<unsigned>(warps * kTileLanes),
         static_cast<std::size_t>(warps * warp_bytes), blocks_for},
        stream);
  }
}

}  // namespace monitor::kernels::cuda
