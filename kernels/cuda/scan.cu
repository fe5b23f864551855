// The scan's kernel and its launcher. scan_tables.hpp says how the work is cut up.
#include "kernels/cuda/launch.hpp"
#include "kernels/cuda/scan.hpp"
#include "kernels/cuda/scan_finish.cuh"
#include "kernels/cuda/scan_segment.cuh"
#include "kernels/cuda/upload.hpp"

namespace monitor::kernels::cuda {
namespace {

__global__ void __launch_bounds__(kBlockThreads, kBlocksPerMultiprocessor)
    scan_kernel(const __grid_constant__ ScanArguments arguments) {
  std::byte* const address = arguments.target.address();
  set_up_block(arguments);
  if (address == nullptr) return;
  if (threadIdx.x == 0) block().output = address;

  const Sums own = with_dtype(block_task().dtype, [](auto type) { return WarpScan<type()>().scan(); });
  if (__any_sync(~0U, own.moments.count() > 0)) {  // a small tensor leaves most warps with nothing
    const Sums sums = merge_warp(own);
    if (lane_index() == 0) warp_summary().sums = sums;
  }
  __syncthreads();
  if (warp_index() == 0) merge_parts(block().warp_summaries, kBlockWarps, block().summary);

  if (block_task().segment_count > 1 && !join_segments(arguments)) return;
  const ScanOutput output(block().output, arguments.task_count);
  finish_task(arguments, output);
  if (block().ends_list) finish_list(arguments, output);
}

__global__ void scan_nothing_kernel(ScanTarget target) {
  if (std::byte* address = target.address()) ScanOutput(address, 0).header() = {{}, bins_offset(0)};
}

}  // namespace

void launch_scan(const ScanArguments& arguments, std::uint32_t segment_count, cudaStream_t stream) {
  if (segment_count == 0) {
    launch(scan_nothing_kernel, {1, 1, stream}, arguments.target);
  } else {
    launch(scan_kernel, {segment_count, kBlockThreads, stream}, arguments);
  }
}

void load_scan() {
  load(scan_kernel);
  load(scan_nothing_kernel);
  load_upload();
}

}  // namespace monitor::kernels::cuda
