// The two kernels of a reduction. plan.hpp says how the work is cut up.
#pragma once

#include "kernels/cuda/reduce/accumulators.cuh"
#include "kernels/cuda/reduce/copy.cuh"

namespace monitor::kernels::cuda::reduce {

// Merges the threads' partials in a fixed order. A thread's slot is sharer * results + result, and those of
// sharer 0 get the outcome. Each round's merges go to the lowest threads, so that whole warps rest.
template <typename Partial>
__device__ Partial merge_sharers(const Partial& own, std::uint32_t slot, std::uint32_t results,
                                 std::uint32_t sharers, std::byte* shared, auto combine) {
  auto* slots = reinterpret_cast<Partial*>(shared);
  __syncthreads();
  slots[slot] = own;
  __syncthreads();
#pragma unroll 1
  while (sharers > 1) {
    const std::uint32_t pairs = sharers / 2;
    sharers -= pairs;
    if (threadIdx.x < pairs * results) {
      slots[threadIdx.x] = combine(slots[threadIdx.x], slots[threadIdx.x + sharers * results]);
    }
    __syncthreads();
  }
  return slots[slot];
}

// Adds a thread's share of one line, of which `left` places lie at and after the cursor.
template <DType kType, typename Goal>
__device__ void add_line(Accumulator<kType, Goal>& accumulator, Cursor cursor, std::int32_t left,
                         const Plan& plan, const Goal& goal) {
  if (left <= 0) return;
  const std::int32_t batches =
      plan.leap.quotient(left + plan.leap.value - 1 - (kBatch - 1) * plan.line.advance);
  if (batches > 0) add_batches(accumulator, cursor, batches, plan, goal);
  left -= batches * plan.leap.value;
  if (left <= 0) return;
  cursor.advance(plan.leap_bytes, plan.leap_label, batches);
#pragma unroll 1
  for (std::int32_t count = plan.line_advance.quotient(left + plan.line.advance - 1); count > 0;
       count -= kShortBatch) {
    accumulator.add(Batch<kType, kShortBatch>(cursor.address, plan, std::min(count, int{kShortBatch})),
                    cursor, plan, goal);
    cursor.advance(plan.line.advance_bytes, plan.line.advance_label, kShortBatch);
  }
}

// One thread of reduce_tiles.
template <DType kType, typename Goal>
struct Worker {
  using Partial = typename Goal::Partial;

  const Plan& plan;
  const Goal& goal;
  Partial* partials;
  std::byte* shared;
  Seat seat{plan};
  Accumulator<kType, Goal> accumulator;

  __device__ void take(const Tile& tile) {
    Cursor first{shared + tile.first + seat.shared_bytes, tile.index + seat.index};
    std::uint64_t ordinal = tile.ordinal + seat.ordinal;
    const std::int32_t reach =
        seat.has_work(plan, tile) ? tile.extents[plan.rounds.axis] - seat.in_rounds : 0;
    // StatisticsGoal's writing takes too much code to have twice.
    if constexpr (!std::is_same_v<Goal, StatisticsGoal>) {
      if (plan.is_tiny) return take_tiny_results(first, ordinal, reach);
    }
    const std::int32_t places = tile.extents[plan.line.axis] - seat.in_line;
    const std::int32_t lines = tile.extents[plan.lines.axis] - seat.in_lines;
#pragma unroll 1
    for (std::int32_t done = 0; done < plan.rounds.extent; done += plan.rounds.advance) {
      Cursor cursor = first;
#pragma unroll 1
      for (std::int32_t left = done < reach ? lines : 0; left > 0; left -= plan.lines.advance) {
        add_line(accumulator, cursor, places, plan, goal);
        cursor.advance(plan.lines.advance_bytes, plan.lines.advance_label);
      }
      if (!tile.ends_job) return;
      finish(tile.part, ordinal, done < reach);
      first.address += plan.rounds.advance_bytes;
      ordinal += plan.rounds.advance_label;
    }
  }

 private:
  // With so few elements to a result, the loops above would be most of the work.
  __device__ void take_tiny_results(Cursor cursor, std::uint64_t ordinal, std::int32_t reach) const {
#pragma unroll 1
    for (; reach > 0; reach -= plan.rounds.advance) {
      Accumulator<kType, Goal> only;
      only.add(Batch<kType, kTinyBatch>(cursor.address, plan, plan.line.extent), cursor, plan, goal);
      goal.write(static_cast<std::int64_t>(ordinal), only.partial());
      cursor.address += plan.rounds.advance_bytes;
      ordinal += plan.rounds.advance_label;
    }
  }

  __device__ void finish(std::uint32_t part, std::uint64_t ordinal, bool exists) {
    Partial partial = accumulator.partial();
    accumulator = {};
    if (plan.sharers > 1) {
      partial = merge_sharers(partial, seat.slot, plan.results, plan.sharers, shared,
                              [](const Partial& a, const Partial& b) { return merge_in_block<kType>(a, b); });
      BulkCopies::fence();
    }
    if (!exists || seat.slot >= plan.results) return;
    if (plan.parts == 1) {
      goal.write(plan.placement.place_of(ordinal), partial);
    } else {
      partials[part * plan.result_count + ordinal] = partial;
    }
  }
};

// Writes the results if the plan has one part, and otherwise partials[part][ordinal].
//
// A block waits for its tile with nothing else to do, while the other blocks of its multiprocessor work. That
// is as fast as fewer blocks with two tiles each, and simpler.
template <DType kType, typename Goal>
__global__ void __launch_bounds__(kThreads, kType == DType::float64 ? 4 : 6)
    reduce_tiles(const __grid_constant__ Plan plan, const __grid_constant__ Goal goal,
                 typename Goal::Partial* partials) {
  // Finding a tile is a long chain of arithmetic, so a few threads find one each, well ahead.
  constexpr std::uint32_t kAhead = 8;
  extern __shared__ __align__(128) std::byte shared[];
  __shared__ Tile tiles[2 * kAhead];
  __shared__ BulkCopies copies;
  if (threadIdx.x == kThreads - 1) copies.prepare(kThreads / kWarpSize);
  TileCopier copier(shared, copies);
  Worker<kType, Goal> worker{plan, goal, partials, shared};
#pragma unroll 1
  for (std::int64_t turn = -1;; ++turn) {
    const Tile& tile = tiles[turn & (2 * kAhead - 1)];
    if (turn >= 0) {
      if (tile.part == plan.parts) return;
      copier.start(plan, tile);
    }
    if (((turn + 1) & (kAhead - 1)) == 0 && threadIdx.x < kAhead) {
      const std::uint64_t later = turn + 1 + threadIdx.x;
      locate(plan, later, tiles[later & (2 * kAhead - 1)]);
    }
    if (turn >= 0) {
      copier.wait(plan, tile);
      worker.take(tile);
    }
    __syncthreads();
  }
}

inline constexpr std::uint32_t kMergeThreads = 256;

// Partials as [part][ordinal], of which a block merges those of `results` results.
template <typename Partial>
struct Parts {
  const Partial* partials;
  std::uint64_t part_count;
  std::uint64_t result_count;
  std::uint32_t results;  // a power of two
  Placement placement;
};

template <typename Goal>
__global__ void __launch_bounds__(kMergeThreads)
    merge_parts(const __grid_constant__ Parts<typename Goal::Partial> parts,
                const __grid_constant__ Goal goal) {
  extern __shared__ __align__(128) std::byte shared[];
  const std::uint32_t sharers = kMergeThreads / parts.results;
  const std::uint64_t ordinal = std::uint64_t{blockIdx.x} * parts.results + threadIdx.x % parts.results;
  const bool exists = ordinal < parts.result_count;
  typename Goal::Partial partial;
  // Each load is a trip to memory, so several go out together.
  constexpr int kAtOnce = sizeof(partial) > sizeof(Spread) ? 2 : 4;
#pragma unroll 1
  for (std::uint64_t part = threadIdx.x / parts.results; exists && part < parts.part_count;
       part += kAtOnce * sharers) {
    typename Goal::Partial loaded[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      if (part + i * sharers < parts.part_count)
        loaded[i] = parts.partials[(part + i * sharers) * parts.result_count + ordinal];
    }
#pragma unroll
    for (const auto& one : loaded) partial = merge(partial, one);
  }
  if (sharers > 1)
    partial = merge_sharers(partial, threadIdx.x, parts.results, sharers, shared,
                            [](const auto& a, const auto& b) { return merge(a, b); });
  if (exists && threadIdx.x < parts.results) goal.write(parts.placement.place_of(ordinal), partial);
}

}  // namespace monitor::kernels::cuda::reduce
