#include "kernels/cuda/reduce/plan.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <span>
#include <utility>

#include "kernels/core/statistics.hpp"

namespace monitor::kernels::cuda::reduce {
namespace {

// Six fit a multiprocessor. Smaller ones lose to the work that a thread does once for each tile.
constexpr int kTileBytes = 32 * 1024;
constexpr int kMostTileBytes = kTileBytes * 9 / 8 + 64;  // with its padding
constexpr int kWave = 132 * 6;                           // the blocks that an H100 runs at once
constexpr std::uint64_t kMostBlocks = 8192;              // beyond this, a block takes several jobs

// From these lengths on, a bulk copy of a segment beats copying its chunks in step, and one by one.
constexpr std::uint32_t kLongSegmentBytes = 1024;
constexpr std::uint32_t kShortSegmentBytes = 96;

// Below this, keeping its cache lines would pad a segment by too much.
constexpr std::int64_t kPaddedSegmentBytes = 256;

constexpr int kBankBytes = 128;  // one word in each bank of shared memory

std::span<BoxAxis> axes_of(Plan& plan) { return std::span(plan.axes).first(plan.rank); }

// Merges the two walks, each of which is in the order of memory already.
void list_axes(const Reduction& reduction, Plan& plan) {
  const auto add = [&](const IndexedWalk& walk, bool is_reduced) {
    std::int64_t ordinal_stride = 1;
    for (const auto& [length, strides] : std::span(walk.axes).first(walk.rank)) {
      if (length.value == 1) continue;
      plan.axes[plan.rank++] = {.length = static_cast<std::int64_t>(length.value),
                                .stride_bytes = strides[kOffset] * plan.element_bytes,
                                .label_stride = is_reduced ? strides[kIndex] : ordinal_stride,
                                .is_reduced = is_reduced};
      ordinal_stride *= static_cast<std::int64_t>(length.value);
    }
  };
  add(reduction.reduced, true);
  add(reduction.kept, false);
  // A repeated axis goes last.
  const auto spacing = [](const BoxAxis& axis) {
    return static_cast<std::uint64_t>(std::abs(axis.stride_bytes)) - 1;
  };
  const auto axes = axes_of(plan);
  for (auto next = axes.begin(); next != axes.end(); ++next) {
    std::rotate(std::ranges::upper_bound(axes.begin(), next, spacing(*next), {}, spacing), next, next + 1);
  }
}

// Pieces of at most `most` that are about equal, and a multiple of `grain` where that fits.
std::int32_t even_piece(std::int64_t length, std::int64_t most, std::int64_t grain) {
  if (length <= most) return length;
  const std::int64_t piece = divide_up(length, divide_up(length, most));
  return std::min(round_up(piece, grain), most >= grain ? most / grain * grain : most);
}

// From the innermost axis outwards, each takes what is left of `budget` elements. A result gets a thread.
void shape_box(Plan& plan, std::int64_t budget) {
  plan.results = 1;
  for (BoxAxis& axis : axes_of(plan)) {
    if (axis.is_reduced) {
      axis.extent = std::min(axis.length, budget);
      axis.threads.value = 1;
    } else {
      axis.extent = even_piece(axis.length, std::min(budget, std::int64_t{kThreads} / plan.results),
                               &axis == plan.axes.data() ? kWarpSize : 1);
      axis.threads.value = axis.extent;
      plan.results *= axis.extent;
    }
    budget /= axis.extent;
  }
}

int longest_reduced_axis(const Plan& plan, int except) {
  int longest = kNoAxis;
  for (int axis = 0; axis < plan.rank; ++axis) {
    if (!plan.axes[axis].is_reduced || axis == except) continue;
    if (longest == kNoAxis || plan.axes[axis].extent > plan.axes[longest].extent) longest = axis;
  }
  return longest;
}

// Spreads the threads that the results leave over the reduced axes.
void seat_sharers(Plan& plan) {
  plan.line = {.axis = longest_reduced_axis(plan, kNoAxis)};
  plan.lines = {.axis = longest_reduced_axis(plan, plan.line.axis)};
  plan.sharers = 1;
  const auto seat = [&](int axis, std::int32_t wanted) {
    const auto threads = std::min<std::uint32_t>(wanted, kThreads / plan.results / plan.sharers);
    plan.sharers *= threads;
    return plan.axes[axis].threads.value = threads;
  };
  for (int axis = 0; axis < plan.rank; ++axis) {
    if (plan.axes[axis].is_reduced && axis != plan.line.axis && axis != plan.lines.axis) {
      plan.axes[axis].extent = seat(axis, plan.axes[axis].extent);
    }
  }
  for (int axis = 0; axis < plan.rank; ++axis) {
    if (axis == plan.lines.axis) seat(axis, plan.axes[axis].extent);
    if (axis == plan.line.axis) seat(axis, divide_up(plan.axes[axis].extent, kBatch));
  }
  if (plan.line.axis == kNoAxis) return;
  // A batch that is not whole is slow, so only a line's last tile should have any.
  BoxAxis& line = plan.axes[plan.line.axis];
  line.extent = even_piece(line.length, line.extent, kBatch * line.threads.value);
}

// Where a thread has all the elements of its result and they are few, it takes further results to fill a
// tile.
void add_rounds(Plan& plan, std::int64_t budget) {
  plan.rounds = {};
  if (plan.sharers > 1) return;
  for (const BoxAxis& axis : axes_of(plan)) {
    if (axis.is_reduced && axis.extent < axis.length) return;
    budget /= axis.extent;
  }
  std::int64_t most_rounds = 1;
  for (int axis = 0; axis < plan.rank; ++axis) {
    const std::int64_t rounds =
        std::min(budget, divide_up<std::int64_t>(plan.axes[axis].length, plan.axes[axis].extent));
    if (rounds > most_rounds) {
      most_rounds = rounds;
      plan.rounds.axis = axis;
    }
  }
  if (most_rounds == 1) return;
  BoxAxis& axis = plan.axes[plan.rounds.axis];
  axis.extent = even_piece(axis.length, axis.extent * most_rounds, axis.extent);
}

// Whether every segment of every tile begins on a chunk.
bool is_aligned(const Plan& plan) {
  const BoxAxis& inner = plan.axes[0];
  const auto keeps_alignment = [](const BoxAxis& axis) { return axis.stride_bytes % kChunkBytes == 0; };
  return plan.rank > 0 && reinterpret_cast<std::uintptr_t>(plan.data) % kChunkBytes == 0 &&
         inner.stride_bytes == plan.element_bytes &&
         (inner.extent == inner.length || inner.extent * plan.element_bytes % kChunkBytes == 0) &&
         std::ranges::all_of(std::span(plan.axes).subspan(1, plan.rank - 1), keeps_alignment);
}

// Where the box's last axis is a kept one whose rows follow each other, if a skew can replace their padding.
Skew skew_for(const Plan& plan, const BoxAxis& axis, std::int64_t row_bytes) {
  const auto place = static_cast<std::int32_t>(&axis - plan.axes.data());
  const auto segments = std::min<std::uint64_t>(row_bytes & -row_bytes, kBankBytes) / kChunkBytes;
  const bool is_last = std::all_of(&axis + 1, plan.axes.data() + plan.rank,
                                   [](const BoxAxis& outer) { return outer.extent == 1; });
  if (axis.is_reduced || !is_last || axis.stride_bytes != row_bytes || row_bytes >= kLongSegmentBytes ||
      segments < 2 || axis.threads.value % segments != 0) {
    return {};
  }
  return {place, static_cast<std::uint32_t>(std::countr_zero(segments)),
          static_cast<std::uint32_t>(axis.threads.value / segments * row_bytes)};
}

// The most words of one bank that a warp reads at once, if `lanes` threads read side by side in each row.
int bank_conflicts(std::uint32_t lanes, std::int64_t element_bytes, std::int64_t row_bytes) {
  std::array<int, kBankBytes / 4> words{};
  std::int64_t last_word = -1;
  for (std::uint32_t thread = 0; thread < kWarpSize; ++thread) {
    const std::int64_t word = (thread / lanes * row_bytes + thread % lanes * element_bytes) / 4;
    if (std::exchange(last_word, word) != word) ++words[word % words.size()];
  }
  return std::ranges::max(words);
}

// Gives each axis its stride in shared memory, and returns the bytes that a tile may take there.
std::int64_t lay_out(Plan& plan, bool aligned) {
  std::int64_t span = plan.element_bytes;
  std::uint32_t lanes = 1;  // threads on the axes so far
  bool past_segment = false;
  plan.keeps_cache_lines = false;
  for (BoxAxis& axis : axes_of(plan)) {
    const std::int64_t stride = axis.extent == 1 ? 0 : std::abs(axis.stride_bytes);
    // A warp that reads several rows at once meets few bank conflicts if they lie an odd number of its reads
    // apart.
    const std::int64_t read_bytes =
        std::max<std::uint32_t>(kChunkBytes, std::bit_ceil(lanes * plan.element_bytes));
    const bool shares_warp = lanes < kWarpSize && read_bytes < kBankBytes && axis.threads.value > 1;
    const auto conflicts = [&](std::int64_t pitch) {
      return shares_warp && pitch > read_bytes && pitch / read_bytes % 2 == 0;
    };
    const int tolerated = std::max(2, plan.element_bytes);  // wider elements take fewer reads
    const bool needs_padding =
        conflicts(stride) && bank_conflicts(lanes, plan.element_bytes, stride) > tolerated;
    axis.is_outer = stride > 0 && (past_segment || stride > span + kSectorBytes || needs_padding);
    if (axis.is_outer && aligned && !past_segment) {
      plan.skew = skew_for(plan, axis, span);
      axis.is_outer = plan.skew.axis == kNoAxis;
    }
    std::int64_t pitch = stride;
    if (axis.is_outer) {
      plan.keeps_cache_lines = !past_segment && !shares_warp && span >= kPaddedSegmentBytes &&
                               stride % kCacheLineBytes != 0 && plan.skew.axis == kNoAxis;
      // No grain of a copy may hold bytes of two segments.
      const std::int64_t least = aligned && !plan.keeps_cache_lines ? span : span + plan.copy_grain() - 1;
      pitch = least + ((stride - least) & (plan.tile_grain() - 1));
      while (conflicts(pitch)) pitch += kChunkBytes;
      past_segment = true;
    }
    axis.shared_bytes = axis.stride_bytes < 0 ? -pitch : pitch;
    span += (axis.extent - 1) * pitch;
    lanes *= axis.threads.value;
  }
  if (plan.skew.axis != kNoAxis) {
    span += span / plan.skew.segment_bytes * kChunkBytes;
  } else if (!past_segment) {
    plan.keeps_cache_lines = span >= kLongSegmentBytes;
  }
  return span + 2 * plan.tile_grain();
}

// Gaps and padding take room too, so the box shrinks, to 3/4, 1/2, 3/8 and so on, until it fits.
void fit_box(Plan& plan) {
  for (std::int64_t budget = kTileBytes / plan.element_bytes;;
       budget -= budget / (std::has_single_bit<std::uint64_t>(budget) ? 4 : 3)) {
    shape_box(plan, budget);
    seat_sharers(plan);
    add_rounds(plan, budget);
    const std::int64_t bytes = lay_out(plan, false);
    // Blocks whose rows meet within a sector both read it, and with smaller tiles they do so closer in time.
    const bool shares_sectors =
        plan.keeps_cache_lines && std::ranges::any_of(axes_of(plan), &BoxAxis::is_outer);
    if (bytes <= (shares_sectors ? kTileBytes * 3 / 4 : kMostTileBytes)) return;
  }
}

void describe_loop(const Plan& plan, Loop& loop, std::int32_t advance) {
  if (loop.axis == kNoAxis) return;
  const BoxAxis& axis = plan.axes[loop.axis];
  loop = {loop.axis, axis.extent, advance, advance * axis.shared_bytes, advance * axis.label_stride};
}

void describe_loops(Plan& plan, bool aligned) {
  const auto threads_on = [&](const Loop& loop) -> std::int32_t {
    return loop.axis == kNoAxis ? 1 : plan.axes[loop.axis].threads.value;
  };
  // Threads that read whole chunks of wider elements would conflict more than they save.
  plan.batches_are_chunks =
      aligned && plan.line.axis == 0 && plan.element_bytes <= (threads_on(plan.line) == 1 ? 4 : 2);
  describe_loop(plan, plan.rounds, threads_on(plan.rounds));
  if (plan.skew.axis != kNoAxis && plan.skew.axis == plan.rounds.axis)
    plan.rounds.advance_bytes += kChunkBytes << plan.skew.segment_bits;
  describe_loop(plan, plan.lines, threads_on(plan.lines));
  describe_loop(plan, plan.line, plan.batches_are_chunks ? 1 : threads_on(plan.line));
  for (int i = 0; i < std::min(kBatch, plan.line.extent); ++i)
    plan.batch_bytes[i] = i * plan.line.advance_bytes;
  plan.line_advance = SmallDivisor::of(plan.line.advance);
  plan.leap = SmallDivisor::of(kBatch * threads_on(plan.line));
  const std::int32_t advances = plan.leap.value / plan.line.advance;
  plan.leap_bytes = advances * plan.line.advance_bytes;
  plan.leap_label = advances * plan.line.advance_label;
}

void describe_axes(Plan& plan) {
  std::uint64_t columns = 1;
  plan.steps = 1;
  std::uint32_t result_slots = 1;
  std::uint32_t sharer_slots = plan.results;
  for (BoxAxis& axis : axes_of(plan)) {
    axis.tiles = Divisor::of(divide_up<std::int64_t>(axis.length, axis.extent));
    axis.threads = SmallDivisor::of(axis.threads.value);
    axis.spacing = plan.batches_are_chunks && &axis == plan.axes.data() ? kBatch : 1;
    std::uint32_t& slots = axis.is_reduced ? sharer_slots : result_slots;
    axis.slot_stride = slots;
    slots *= axis.threads.value;
    (axis.is_reduced ? plan.steps : columns) *= axis.tiles.value;
  }
  plan.columns = Divisor::of(columns);
}

void describe_copy(Plan& plan) {
  const auto add_jump = [&](std::uint32_t pitch, std::int64_t stride_bytes, int axis) {
    plan.jumps[plan.jump_count++] = {SmallDivisor::of(pitch), stride_bytes - pitch, axis};
  };
  std::uint32_t segment_bytes = plan.element_bytes;
  for (int place = plan.rank; place-- > 0;) {
    const BoxAxis& axis = plan.axes[place];
    if (axis.is_outer) {
      add_jump(std::abs(axis.shared_bytes), std::abs(axis.stride_bytes), place);
    } else {
      segment_bytes += (axis.extent - 1) * std::abs(axis.shared_bytes);
    }
  }
  if (plan.skew.axis != kNoAxis) {
    segment_bytes = plan.skew.segment_bytes;
    add_jump(segment_bytes + kChunkBytes, segment_bytes, kNoAxis);
  }
  if (plan.jump_count > 1) return;
  const std::uint32_t pitch = plan.jumps[0].pitch.value;
  if (pitch % kChunkBytes == 0) {
    const std::uint32_t width = std::min(pitch / kChunkBytes, std::uint32_t{kThreads});
    const std::uint32_t segments = kThreads / width;
    plan.sweep = {segments, SmallDivisor::of(width), segments * pitch,
                  segments * (pitch + plan.jumps[0].skipped_bytes)};
  }
  plan.suits_bulk = plan.keeps_cache_lines ||
                    segment_bytes >= (plan.sweep.segments > 0 ? kLongSegmentBytes : kShortSegmentBytes);
}

// An estimate, in the time that a block takes for one tile on a full GPU.
double time_with(const Plan& plan, std::uint64_t parts) {
  const auto job_steps = static_cast<double>(divide_up(plan.steps, parts));
  const double waves = static_cast<double>(plan.columns.value * parts) / kWave;
  // Too few blocks cannot keep the memory busy, which also goes for the end of the last wave.
  const double reading = job_steps * (waves <= 1 ? std::max(waves, 0.6) : waves + 0.3);
  const double merging = 1 + waves * (0.2 + 2.0 * plan.results * sizeof(Spread) / kTileBytes);
  return reading + (parts > 1 ? merging : 0);
}

void deal_jobs(Plan& plan) {
  plan.parts = 1;
  for (const std::uint64_t waves : {1, 2, 4, 8}) {
    const std::uint64_t most = std::clamp<std::uint64_t>(waves * kWave / plan.columns.value, 1, plan.steps);
    const std::uint64_t parts = divide_up(plan.steps, divide_up(plan.steps, most));
    if (time_with(plan, parts) < time_with(plan, plan.parts)) plan.parts = parts;
  }
  plan.job_steps = Divisor::of(divide_up<std::uint64_t>(plan.steps, plan.parts));
  const std::uint64_t jobs = plan.columns.value * plan.parts;
  plan.blocks = divide_up(jobs, divide_up<std::uint64_t>(jobs, kMostBlocks));
}

}  // namespace

Plan plan_for(const Reduction& reduction) {
  Plan plan{.data = reduction.data,
            .extent = reduction.extent,
            .element_bytes = size_of(reduction.dtype),
            .result_count = reduction.result_count,
            .placement = reduction.placement};
  list_axes(reduction, plan);
  fit_box(plan);
  const bool aligned = is_aligned(plan);
  // The sharers merge where the tile lay.
  plan.tile_bytes = round_up<std::uint32_t>(
      std::max<std::size_t>(lay_out(plan, aligned), kThreads * sizeof(Statistics)), kBankBytes);
  describe_loops(plan, aligned);
  describe_axes(plan);
  describe_copy(plan);
  plan.is_tiny = reduction.reduced_count <= kTinyBatch &&
                 plan.line.extent == static_cast<std::int32_t>(reduction.reduced_count) &&
                 plan.placement.walk.rank == 1;
  deal_jobs(plan);
  return plan;
}

}  // namespace monitor::kernels::cuda::reduce
