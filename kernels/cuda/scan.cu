// The scan's kernel and its launcher. scan_tables.hpp says how the work is cut up.
#include "kernels/cuda/launch.hpp"
#include "kernels/cuda/scan.hpp"
#include "kernels/cuda/scan_finish.cuh"
#include "kernels/cuda/upload.hpp"

namespace monitor::kernels::cuda {
namespace {

__global__ void __launch_bounds__(kBlockThreads, kBlocksPerMultiprocessor)
    scan_kernel(const __grid_constant__ ScanArguments arguments) {
  __shared__ BlockMemory memory;
  const ScanTarget& target = arguments.target;
  std::byte* const address = target.output_at != nullptr ? *target.output_at : target.output;
  if (address == nullptr) return;
  const ScanOutput output(address, arguments.task_count);

  if (arguments.task_count > 0) {
    const Segment segment = arguments.segments[blockIdx.x];
    const Task& task = arguments.tasks[segment.task];
    for (unsigned quad = threadIdx.x; quad < kBins / 4; quad += kBlockThreads) {
      reinterpret_cast<uint4*>(memory.table)[quad] = {};
    }
    __syncthreads();

    Summary summary = with_scanned_dtype(
        task.dtype, [&](auto type) { return scan_segment<type()>(task, segment, memory.table); });
    summary = merge_block(summary, memory.warp_summaries);

    if (task.segment_count > 1 && !join_segments(arguments, segment.task, summary, memory)) return;
    finish_task(arguments, segment.task, summary, output, memory);
    if (!arrives_last(&arguments.progress->finished_tasks, arguments.task_count)) return;
  }
  finish_list(arguments, output, memory);
}

}  // namespace

void launch_scan(const ScanArguments& arguments, std::uint32_t segment_count, cudaStream_t stream) {
  launch(scan_kernel, {std::max(segment_count, 1U), kBlockThreads, stream}, arguments);
}

void load_scan() {
  load(scan_kernel);
  load_upload();
}

}  // namespace monitor::kernels::cuda
