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

#include "kernels/core/scan.hpp"

namespace monitor::kernels::cuda {

inline constexpr int kWarpSize = 32;
// Four blocks cover for each other's start and end. On an H100, 128 or 512 threads cost the small models
// five points of the read ceiling.
inline constexpr int kBlockThreads = 256;
inline constexpr int kBlockWarps = kBlockThreads / kWarpSize;
inline constexpr int kBlocksPerMultiprocessor = 4;
inline constexpr int kVectorBytes = 16;
inline constexpr int kLaneVectors = 4;
inline constexpr int kChunkBytes = kWarpSize * kLaneVectors * kVectorBytes;
inline constexpr std::uint32_t kNowhere = ~std::uint32_t{0};

enum class Order : std::uint8_t {
  row_major,
  permuted,  // dense too, so it is read as it lies; it has fewer than 2^32 elements
  gathered,  // read element by element, in logical order
};

// A tensor's chunks count *positions*: element i is at position lead + i, which puts the vectors of a
// dense tensor on 16-byte boundaries whatever its address.
struct Task {
  const std::byte* data;
  std::uint64_t count;
  std::uint32_t first_segment;
  std::uint32_t segment_count;
  std::uint32_t table;  // with several segments: the global histogram that they add to
  std::uint8_t lead;
  DType dtype;
  bool in_totals;
  Order order;
  Layout layout;  // gathered: from index to offset; permuted: from offset to index
};

struct alignas(16) Segment {
  std::uint32_t task;
  std::uint32_t first_chunk;
  std::uint32_t end_chunk;
};

// Everything about some elements but their counts, which the histogram keeps. The places are chunks, and the
// winning chunk is read again for the index. In a permuted tensor a later chunk may hold a lower index, so
// there they are the indices themselves.
struct Summary {
  PowerSums sums;
  double l1_norm;
  float min;
  float max;
  std::uint32_t min_at;
  std::uint32_t max_at;
  std::uint32_t first_bad_at;
};

// These and the tables are zero between launches: whoever finishes last clears what it used.
struct Progress {
  std::uint32_t finished_tasks;
  std::uint32_t used_bins;
};

// Where a scan writes.
struct ScanTarget {
  std::byte* output = nullptr;  // device memory or mapped host memory, aligned to 8 bytes
  std::size_t bytes = 0;        // at least bins_offset()
  // If set, the GPU reads the output's address from here instead, and a null address skips the scan.
  std::byte* const* output_at = nullptr;
};

struct ScanArguments {
  const Task* tasks;
  const Segment* segments;
  Progress* progress;
  std::uint32_t* finished_segments;  // for each task
  unsigned long long* tables;        // kBins counts each
  Summary* summaries;                // for each segment
  Totals* totals;                    // for each task
  std::uint32_t task_count;
  ScanTarget target;
};

}  // namespace monitor::kernels::cuda
