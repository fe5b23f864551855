// After the hot loop: the block that finishes a tensor last writes its result, and the block that finishes
// the last tensor writes the totals. No block ever waits for another.
#pragma once

#include <cub/block/block_reduce.cuh>
#include <utility>

#include "kernels/cuda/scan_segment.cuh"

namespace monitor::kernels::cuda {

using ReduceTotals = cub::BlockReduce<Totals, kBlockThreads>;

struct BlockMemory {
  alignas(16) std::uint32_t table[kBins];
  WarpSummaries warp_summaries;
  ReduceTotals::TempStorage reduce_totals;
  cub::Uninitialized<Summary> summary;
  cub::Uninitialized<ScanEntry> entry;
  std::uint32_t warp_bins[kBlockWarps];
};

// Reads what another block wrote during this launch, so not from L1.
template <typename T>
__device__ T load_fresh(const T* source) {
  unsigned long long words[sizeof(T) / 8];
#pragma unroll
  for (unsigned word = 0; word < sizeof(T) / 8; ++word) {
    words[word] = __ldcg(reinterpret_cast<const unsigned long long*>(source) + word);
  }
  T value;
  memcpy(static_cast<void*>(&value), words, sizeof(T));
  return value;
}

// Publishes this block's writes. True for the last of `total` blocks, which then sees those of all.
__device__ inline bool arrives_last(std::uint32_t* arrivals, std::uint32_t total) {
  __syncthreads();
  std::uint32_t before = 0;
  if (threadIdx.x == 0) {  // the count wraps to zero for the next launch
    asm volatile("atom.acq_rel.gpu.inc.u32 %0, [%1], %2;"
                 : "=r"(before)
                 : "l"(arrivals), "r"(total - 1)
                 : "memory");
  }
  return __syncthreads_or(threadIdx.x == 0 && before == total - 1) != 0;
}

__device__ inline unsigned long long* as_counter(std::uint64_t& value) {
  return reinterpret_cast<unsigned long long*>(&value);
}

// Adds a segment's results to those of its tensor. True for the block that completes the tensor, whose
// first thread then holds the whole tensor's summary.
__device__ inline bool join_segments(const ScanArguments& arguments, std::uint32_t place, Summary& summary,
                                     BlockMemory& memory) {
  const Task& task = arguments.tasks[place];
  unsigned long long* table = arguments.tables + std::size_t{task.table} * kBins;
  for (std::uint32_t bin = threadIdx.x; bin < kBins; bin += kBlockThreads) {
    if (memory.table[bin] != 0) atomicAdd(&table[bin], memory.table[bin]);
  }
  if (threadIdx.x == 0) {
    // About its own mean, so that one outlying chunk cannot become the origin of a huge tensor.
    PowerSums& sums = summary.sums;
    if (sums.count > 0) sums.move_origin(sums.origin + sums.s1 / sums.count);
    arguments.summaries[blockIdx.x] = summary;
  }
  if (!arrives_last(&arguments.finished_segments[place], task.segment_count)) return false;

  summary = empty_summary();
  for (std::uint32_t segment = threadIdx.x; segment < task.segment_count; segment += kBlockThreads) {
    append(summary, load_fresh(&arguments.summaries[task.first_segment + segment]));
  }
  summary = merge_block(summary, memory.warp_summaries);
  return true;
}

// Reads the three winning chunks again for the lowest index of each.
template <DType kType>
__device__ void find_indices(const Task& task, const Summary& summary, Partial& partial) {
  using E = Elements<kType>;
  constexpr int kRounds = (E::kPerChunk + kBlockThreads - 1) / kBlockThreads;
  const std::uint32_t chunks[] = {summary.min_at, summary.max_at, summary.first_bad_at};
  std::uint64_t* indices[] = {&partial.argmin, &partial.argmax, &partial.first_non_finite};
  if (task.order == Order::permuted) {  // its places are the indices already
#pragma unroll
    for (int which = 0; which < 3; ++which) {
      if (threadIdx.x == 0 && chunks[which] != kNowhere) *indices[which] = chunks[which];
    }
    return;
  }
  std::uint64_t found[] = {kNoIndex, kNoIndex, kNoIndex};
#pragma unroll
  for (int which = 0; which < 3; ++which) {
#pragma unroll
    for (int round = 0; round < kRounds; ++round) {
      const std::uint64_t index =
          std::uint64_t{chunks[which]} * E::kPerChunk + round * kBlockThreads + threadIdx.x - task.lead;
      const bool exists = chunks[which] != kNowhere && index < task.count;
      const std::int64_t offset =
          !exists || task.order == Order::row_major ? index : strided_offset(task, index);
      const float value = E::decode(exists ? load_element<kType>(task, offset) : 0);
      const bool wanted = which == 0   ? value == summary.min
                          : which == 1 ? value == summary.max
                                       : !isfinite(value);
      if (exists && wanted) found[which] = std::min(found[which], index);
    }
  }
#pragma unroll
  for (int which = 0; which < 3; ++which) {
    found[which] = warp_min(found[which]);
    if (threadIdx.x % kWarpSize == 0 && found[which] != kNoIndex)
      atomicMin(as_counter(*indices[which]), found[which]);
  }
}

// Moves the count of a bin that holds no values to its place in `partial`.
__device__ inline void take_other_count(std::uint32_t bin, DType dtype, std::uint64_t& count,
                                        Partial& partial) {
  const bool is_zero = counts_zeros(bin, dtype);
  if (count == 0 || (!is_zero && bin % kNegativeBin < kFirstNonFiniteBin)) return;
  std::uint64_t& field = is_zero             ? partial.zero_count
                         : bin == kNanBin    ? partial.nan_count
                         : bin == kPosInfBin ? partial.pos_inf_count
                                             : partial.neg_inf_count;
  atomicAdd(as_counter(field), std::exchange(count, 0));
}

// Turns the tensor's table into its counts and its list of occupied bins. Each warp takes a range of bins
// and writes runs of neighbours, since the output may lie across PCIe.
__device__ inline void write_bins(const ScanArguments& arguments, const Task& task, const ScanOutput& output,
                                  BlockMemory& memory) {
  constexpr int kRounds = kBins / kBlockThreads;
  const unsigned warp = threadIdx.x / kWarpSize;
  const unsigned lane = threadIdx.x % kWarpSize;
  const auto bin_at = [&](int round) { return (warp * kRounds + round) * kWarpSize + lane; };
  unsigned long long* table = arguments.tables + std::size_t{task.table} * kBins;
  ScanEntry& entry = memory.entry.Alias();

  std::uint64_t counts[kRounds];
  if (task.segment_count > 1) {
#pragma unroll
    for (int round = 0; round < kRounds; ++round) counts[round] = __ldcg(&table[bin_at(round)]);
#pragma unroll
    for (int round = 0; round < kRounds; ++round) {
      if (counts[round] != 0) table[bin_at(round)] = 0;
    }
  } else {
#pragma unroll
    for (int round = 0; round < kRounds; ++round) counts[round] = memory.table[bin_at(round)];
  }
  // The bins that keep other counts lie at the ends of each sign's half, and so of some warp's range.
  static_assert(kNegativeBin % (kRounds * kWarpSize) == 0);
  const DType dtype = task.dtype;
  take_other_count(bin_at(0), dtype, counts[0], entry.partial);
  take_other_count(bin_at(kRounds - 1), dtype, counts[kRounds - 1], entry.partial);

  std::uint32_t occupied = 0;
  std::uint64_t subnormals = 0;
#pragma unroll
  for (int round = 0; round < kRounds; ++round) {
    if (is_subnormal_bin(bin_at(round), dtype)) subnormals += counts[round];
    occupied += counts[round] != 0 ? 1 : 0;
  }
  occupied = warp_sum(occupied);
  subnormals = warp_sum(subnormals);
  if (lane == 0) {
    if (subnormals != 0) atomicAdd(as_counter(entry.partial.subnormal_count), subnormals);
    memory.warp_bins[warp] = occupied;
  }
  __syncthreads();

  if (threadIdx.x == 0) {
    std::uint32_t total = 0;
    for (std::uint32_t& bins : memory.warp_bins) total += std::exchange(bins, total);
    const std::uint32_t first = total > 0 ? atomicAdd(&arguments.progress->used_bins, total) : 0;
    const bool fits =
        bins_offset(arguments.task_count) + (first + total) * sizeof(BinCount) <= arguments.target.bytes;
    entry.first_bin = fits ? first : ScanEntry::kNoRoom;
    entry.bin_count = fits ? total : 0;
  }
  __syncthreads();

  if (entry.first_bin == ScanEntry::kNoRoom) return;
  BinCount* next = output.bins() + entry.first_bin + memory.warp_bins[warp];
#pragma unroll
  for (int round = 0; round < kRounds; ++round) {
    const std::uint32_t lanes = __ballot_sync(~0U, counts[round] != 0);
    if (counts[round] != 0)
      next[__popc(lanes & ((1U << lane) - 1))] = BinCount::of(bin_at(round), counts[round]);
    next += __popc(lanes);
  }
}

// `summary` is the first thread's.
__device__ inline void finish_task(const ScanArguments& arguments, std::uint32_t place,
                                   const Summary& summary, const ScanOutput& output, BlockMemory& memory) {
  const Task& task = arguments.tasks[place];
  ScanEntry& entry = memory.entry.Alias();
  if (threadIdx.x == 0) {
    memory.summary.Alias() = summary;
    entry = {{.count = task.count,
              .min = summary.min,
              .max = summary.max,
              .l1_norm = summary.l1_norm,
              .moments = {summary.sums}}};
  }
  __syncthreads();
  with_scanned_dtype(task.dtype,
                     [&](auto type) { find_indices<type()>(task, memory.summary.Alias(), entry.partial); });
  write_bins(arguments, task, output, memory);

  if (threadIdx.x < sizeof(ScanEntry) / sizeof(std::uint64_t)) {
    reinterpret_cast<std::uint64_t*>(&output.entry(place))[threadIdx.x] =
        reinterpret_cast<const std::uint64_t*>(&entry)[threadIdx.x];
  }
  if (threadIdx.x == 0) arguments.totals[place] = task.in_totals ? totals_of(entry.partial, place) : Totals{};
}

__device__ inline void finish_list(const ScanArguments& arguments, const ScanOutput& output,
                                   BlockMemory& memory) {
  Totals totals;
  for (std::uint32_t place = threadIdx.x; place < arguments.task_count; place += kBlockThreads) {
    totals = merge(totals, load_fresh(&arguments.totals[place]));
  }
  const std::size_t bins = threadIdx.x == 0 ? atomicExch(&arguments.progress->used_bins, 0) : 0;
  totals = ReduceTotals(memory.reduce_totals).Reduce(totals, [](const Totals& a, const Totals& b) {
    return merge(a, b);
  });
  if (threadIdx.x == 0) {
    const std::size_t wanted = bins_offset(arguments.task_count) + bins * sizeof(BinCount);
    output.header() = {totals, std::min(wanted, arguments.target.bytes)};
  }
}

}  // namespace monitor::kernels::cuda
