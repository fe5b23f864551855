// Where a tile lies in the tensor, and a thread in the tile.
#pragma once

#include "kernels/cuda/reduce/plan.hpp"

namespace monitor::kernels::cuda::reduce {

struct Tile {
  std::uint64_t ordinal;     // of its first element's result
  std::uint64_t index;       // of its first element
  std::uint64_t last_seats;  // for each axis, a byte with the last thread that has work
  const std::byte* chunks;   // the chunk or cache line that holds its lowest byte
  std::uint32_t part;        // past the plan's last once the block is done
  std::uint32_t lead;        // the bytes of that one that come before it
  std::uint32_t end;         // of its bytes in shared memory
  std::uint32_t first;       // where its first element lies there
  std::uint32_t segment_bytes;
  std::array<std::int32_t, kMaxRank + 1> extents;
  bool ends_job;
  bool is_empty;   // the later parts may have a step less
  bool overhangs;  // its chunks reach outside the tensor
};

__device__ inline void locate_box(const Plan& plan, std::uint64_t column, std::uint64_t step, Tile& tile) {
  std::int64_t lowest = 0;
  std::int64_t reach = plan.element_bytes;
  std::uint64_t ordinal = 0, index = 0, last_seats = 0;
  std::uint32_t end = plan.element_bytes, segment_bytes = plan.element_bytes, first = 0;
#pragma unroll 1
  for (int place = 0; place < plan.rank; ++place) {
    const BoxAxis& axis = plan.axes[place];
    const Division division = axis.tiles.divide(axis.is_reduced ? step : column);
    const auto start = static_cast<std::int64_t>(division.remainder) * axis.extent;
    if (axis.is_reduced) {
      step = division.quotient;
      index += start * axis.label_stride;
    } else {
      column = division.quotient;
      ordinal += start * axis.label_stride;
    }
    const auto last = static_cast<std::int32_t>(std::min<std::int64_t>(axis.extent, axis.length - start)) - 1;
    tile.extents[place] = last + 1;
    last_seats |= static_cast<std::uint64_t>(std::min(last, 255)) << 8 * place;
    const bool descends = axis.stride_bytes < 0;
    const std::uint32_t shared_reach = last * std::abs(axis.shared_bytes);
    lowest += (descends ? start + last : start) * axis.stride_bytes;
    reach += last * std::abs(axis.stride_bytes);
    end += shared_reach;
    first += descends ? shared_reach : 0;
    segment_bytes += axis.is_outer ? 0 : shared_reach;
  }
  const std::uint32_t lead = reinterpret_cast<std::uintptr_t>(plan.data + lowest) & (plan.tile_grain() - 1);
  const std::uint32_t trail = -(lead + end) & (plan.copy_grain() - 1);
  tile.ordinal = ordinal;
  tile.index = index;
  tile.last_seats = last_seats;
  tile.chunks = plan.data + lowest - lead;
  tile.lead = lead;
  tile.end = lead + end;
  tile.first = lead + first;
  tile.segment_bytes = segment_bytes;
  if (plan.skew.axis != kNoAxis) {
    tile.end += (end - 1) / plan.skew.segment_bytes * kChunkBytes;
    tile.segment_bytes = plan.skew.segment_bytes;
  }
  tile.extents[kNoAxis] = 1;
  tile.overhangs = lowest - lead < plan.extent.begin || lowest + reach + trail > plan.extent.end;
}

// The tile that this block takes in this turn.
__device__ inline void locate(const Plan& plan, std::uint64_t turn, Tile& tile) {
  const auto [jobs_done, steps_done] = plan.job_steps.divide(turn);
  const auto [part, column] = plan.columns.divide(blockIdx.x + jobs_done * gridDim.x);
  const std::uint64_t step = part + steps_done * plan.parts;
  tile.part = std::min<std::uint64_t>(part, plan.parts);
  tile.ends_job = steps_done + 1 == plan.job_steps.value;
  locate_box(plan, column, step, tile);
  tile.is_empty = step >= plan.steps;
  if (tile.is_empty) tile.extents[plan.line.axis] = 0;
}

// A thread's first element, relative to a tile's.
struct Seat {
  std::uint64_t coordinates = 0;  // in the grid of threads, a byte for each axis
  std::uint64_t ordinal = 0;
  std::uint64_t index = 0;
  std::int32_t shared_bytes = 0;
  std::uint32_t slot = 0;

  std::int32_t in_rounds = 0;  // its place on the axis of each loop
  std::int32_t in_lines = 0;
  std::int32_t in_line = 0;

  __device__ explicit Seat(const Plan& plan) {
    std::uint32_t rest = threadIdx.x;
#pragma unroll 1
    for (int place = 0; place < plan.rank; ++place) {
      const BoxAxis& axis = plan.axes[place];
      const std::uint32_t outer = axis.threads.quotient(rest);
      std::uint32_t coordinate = rest - outer * axis.threads.value;
      rest = outer;
      if (place == plan.skew.axis) {
        const std::uint32_t segment = coordinate & ((1 << plan.skew.segment_bits) - 1);
        coordinate = (segment * axis.threads.value + coordinate - segment) >> plan.skew.segment_bits;
        shared_bytes += segment * kChunkBytes;
      }
      const std::int32_t start = coordinate * axis.spacing;
      coordinates |= std::uint64_t{coordinate} << 8 * place;
      ordinal += axis.is_reduced ? 0 : start * axis.label_stride;
      index += axis.is_reduced ? start * axis.label_stride : 0;
      shared_bytes += start * axis.shared_bytes;
      slot += coordinate * axis.slot_stride;
      if (place == plan.rounds.axis) in_rounds = start;
      if (place == plan.lines.axis) in_lines = start;
      if (place == plan.line.axis) in_line = start;
    }
    if (rest > 0) slot = threadIdx.x;  // a thread beyond the grid, whose slot nobody reads
  }

  [[nodiscard]] __device__ bool has_work(const Plan& plan, const Tile& tile) const {
    const std::uint32_t beyond =
        __vcmpgtu4(coordinates, tile.last_seats) | __vcmpgtu4(coordinates >> 32, tile.last_seats >> 32);
    return beyond == 0 && slot < plan.results * plan.sharers;
  }
};

}  // namespace monitor::kernels::cuda::reduce
