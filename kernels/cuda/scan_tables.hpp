// How the scan's work is cut up, as the planner writes it and the kernel reads it.
//
//   tensor   -> segments   one block each; the hardware balances them over the multiprocessors
//   segment  -> chunks     2 KiB, one warp at a time
//   chunk    -> vectors    four 16-byte loads a lane, all in flight together
//
// The cut depends only on the input and the card, and partial results merge in a fixed order, so the
// figures repeat bit for bit however the blocks are scheduled.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include "kernels/core/scan.hpp"
#include "kernels/core/walk.hpp"
#include "kernels/cuda/warp.hpp"

namespace monitor::kernels::cuda {

// Four blocks cover for each other's start and end. On an H100, 128 or 512 threads cost the small models
// five points of the read ceiling.
inline constexpr int kBlockThreads = 256;
inline constexpr int kBlockWarps = kBlockThreads / kWarpSize;
inline constexpr int kBlocksPerMultiprocessor = 4;
inline constexpr int kVectorBytes = 16;
inline constexpr int kLaneVectors = 4;
inline constexpr int kChunkBytes = kWarpSize * kLaneVectors * kVectorBytes;

// A tensor is read in the order of its memory. Its chunks count *positions*: the element with ordinal i is at
// position lead + i, which puts the vectors of a dense tensor on 16-byte boundaries whatever its address.
struct Task {
  const std::byte* data;
  std::uint64_t count;
  std::uint32_t place;  // in the list
  std::uint32_t first_segment;
  std::uint32_t segment_count;
  std::uint32_t table;  // with several segments: the global histogram that they add to
  std::uint32_t walk;   // which of the plan's walks is ours, unless we are dense and in order
  std::uint8_t lead;
  DType dtype;
  bool in_totals;
  bool in_norm : 1;
  bool dense : 1;     // ordinals are offsets
  bool in_order : 1;  // ordinals are indices
};

// It repeats its task, so that a block starts after one load.
struct alignas(16) Segment {
  Task task;
  std::uint32_t first_chunk;
  std::uint32_t end_chunk;
};

struct Sums {
  Moments moments;
  double l1_norm = 0;
};

// Everything about some elements but their counts, which the histogram keeps.
struct alignas(16) Summary {
  Sums sums;
  double min = std::numeric_limits<double>::infinity();
  double max = -std::numeric_limits<double>::infinity();
  std::uint64_t argmin = kNoIndex;
  std::uint64_t argmax = kNoIndex;
  std::uint64_t first_non_finite = kNoIndex;
};

struct DamageMemory;

// Where a scan notes the tensors to search for damage, if anywhere: see damage.hpp.
struct Screen {
  DamageMemory* memory = nullptr;
  std::uint32_t* alarm = nullptr;  // if set, it becomes 1 when there is one
};

// Where a scan writes.
struct ScanTarget {
  std::byte* output = nullptr;  // device memory or mapped host memory, aligned to 8 bytes
  std::size_t bytes = 0;        // at least bins_offset()
  // If set, the GPU reads the output's address from here instead, and a null address skips the scan.
  std::byte* const* output_at = nullptr;
  Screen screen;

  [[nodiscard]] MONITOR_HD std::byte* address() const { return output_at != nullptr ? *output_at : output; }
};

struct ScanArguments {
  const Segment* segments;
  const IndexedWalk* walks;
  // These three are zero between launches: whoever finishes last clears what it used.
  unsigned long long* progress;      // finished tasks in the low half, their occupied bins in the high half
  std::uint32_t* finished_segments;  // for each task
  unsigned long long* tables;        // kBins counts each
  Summary* summaries;                // for each segment
  Totals* totals;                    // for each task
  std::uint32_t task_count;
  ScanTarget target;
};

}  // namespace monitor::kernels::cuda
