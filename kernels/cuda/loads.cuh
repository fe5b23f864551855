// Getting a chunk into a warp's registers.
#pragma once

#include "kernels/cuda/elements.cuh"

namespace monitor::kernels::cuda {

// Each byte is read once, so it should not push anything out of L1.
__device__ inline uint4 load_vector(const std::byte* address) {
  uint4 loaded;
  asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(loaded.x), "=r"(loaded.y), "=r"(loaded.z), "=r"(loaded.w)
               : "l"(address));
  return loaded;
}

template <DType kType>
__device__ std::uint32_t load_element(const Task& task, std::int64_t offset) {
  return __ldg(reinterpret_cast<const typename Elements<kType>::Bits*>(task.data) + offset);
}

// Not inlined: its 64-bit divisions would crowd the hot loop out of the instruction cache.
__device__ __noinline__ inline std::int64_t strided_offset(const Task& task, std::uint64_t index) {
  return task.layout.offset_of(index);
}

// Which of the tensor's elements, in the order that they are read, a lane's element is. It may lie outside.
template <DType kType>
__device__ std::int64_t ordinal_of(const Task& task, std::uint32_t chunk, std::uint32_t element) {
  using E = Elements<kType>;
  const std::uint32_t vector = element / E::kPerVector * kWarpSize + threadIdx.x % kWarpSize;
  return std::int64_t{chunk} * E::kPerChunk + vector * E::kPerVector + element % E::kPerVector - task.lead;
}

// The chunks before this one are whole, except perhaps the first.
template <DType kType>
__device__ std::uint32_t end_of_whole_chunks(const Task& task) {
  return task.order == Order::gathered ? 0 : (task.lead + task.count) / Elements<kType>::kPerChunk;
}

template <DType kType>
__device__ const std::byte* lane_base_of(const Task& task) {
  return task.data - task.lead * size_of(kType) + threadIdx.x % kWarpSize * kVectorBytes;
}

template <DType kType>
__device__ Elements<kType> load_whole(const std::byte* lane_base, std::uint32_t chunk) {
  const std::byte* address = lane_base + std::size_t{chunk} * kChunkBytes;
  Elements<kType> elements;
#pragma unroll
  for (int vector = 0; vector < kLaneVectors; ++vector) {
    elements.set_vector(vector, load_vector(address + vector * kWarpSize * kVectorBytes));
  }
  return elements;
}

// A vector at a tensor's ragged end, or of a gathered tensor. Elements outside the tensor are never read.
template <DType kType>
__device__ __noinline__ uint4 gather_vector(const Task& task, std::int64_t first) {
  using E = Elements<kType>;
  const std::uint64_t start = first < 0 ? 0 : first;
  auto start_offset = static_cast<std::int64_t>(start);
  std::int64_t stride = 1;
  std::uint64_t row_end = task.count;
  if (task.order == Order::gathered) {
    const std::int64_t row_length = task.layout.shape[task.layout.rank - 1];
    start_offset = strided_offset(task, start);
    stride = task.layout.strides[task.layout.rank - 1];
    row_end = start - start % row_length + row_length;
  }
  E gathered{};
#pragma unroll
  for (int element = 0; element < E::kPerVector; ++element) {
    const std::uint64_t index = first + element;
    if (index >= task.count) continue;
    const std::int64_t offset = index < row_end
                                    ? start_offset + static_cast<std::int64_t>(index - start) * stride
                                    : strided_offset(task, index);
    gathered.set(element, load_element<kType>(task, offset));
  }
  return {gathered.words[0], gathered.words[1], gathered.words[2], gathered.words[3]};
}

// Loads a chunk that is not whole, or gathered. Returns a bit for each element that exists.
template <DType kType>
__device__ std::uint32_t load_ragged(const Task& task, std::uint32_t chunk, Elements<kType>& elements) {
  using E = Elements<kType>;
  constexpr std::uint32_t kWhole = (1U << E::kPerVector) - 1;
  std::uint32_t present = 0;
#pragma unroll
  for (int vector = 0; vector < kLaneVectors; ++vector) {
    const std::int64_t first = ordinal_of<kType>(task, chunk, vector * E::kPerVector);
    const auto below_end = static_cast<int>(
        std::clamp<std::int64_t>(static_cast<std::int64_t>(task.count) - first, 0, int{E::kPerVector}));
    const std::uint32_t inside = ((1U << below_end) - 1) & (kWhole << (first < 0 ? -first : 0));
    uint4 loaded{};
    if (inside == kWhole && task.order != Order::gathered) {
      loaded = load_vector(task.data + first * E::kSize);
    } else if (inside != 0) {
      loaded = gather_vector<kType>(task, first);
    }
    elements.set_vector(vector, loaded);
    present |= inside << (vector * E::kPerVector);
  }
  return present;
}

}  // namespace monitor::kernels::cuda
