// How a warp moves a patch element by element, whatever its strides and alignment.
#pragma once

#include "kernels/core/jobs.hpp"

namespace monitor::kernels::cuda {

// An address from a table could point anywhere, for all the compiler knows.
template <typename T>
__device__ T* in_global(T* address) {
  return static_cast<T*>(__cvta_global_to_generic(reinterpret_cast<std::size_t>(address)));
}

// Reading first, from L1, keeps a tensor full of NaNs from queueing every warp's store at one address.
__device__ inline void raise_flag(float* flag) {
  if (*flag == 0) *flag = 1;
}

// One lane's elements, which are evenly spaced. The lanes together span one side of the tile and step along
// the other. They span the side on which memory is closest, so that their accesses coalesce.
struct Strip {
  std::int64_t offset;  // from the patch's first element
  std::int64_t stride;
  int number;  // in the tile
  int number_stride;
  int count;

  __device__ Strip(const Patch& patch, int tile_log2) {
    const int lane = static_cast<int>(threadIdx.x % kTileLanes);
    const int height_log2 = tile_log2 - patch.pitch_log2;
    const bool along_x = patch.pitch_log2 > kTileLanesLog2 ||
                         (height_log2 <= kTileLanesLog2 && llabs(patch.y_stride) < llabs(patch.x_stride));
    const int across_log2 = along_x ? height_log2 : patch.pitch_log2;
    const int step_log2 = kTileLanesLog2 - across_log2;
    const int across = lane & ((1 << across_log2) - 1);
    const int along = lane >> across_log2;
    const int x = along_x ? along : across;
    const int y = along_x ? across : along;
    offset = x * patch.x_stride + y * patch.y_stride;
    stride = (along_x ? patch.x_stride : patch.y_stride) * (1 << step_log2);
    number = (y << patch.pitch_log2) + x;
    number_stride = along_x ? 1 << step_log2 : kTileLanes;
    const int left = (along_x ? patch.width : patch.height) - along;
    count = x < patch.width && y < patch.height ? ((left - 1) >> step_log2) + 1 : 0;
  }

  // Those past the patch's edge read as 0.
  template <typename Bits, int kCount>
  __device__ void load(const Patch& patch, Bits (&bits)[kCount]) const {
    const Bits* element = in_global(reinterpret_cast<const Bits*>(patch.data)) + offset;
#pragma unroll
    for (int step = 0; step < kCount; ++step, element += stride) bits[step] = step < count ? *element : 0;
  }
};

}  // namespace monitor::kernels::cuda
