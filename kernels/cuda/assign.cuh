// The kernel that evaluates a program, which is a Sequence with one formula for each assignment. Warps work
// alone, each on its own tiles and its own slots.
#pragma once

#include "kernels/core/formula.hpp"
#include "kernels/cuda/assign.hpp"
#include "kernels/cuda/assign_tile.cuh"
#include "kernels/cuda/job_table.hpp"

namespace monitor::kernels::cuda {

template <typename Part, typename Real>
__device__ void compute_tile(const Routing& routing, Real* slots, const Real* uniforms,
                             Group<Real> (&results)[kGroups]) {
  constexpr int kTensors = Part::Type::kTensors;
#pragma unroll
  for (int group = 0; group < kGroups; ++group) {
    Real tensors[kPerGroup<Real>][kTensors + 1];  // an array cannot be empty
#pragma unroll
    for (int tensor = 0; tensor != kTensors; ++tensor) {
      const Group<Real> values =
          group_of<Real>(slots + routing.sources[Part::kFirstTensor + tensor] * kTile<Real>, group);
      for (int i = 0; i < kPerGroup<Real>; ++i) tensors[i][tensor] = values.at[i];
    }
#pragma unroll
    for (int i = 0; i < kPerGroup<Real>; ++i) {
      results[group].at[i] = Part::Type::value(tensors[i], uniforms + Part::kFirstScalar);
    }
  }
}

// Lane number `slot` has worked out the slot's patch. All slots' patches have the same sides.
__device__ inline Patch patch_from(Patch patch, int slot) {
  const auto take = [slot](auto value) { return __shfl_sync(~0U, value, slot); };
  patch.data = reinterpret_cast<std::byte*>(take(reinterpret_cast<std::uintptr_t>(patch.data)));
  patch.dtype = static_cast<DType>(take(static_cast<int>(patch.dtype)));
  if (!patch.flat) {
    patch.x_stride = take(patch.x_stride);
    patch.y_stride = take(patch.y_stride);
  }
  return patch;
}

// Slots are loaded one after the other, so the lanes of the later ones send for theirs meanwhile.
__device__ inline void prefetch_later_slots(const Patch& own, const Routing& routing) {
  constexpr int kLineBytes = 128;
  const unsigned later = routing.loaded & (routing.loaded - 1U);
  if (own.flat && (later >> threadIdx.x % kTileLanes & 1U) != 0) {
    const std::byte* const end = own.data + own.width * size_of(own.dtype);
    for (const std::byte* line = own.data; line < end; line += kLineBytes) {
      asm volatile("prefetch.global.L2 [%0];" ::"l"(line));
    }
  }
  __syncwarp();
}

// A program of one source has few bytes in flight in each warp, so on Hopper's fast memory it needs many
// warps. Elsewhere so low a limit would spill. With several sources, shared memory soon allows fewer warps
// anyway.
template <typename Program, typename Real>
inline constexpr int kRegisters =
#if __CUDA_ARCH__ == 900
    Program::kTensors <= 1 ? (sizeof(Real) == 4 ? 40 : 48) :
#endif
                           72;

template <typename Program, typename Real>
__global__ void __maxnreg__((kRegisters<Program, Real>))
    assign_kernel(const __grid_constant__ JobTable table, const __grid_constant__ AssignArguments arguments) {
  extern __shared__ uint4 slot_memory[];
  const Routing& routing = arguments.routing;
  // The shuffle tells the compiler that the lanes agree, which moves the bookkeeping to the uniform datapath.
  const unsigned warp = __shfl_sync(~0U, threadIdx.x / kTileLanes, 0);
  Real* const slots = reinterpret_cast<Real*>(slot_memory) + warp * routing.slots * kTile<Real>;
  Real uniforms[Program::kScalars + 1];
  Program::prepare(arguments.scalars.data(), uniforms);

  const auto [words, block] = table.place_of(blockIdx.x);
  const Job job(words, routing.slots, kTileLog2<Real>);
  const std::uint64_t first = std::uint64_t{block} * arguments.tiles_per_block;
  const std::uint64_t end = std::min(first + arguments.tiles_per_block, job.tiles());
  bool non_finite = false;
  for (std::uint64_t tile = first + warp; tile < end; tile += blockDim.x / kTileLanes) {
    const Patch own = job.patch(min(threadIdx.x % kTileLanes, routing.slots - 1U), tile);
    if (Program::kTensors > 1) prefetch_later_slots(own, routing);
#pragma unroll 1
    for (unsigned left = routing.loaded; left != 0; left &= left - 1) {
      const int slot = __ffs(static_cast<int>(left)) - 1;
      load_tile(patch_from(own, slot), slots + slot * kTile<Real>);
    }
#pragma unroll 1
    for (int assignment = 0; assignment < Program::kSize; ++assignment) {
      __syncwarp();
      Group<Real> results[kGroups];
      Program::with_parts([&]<typename... Parts>(Parts...) {
        ((Parts::kPlace == assignment ? compute_tile<Parts>(routing, slots, uniforms, results) : void()),
         ...);
      });
      const int slot = routing.targets[assignment];
      non_finite |= store_tile(patch_from(own, slot), results, slots + slot * kTile<Real>,
                               (routing.read_again >> assignment & 1) != 0);
    }
    __syncwarp();
  }
  if (non_finite && arguments.flag != nullptr) raise_flag(arguments.flag);
}

template <typename Program>
AssignKernels assign_kernels() {
  return {reinterpret_cast<const void*>(assign_kernel<Program, float>),
          reinterpret_cast<const void*>(assign_kernel<Program, double>)};
}

}  // namespace monitor::kernels::cuda
