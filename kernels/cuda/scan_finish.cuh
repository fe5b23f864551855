// After the hot loop: the block that finishes a tensor last writes its result, and the block that finishes
// the last tensor writes the totals. No block ever waits for another. The output may lie across PCIe, so it
// is written after the last fence, which would wait for it.
#pragma once

#include <utility>

#include "kernels/cuda/damage_screen.cuh"
#include "kernels/cuda/scan_counts.cuh"
#include "kernels/cuda/scan_summary.cuh"

namespace monitor::kernels::cuda {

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

__device__ inline unsigned long long* global_table(const ScanArguments& arguments, const Task& task) {
  return arguments.tables + std::size_t{task.table} * kBins;
}

// Adds a segment's results to those of its tensor. True for the block that completes the tensor, whose
// summary then is the whole tensor's.
__device__ inline bool join_segments(const ScanArguments& arguments) {
  const Task& task = block_task();
  unsigned long long* whole = global_table(arguments, task);
  __syncwarp();
  copy_in_block(block().summary, arguments.summaries[blockIdx.x]);
  // Few of a thread's bins are occupied, and a branch round each would take longer than finding them.
  std::uint32_t occupied = 0;
#pragma unroll
  for (std::uint32_t round = 0; round < kBins / kBlockThreads; ++round) {
    if (block().table[round * kBlockThreads + threadIdx.x] != 0) occupied |= 1U << round;
  }
  for (; occupied != 0; occupied &= occupied - 1) {
    const std::uint32_t bin = first_of(occupied) * kBlockThreads + threadIdx.x;
    atomicAdd(&whole[bin], block().table[bin]);
  }
  if (!arrives_last(&arguments.finished_segments[task.place], task.segment_count)) return false;

  // Its empty parts come from DRAM while the summaries merge.
  asm volatile("prefetch.global.L2 [%0];" ::"l"(whole + threadIdx.x * (kBins / kBlockThreads)));
  merge_in_block(arguments.summaries + task.first_segment, task.segment_count, block().warp_summaries,
                 block().summary);
  return true;
}

// The compiler would branch round each of sixteen stores.
__device__ inline void store_if(bool wanted, void* address, std::uint64_t value) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; @p st.global.u64 [%1], %2; }" ::"r"(
                   static_cast<unsigned>(wanted)),
               "l"(address), "l"(value));
}

// A thread's part of a finished histogram. Each warp has a range of bins, so it writes runs of neighbours.
struct OwnBins {
  static constexpr int kRounds = kBins / kBlockThreads;

  std::uint64_t counts[kRounds];

  std::uint32_t first_bin = warp_index() * kRounds * kWarpSize + lane_index();

  [[nodiscard]] __device__ std::uint32_t bin_at(int round) const { return first_bin + round * kWarpSize; }

  [[nodiscard]] __device__ bool any() const {
    std::uint64_t bits = 0;
#pragma unroll
    for (const std::uint64_t count : counts) bits |= count;
    return bits != 0;
  }
};

// Leaves a global table clear for the next launch.
__device__ inline OwnBins take_bins(const ScanArguments& arguments) {
  const Task& task = block_task();
  OwnBins own;
  if (task.segment_count == 1) {
#pragma unroll
    for (int round = 0; round < OwnBins::kRounds; ++round)
      own.counts[round] = block().table[own.bin_at(round)];
    return own;
  }
  unsigned long long* whole = global_table(arguments, task);
#pragma unroll
  for (int round = 0; round < OwnBins::kRounds; ++round)
    own.counts[round] = __ldcg(&whole[own.first_bin] + round * kWarpSize);
#pragma unroll
  for (int round = 0; round < OwnBins::kRounds; ++round) {
    store_if(own.counts[round] != 0, &whole[own.first_bin] + round * kWarpSize, 0);
  }
  return own;
}

__device__ inline void add_to(std::uint64_t& field, std::uint64_t count) {
  if (count != 0) atomicAdd(reinterpret_cast<unsigned long long*>(&field), count);
}

// Moves the count of a bin that holds no values to its place in `partial`.
__device__ inline void take_other_count(std::uint32_t bin, DType dtype, std::uint64_t& count,
                                        Partial& partial) {
  const bool is_zero = counts_zeros(bin, dtype);
  if (!is_zero && bin % kNegativeBin < kFirstNonFiniteBin) return;
  add_to(is_zero                ? partial.zero_count
         : bin == kNanBin       ? partial.nan_count
         : bin == kSubnormalBin ? partial.subnormal_count
         : bin == kPosInfBin    ? partial.pos_inf_count
                                : partial.neg_inf_count,
         std::exchange(count, 0));
}

// Adds the warp's counts to the entry, and notes and returns how many of its bins are occupied.
__device__ inline std::uint32_t tally(OwnBins& own) {
  if (lane_index() == 0) block().warp_bins[warp_index()] = 0;
  if (!__any_sync(~0U, own.any())) return 0;
  const DType dtype = block_task().dtype;
  constexpr int kLast = OwnBins::kRounds - 1;
  Partial& partial = block().entry.partial;
  // The bins that keep other counts lie at the ends of each sign's half, and so of some warp's range.
  static_assert(kNegativeBin % (OwnBins::kRounds * kWarpSize) == 0);
  take_other_count(own.bin_at(0), dtype, own.counts[0], partial);
  take_other_count(own.bin_at(kLast), dtype, own.counts[kLast], partial);

  const auto below_normal = static_cast<int>(first_normal_bin(dtype) - own.first_bin % kNegativeBin);
  std::uint32_t occupied = 0;
  std::uint64_t subnormals = 0;
#pragma unroll
  for (int round = 0; round < OwnBins::kRounds; ++round) {
    if (round * kWarpSize < below_normal) subnormals += own.counts[round];
    occupied += own.counts[round] != 0 ? 1 : 0;
  }
  occupied = warp_sum(occupied);
  if (__any_sync(~0U, subnormals != 0)) subnormals = warp_sum(subnormals);
  if (lane_index() == 0) {
    add_to(partial.subnormal_count, subnormals);
    block().warp_bins[warp_index()] = occupied;
  }
  return occupied;
}

// One thread publishes the task's totals, counts it as finished and reserves room for its bins, at once.
__device__ inline void report_task(const ScanArguments& arguments) {
  const Task& task = block_task();
  ScanEntry& entry = block().entry;
  arguments.totals[task.place] =
      task.in_totals ? totals_of(entry.partial, task.place, task.in_norm) : Totals{};
  std::uint32_t bins = 0;
  for (std::uint32_t& warp_bins : block().warp_bins) bins += std::exchange(warp_bins, bins);
  std::uint64_t before = 0;
  asm volatile("atom.acq_rel.gpu.add.u64 %0, [%1], %2;"
               : "=l"(before)
               : "l"(arguments.progress), "l"(std::uint64_t{bins} << 32 | 1)
               : "memory");
  const auto first = static_cast<std::uint32_t>(before >> 32);
  block().list_bins = first + bins;
  block().ends_list = static_cast<std::uint32_t>(before) == arguments.task_count - 1;
  if (bins == 0) return;
  const bool fits =
      bins_offset(arguments.task_count) + block().list_bins * sizeof(BinCount) <= arguments.target.bytes;
  entry.first_bin = fits ? first : ScanEntry::kNoRoom;
  entry.bin_count = fits ? bins : 0;
}

__device__ inline void write_bins(const OwnBins& own, BinCount* bins) {
  const std::uint32_t lower_lanes = (1U << lane_index()) - 1;
  std::uint32_t written = 0;
#pragma unroll
  for (int round = 0; round < OwnBins::kRounds; ++round) {
    const std::uint64_t count = own.counts[round];
    const std::uint32_t lanes = __ballot_sync(~0U, count != 0);
    store_if(count != 0, &bins[written + __popc(lanes & lower_lanes)].packed,
             BinCount::of(own.bin_at(round), count).packed);
    written += __popc(lanes);
  }
}

__device__ inline void finish_task(const ScanArguments& arguments, const ScanOutput& output) {
  const Task& task = block_task();
  const Summary& summary = block().summary;
  ScanEntry& entry = block().entry;
  if (threadIdx.x == 0) {
    Partial& partial = entry.partial;
    partial.count = task.count;
    partial.l1_norm = summary.sums.l1_norm;
    partial.moments = summary.sums.moments;
    take_extremes(partial, summary);
  }
  OwnBins own = take_bins(arguments);
  const std::uint32_t occupied = tally(own);
  __syncthreads();
  if (threadIdx.x == 0) report_task(arguments);
  if (threadIdx.x == kWarpSize) screen_task(arguments, task, entry.partial);
  __syncthreads();

  if (entry.bin_count > 0 && occupied > 0)
    write_bins(own, output.bins() + entry.first_bin + block().warp_bins[warp_index()]);
  copy_in_block(entry, output.entry(task.place));
}

// Leaves one for each thread. A thread's loads do not wait for each other, as those of a warp's rounds do.
__device__ inline void shorten_totals(const ScanArguments& arguments) {
  Totals own = arguments.totals[threadIdx.x];
#pragma unroll 2
  for (std::uint32_t task = threadIdx.x + kBlockThreads; task < arguments.task_count; task += kBlockThreads)
    own = merge(own, arguments.totals[task]);
  arguments.totals[threadIdx.x] = own;
  __syncthreads();
}

__device__ inline void finish_list(const ScanArguments& arguments, const ScanOutput& output) {
  Totals& totals = block().warp_totals[0];
  const bool is_long = arguments.task_count > 2 * kBlockThreads;
  if (is_long) shorten_totals(arguments);
  merge_in_block(arguments.totals, is_long ? kBlockThreads : arguments.task_count, block().warp_totals,
                 totals);
  if (threadIdx.x == 0) {
    *arguments.progress = 0;
    const std::size_t wanted = bins_offset(arguments.task_count) + block().list_bins * sizeof(BinCount);
    output.header() = {totals, std::min(wanted, arguments.target.bytes)};
  }
}

}  // namespace monitor::kernels::cuda
