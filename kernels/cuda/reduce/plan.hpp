// How a reduction is cut up for a GPU.
//
// One scheme serves every layout. The tensor is cut into *tiles*, boxes that span its innermost axes. A block
// copies a tile to shared memory in aligned 16-byte chunks, whatever the alignment of its rows, and only then
// do its threads pick out their elements. So device memory is read at full width in every case, and each
// thread works on one result at a time.
//
// Threads are laid over the box as a grid. Each walks *lines* of one reduced axis, a *batch* of elements at
// a time. Threads that work on the same result are its *sharers*, and merge after their last tile. The tiles
// along the reduced axes are the *steps* of a *column*; where there are too few columns to fill the GPU, the
// steps are dealt out to several *parts*, which a second kernel merges. One part of one column is a *job*.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "kernels/core/reduction.hpp"
#include "kernels/cuda/warp.hpp"

namespace monitor::kernels::cuda::reduce {

inline constexpr int kThreads = 128;
inline constexpr int kChunkBytes = 16;
inline constexpr int kSectorBytes = 32;      // device memory is read in these
inline constexpr int kCacheLineBytes = 128;  // and asked for in these
inline constexpr int kBatch = 16;
inline constexpr int kShortBatch = 8;     // for what is left of a line
inline constexpr int kTinyBatch = 4;      // for a result with no more elements
inline constexpr int kNoAxis = kMaxRank;  // stands for an axis of length 1

// Division in one instruction or two, for a number whose product with the divisor is below 2^31.
struct SmallDivisor {
  std::uint32_t value;
  std::uint32_t reciprocal;

  static SmallDivisor of(std::uint32_t value) { return {value, (1U << 31) / value + 1}; }

  [[nodiscard]] MONITOR_HD std::uint32_t quotient(std::uint32_t number) const {
    return static_cast<std::uint64_t>(2 * number) * reciprocal >> 32;
  }
};

struct BoxAxis {
  std::int64_t length;
  std::int64_t stride_bytes;
  std::int64_t label_stride;  // of an element's index on a reduced axis, of a result's ordinal on a kept one
  Divisor tiles;
  SmallDivisor threads;
  std::int32_t extent;        // of a whole tile
  std::int32_t spacing;       // between the first elements of neighbouring threads
  std::int32_t shared_bytes;  // its stride in shared memory, equal to stride_bytes modulo the chunk size
  std::int32_t slot_stride;   // of a thread's slot, which is sharer * results + result
  bool is_reduced;
  bool is_outer;  // the others lie in shared memory as in the tensor, and together make a *segment*
};

// An axis along which a thread visits more than one place.
struct Loop {
  std::int32_t axis = kNoAxis;
  std::int32_t extent = 1;
  std::int32_t advance = 1;  // places from one visit to the next
  std::int32_t advance_bytes = 0;
  std::int64_t advance_label = 0;
};

// An outer axis, as the copy to shared memory sees it.
struct Jump {
  SmallDivisor pitch = SmallDivisor::of(1 << 20);  // by default beyond any tile, which is then one segment
  std::int64_t skipped_bytes = 0;                  // in the tensor, beyond the pitch
  std::int32_t axis = kNoAxis;
};

// Short rows that lie side by side would put their threads on the same banks, and are too short to be
// segments that padding could set apart. Instead a few segments of many rows lie a chunk apart, and
// neighbouring threads take rows of different segments.
struct Skew {
  std::int32_t axis = kNoAxis;
  std::uint32_t segment_bits = 0;  // a round has 2^this segments
  std::uint32_t segment_bytes = 0;
};

// The chunks that a block's threads copy at once, where all segments begin at the same byte of a chunk.
struct Sweep {
  std::uint32_t segments = 0;  // none for other tiles
  SmallDivisor width;          // the threads on one segment
  std::uint32_t shared_bytes;  // to the next sweep's
  std::int64_t source_bytes;
};

struct Plan {
  const std::byte* data;
  ByteExtent extent;
  std::int32_t element_bytes;
  std::int32_t rank;
  std::array<BoxAxis, kMaxRank> axes;  // innermost first

  Loop rounds;  // over a kept axis, where one thread has all the elements of several results
  Loop lines;   // over a second reduced axis
  Loop line;    // by elements of a batch
  SmallDivisor line_advance;
  SmallDivisor leap;  // places from one of a thread's batches to the next
  std::int32_t leap_bytes;
  std::int64_t leap_label;
  // From a batch's first element to each, or 0 past a short line's end. A load adds such a constant for free.
  std::array<std::int32_t, kBatch> batch_bytes;
  bool is_tiny;             // a result has one tiny batch, and its place is its ordinal
  bool batches_are_chunks;  // their elements are adjacent and aligned

  // Each byte has the same place in a cache line of shared memory as in the tensor, and whole sectors are
  // copied. Otherwise a bulk copy makes twice the requests of the L2 cache, which then sets the pace.
  bool keeps_cache_lines;
  bool suits_bulk;  // its segments are long, and on one outer axis at most
  Sweep sweep;
  Skew skew;
  std::int32_t jump_count;
  std::array<Jump, kMaxRank> jumps;  // outermost first

  std::uint32_t results;  // of one round
  std::uint32_t sharers;
  std::uint32_t tile_bytes;

  Divisor columns;
  Divisor job_steps;
  std::uint64_t steps;
  std::uint32_t parts;
  std::uint32_t blocks;

  std::uint64_t result_count;
  Placement placement;

  // The alignment of a tile's start, and of a bulk copy's two ends.
  [[nodiscard]] MONITOR_HD std::uint32_t tile_grain() const {
    return keeps_cache_lines ? kCacheLineBytes : kChunkBytes;
  }
  [[nodiscard]] MONITOR_HD std::uint32_t copy_grain() const {
    return keeps_cache_lines ? kSectorBytes : kChunkBytes;
  }
};

// It depends on no property of the GPU, and its number of parts does not depend on the tensor's address.
Plan plan_for(const Reduction& reduction);

}  // namespace monitor::kernels::cuda::reduce
