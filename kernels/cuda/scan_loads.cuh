// Getting a chunk into a warp's registers.
#pragma once

#include "kernels/cuda/scan_block.cuh"
#include "kernels/cuda/scan_elements.cuh"

namespace monitor::kernels::cuda {

// Each byte is read once, so it should not push anything out of L1.
__device__ inline uint4 load_vector(const std::byte* address) {
  uint4 loaded;
  asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(loaded.x), "=r"(loaded.y), "=r"(loaded.z), "=r"(loaded.w)
               : "l"(address));
  return loaded;
}

// The ordinal of the first element of one of this lane's vectors. It may lie outside the tensor.
template <DType kType>
__device__ std::int64_t first_ordinal(std::uint32_t chunk, int vector) {
  using E = Elements<kType>;
  const auto position = static_cast<int>((vector * kWarpSize + lane_index()) * E::kPerVector);
  return std::int64_t{chunk} * E::kPerChunk + (position - block_task().lead);
}

// Where the run of chunks from this one on ends that lie wholly in a dense tensor.
template <DType kType>
__device__ std::uint32_t end_of_whole_chunks(std::uint32_t chunk) {
  const Task& task = block_task();
  return task.dense && (chunk > 0 || task.lead == 0) ? (task.lead + task.count) / Elements<kType>::kPerChunk
                                                     : 0;
}

// Of the lane's first vector in a dense tensor's first chunk.
template <DType kType>
__device__ const std::byte* lane_start() {
  const std::byte* start =
      block_task().data - block_task().lead * size_of(kType) + lane_index() * kVectorBytes;
  asm volatile("" : "+l"(start));  // or the compiler would keep its terms
  return start;
}

template <DType kType>
__device__ void load_whole(const std::byte* lane_start, std::uint32_t chunk, Elements<kType>& elements) {
  const std::byte* address = lane_start + std::size_t{chunk} * kChunkBytes;
#pragma unroll
  for (int vector = 0; vector < kLaneVectors; ++vector) {
    elements.set_vector(vector, load_vector(address + vector * kWarpSize * kVectorBytes));
  }
}

// An element's offset or index, and how many more follow it along the innermost axis.
struct Row {
  std::int64_t start;
  std::uint32_t rest;  // up to kVectorBytes
};

template <std::size_t kLayout>
__device__ Row row_at(std::uint64_t ordinal) {
  const IndexedWalk& walk = block().walk;
  const IndexedWalk::Axis& inner = walk.axes[0];
  const auto [row, column] = inner.length.divide(ordinal);
  const std::int64_t row_start = walk.rank > 1 ? walk.offsets_of(row, 1)[kLayout] : 0;
  return {row_start + static_cast<std::int64_t>(column) * inner.strides[kLayout],
          static_cast<std::uint32_t>(min(inner.length.value - 1 - column, std::uint64_t{kVectorBytes}))};
}

// A vector at a tensor's ragged end, or of a tensor that is not dense. It reads only the elements whose bits
// are set in `inside`, which are neighbours, and gives zeros for the others.
template <typename Bits>
__device__ uint4 gather_vector(std::int64_t first, std::uint32_t inside) {
  constexpr int kPerVector = kVectorBytes / sizeof(Bits);
  const Task& task = block_task();
  const std::int64_t stride = task.dense ? 1 : block().walk.axes[0].strides[kOffset];
  const auto* data = reinterpret_cast<const Bits*>(task.data);
  Bits gathered[kPerVector] = {};
  // A row at a time. In each round all loads are in flight together.
  for (int done = 0; (inside >> done) != 0;) {
    asm volatile("");  // or the compiler would make a copy for dense tensors, and the hot loop would spill
    const Row row = task.dense ? Row{first, kPerVector} : row_at<kOffset>(first + done);
    const Bits* start = data + row.start - done * stride;
    const std::uint32_t run = inside & ((2U << row.rest) - 1) << done;
    if (run == (1U << kPerVector) - 1 && stride == 1 &&
        reinterpret_cast<std::uintptr_t>(start) % kVectorBytes == 0) {
      return load_vector(reinterpret_cast<const std::byte*>(start));
    }
#pragma unroll
    for (int element = 0; element < kPerVector; ++element, start += stride) {
      if ((run >> element & 1U) != 0) gathered[element] = __ldg(start);
    }
    done = min(done + static_cast<int>(row.rest) + 1, kPerVector);
  }
  uint4 vector;
  memcpy(&vector, gathered, sizeof(vector));
  return vector;
}

// Loads any chunk. Returns the elements that exist.
template <DType kType>
__device__ auto load_ragged(std::uint32_t chunk, Elements<kType>& elements) {
  using E = Elements<kType>;
  constexpr std::uint32_t kWhole = (1U << E::kPerVector) - 1;
  const Task& task = block_task();
  typename E::Mask present = 0;
  typename E::Mask to_gather = 0;
#pragma unroll
  for (int vector = 0; vector < kLaneVectors; ++vector) {
    const std::int64_t first = first_ordinal<kType>(chunk, vector);
    const auto below_end = static_cast<int>(
        std::clamp<std::int64_t>(static_cast<std::int64_t>(task.count) - first, 0, int{E::kPerVector}));
    const std::uint32_t inside = ((1U << below_end) - 1) & (kWhole << (first < 0 ? -first : 0));
    const bool whole = inside == kWhole && task.dense;
    elements.set_vector(vector, whole ? load_vector(task.data + first * E::kSize) : uint4{});
    present |= typename E::Mask{inside} << (vector * E::kPerVector);
    to_gather |= typename E::Mask{whole ? 0 : inside} << (vector * E::kPerVector);
  }
#pragma unroll 1
  for (int vector = 0; to_gather != 0; ++vector, to_gather >>= E::kPerVector) {
    if ((to_gather & kWhole) == 0) continue;
    const uint4 gathered =
        gather_vector<typename E::Bits>(first_ordinal<kType>(chunk, vector), to_gather & kWhole);
#pragma unroll
    for (int place = 0; place < kLaneVectors; ++place) {  // registers have no run-time index
      if (place == vector) elements.set_vector(place, gathered);
    }
  }
  __syncwarp();
  return present;
}

}  // namespace monitor::kernels::cuda
