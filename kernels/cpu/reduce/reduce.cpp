// A thread widens some elements into a panel, and the vector loops run down its lanes. There are two ways to
// fill one. *Across* gives each lane its own result, and suits kept axes that lie innermost, or short
// reductions. *Along* deals one result's elements out to all lanes.
#include "kernels/cpu/reduce/reduce.hpp"

#include <algorithm>
#include <span>
#include <vector>

#include "kernels/core/element.hpp"
#include "kernels/cpu/parallel.hpp"
#include "kernels/cpu/reduce/panel.hpp"

namespace monitor::kernels::cpu::reduce {
namespace {

constexpr std::uint64_t kAlongElements = 1024;    // of a panel, which fits the L1 cache
constexpr std::uint64_t kAcrossElements = 16896;  // enough rows to pay for merging each lane
constexpr std::uint64_t kRunBytes = 16384;        // searched twice, the second time in the L1 cache
constexpr std::uint64_t kShortestRun = 32;
constexpr std::uint64_t kRowsAhead = 4;
constexpr std::uint64_t kTaskElements = 1 << 17;
constexpr std::uint64_t kEnoughTasks = 256;

struct Range {
  std::uint64_t first;
  std::uint64_t count;
};

// Piece `number` of `total` items.
Range piece_of(std::uint64_t total, std::uint64_t size, std::uint64_t number) {
  return {number * size, std::min(size, total - number * size)};
}

struct Workspace {
  alignas(64) std::array<double, kAcrossElements> values;
  Ranges ranges;
  LaneSums sums;
};

// A filled panel, and where its elements came from.
struct Source {
  const Reduction& reduction;
  Workspace& work;
  const PanelLoops& loops;
  Panel panel;
  Range results;
  Range elements;

  void widen(const IndexedWalk& walk, std::int64_t base, Range range, double* out) const {
    const auto& [length, strides] = walk.axes[0];
    std::uint64_t in_run = length.value - length.divide(range.first).remainder;
    for (std::uint64_t done = 0; done < range.count; done += in_run, in_run = length.value) {
      const std::int64_t offset = base + walk.offsets_of(range.first + done)[kOffset];
      loops.widen(reduction.data + offset * size_of(reduction.dtype), reduction.dtype, strides[kOffset],
                  std::min(in_run, range.count - done), out + done);
    }
  }

  // The hardware does not look ahead across the gaps between rows.
  void prefetch(const IndexedWalk& walk, std::int64_t base, Range range) const {
    if (walk.axes[0].strides[kOffset] != 1) return;
    const int size = size_of(reduction.dtype);
    const std::uintptr_t first = reinterpret_cast<std::uintptr_t>(reduction.data) +
                                 (base + walk.offsets_of(range.first)[kOffset]) * size;
    for (std::uintptr_t line = first / 64 * 64; line < first + range.count * size; line += 64) {
      __builtin_prefetch(reinterpret_cast<const void*>(line));
    }
  }

  [[nodiscard]] Extreme extreme_at(double key, std::uint64_t result, std::uint64_t element) const {
    const auto [offset, index] = reduction.reduced.offsets_of(element);
    const int size = size_of(reduction.dtype);
    const std::byte* address = reduction.data + (reduction.kept.offsets_of(result)[kOffset] + offset) * size;
    const auto bits = with_dtype(reduction.dtype, [&](auto type) -> std::uint64_t {
      return *reinterpret_cast<const typename Element<type()>::Bits*>(address);
    });
    return {key, static_cast<std::uint64_t>(index), bits};
  }

  // Looks for `best` among a result's values, which begin in this lane and lie `step` apart, from number
  // `from` on.
  void search(std::size_t lane, std::size_t step, std::uint64_t from, double best, const ExtremeGoal& goal,
              Extreme& found) const {
    const double key = goal.smallest ? -best : best;
    if (outranks(found.key, key)) return;
    const IndexedWalk& walk = reduction.reduced;
    const auto [first, count] = elements;
    if (!wins(key, lowest_index_bound(walk, first, first + count - 1), found.key, found.index)) return;
    for (std::uint64_t i = from; i < count; ++i) {
      const double value = panel.values[lane + i * step];
      if (value != best && !is_not_a_number(value)) continue;
      found = merge(found, extreme_at(key, results.first + lane, first + i));
      // In a permuted tensor, indices rise only to the end of this run of the innermost axis.
      i += walk.axes[0].length.value - 1 - walk.axes[0].length.divide(first + i).remainder;
    }
  }
};

void add_across(const Source& source, const ExtremeGoal& goal, std::span<Extreme> found) {
  Bests bests;
  source.loops.find_bests(source.panel, goal.smallest, bests);
  for (std::size_t lane = 0; lane < found.size(); ++lane) {
    source.search(lane, source.panel.pitch, static_cast<std::int64_t>(bests.row[lane]), bests.value[lane],
                  goal, found[lane]);
  }
}

// The range of all lanes together.
Statistics range_of_panel(const Source& source) {
  Ranges& ranges = source.work.ranges;
  source.loops.find_ranges(source.panel, ranges);
  Statistics range;
  for (std::size_t lane = 0; lane < source.panel.lanes; ++lane) {
    range.min = min_or_nan(range.min, ranges.min[lane]);
    range.max = max_or_nan(range.max, ranges.max[lane]);
  }
  return range;
}

void add_along(const Source& source, const ExtremeGoal& goal, Extreme& found) {
  const Statistics range = range_of_panel(source);
  source.search(0, 1, 0, goal.smallest ? range.min : range.max, goal, found);
}

// Prepares a lane for summing values of this range, about one of them. Returns their unit.
double aim_lane(LaneSums& sums, std::size_t lane, double origin, double min, double max) {
  const double unit = unit_for(std::max(-min, max));
  sums.scale[lane] = inverse_of_unit(unit);
  sums.origin[lane] = origin * sums.scale[lane];
  return unit;
}

void sum_lanes(const Source& source, const StatisticsGoal& goal) {
  if (!goal.needs_moments()) return;
  const auto sum =
      goal.needs_higher_powers() ? source.loops.sum_to_fourth_powers : source.loops.sum_to_squares;
  sum(source.panel, source.work.sums);
}

PowerSums sums_of_lane(const LaneSums& sums, std::size_t lane, double count) {
  return {sums.origin[lane], count, sums.s1[lane], sums.s2[lane], sums.s3[lane], sums.s4[lane]};
}

void add_across(const Source& source, const StatisticsGoal& goal, std::span<Statistics> found) {
  auto& [values, ranges, sums] = source.work;
  source.loops.find_ranges(source.panel, ranges);
  Lanes units;
  for (std::size_t lane = 0; lane < found.size(); ++lane) {
    units[lane] = aim_lane(sums, lane, values[lane], ranges.min[lane], ranges.max[lane]);
  }
  sum_lanes(source, goal);
  const double count = goal.needs_moments() ? static_cast<double>(source.elements.count) : 0;
  for (std::size_t lane = 0; lane < found.size(); ++lane) {
    found[lane] = merge(found[lane],
                        {{sums_of_lane(sums, lane, count), units[lane]}, ranges.min[lane], ranges.max[lane]});
  }
}

void add_along(const Source& source, const StatisticsGoal& goal, Statistics& found) {
  Statistics added = range_of_panel(source);
  if (goal.needs_moments()) {
    LaneSums& sums = source.work.sums;
    added.moments.unit = aim_lane(sums, 0, source.panel.values[0], added.min, added.max);
    std::fill_n(&sums.scale[1], source.panel.lanes - 1, sums.scale[0]);
    std::fill_n(&sums.origin[1], source.panel.lanes - 1, sums.origin[0]);
    sum_lanes(source, goal);
    PowerSums total = sums_of_lane(sums, 0, static_cast<double>(source.elements.count));
    for (std::size_t lane = 1; lane < source.panel.lanes; ++lane)
      total.add_aligned(sums_of_lane(sums, lane, 0));
    added.moments.sums = total;
  }
  found = merge(found, added);
}

template <typename Goal>
void reduce_across(Source source, const Goal& goal, std::span<typename Goal::Partial> found) {
  const Range elements = source.elements;
  const IndexedWalk& kept = source.reduction.kept;
  const IndexedWalk& reduced = source.reduction.reduced;
  // An odd number of cache lines, or a lane's values would all fall in a few sets of the cache.
  const std::size_t pitch = round_up(found.size(), kLaneGroup) | kLaneGroup;
  const std::uint64_t most_rows = kAcrossElements / pitch;
  for (std::uint64_t done = 0; done < elements.count; done += most_rows) {
    source.elements = {elements.first + done, std::min(most_rows, elements.count - done)};
    source.panel = {source.work.values.data(), source.elements.count, found.size(), pitch};
    for (std::size_t row = 0; row < source.panel.rows; ++row) {
      const std::uint64_t element = source.elements.first + row;
      if (element + kRowsAhead < elements.first + elements.count)
        source.prefetch(kept, reduced.offsets_of(element + kRowsAhead)[kOffset], source.results);
      source.widen(kept, reduced.offsets_of(element)[kOffset], source.results,
                   &source.work.values[row * pitch]);
    }
    add_across(source, goal, found);
  }
}

bool is_interleaved(const Reduction& reduction) {
  const auto& [kept_length, kept_strides] = reduction.kept.axes[0];
  return kept_length.value > 1 &&
         std::abs(kept_strides[kOffset]) < std::abs(reduction.reduced.axes[0].strides[kOffset]);
}

template <typename Goal>
void take_turns(Source source, const Goal& goal, std::span<typename Goal::Partial> found) {
  const Range results = source.results;
  const Range elements = source.elements;
  double* values = source.work.values.data();
  for (std::uint64_t done = 0; done < elements.count; done += kAlongElements) {
    const std::uint64_t count = std::min(kAlongElements, elements.count - done);
    const std::size_t lanes = count > 256 ? 2 * kLaneGroup : kLaneGroup;
    source.elements = {elements.first + done, count};
    source.panel = {values, divide_up(count, lanes), lanes, lanes};
    for (std::size_t result = 0; result < results.count; ++result) {
      source.results = {results.first + result, 1};
      source.widen(source.reduction.reduced, source.reduction.kept.offsets_of(source.results.first)[kOffset],
                   source.elements, values);
      std::fill_n(values + count, lanes, values[0]);  // the origin, which adds nothing
      add_along(source, goal, found[result]);
    }
  }
}

// Searches the one result's elements where they lie. Indices rise along a run of the innermost axis.
template <typename Real>
void search_runs(const Source& source, const ExtremeGoal& goal,
                 std::size_t (*find_best)(const Real*, std::size_t, bool), Extreme& found) {
  const IndexedWalk& walk = source.reduction.reduced;
  const auto& length = walk.axes[0].length;
  const Real* base = reinterpret_cast<const Real*>(source.reduction.data) +
                     source.reduction.kept.offsets_of(source.results.first)[kOffset];
  const std::uint64_t end = source.elements.first + source.elements.count;
  for (std::uint64_t first = source.elements.first; first < end;) {
    const std::uint64_t count =
        std::min({end - first, length.value - length.divide(first).remainder, kRunBytes / sizeof(Real)});
    const Real* values = base + walk.offsets_of(first)[kOffset];
    const std::size_t place = find_best(values, count, goal.smallest);
    const double best = values[place];
    found =
        merge(found, source.extreme_at(goal.smallest ? -best : best, source.results.first, first + place));
    first += count;
  }
}

// Returns whether the elements are of a kind that needs no panel.
bool search_in_place(const Source& source, const ExtremeGoal& goal, Extreme& found) {
  const auto& [length, strides] = source.reduction.reduced.axes[0];
  const DType dtype = source.reduction.dtype;
  if (strides[kOffset] != 1 || length.value < kShortestRun) return false;
  if (dtype == DType::float32) search_runs(source, goal, source.loops.find_best_float, found);
  if (dtype == DType::float64) search_runs(source, goal, source.loops.find_best_double, found);
  return dtype == DType::float32 || dtype == DType::float64;
}

// Results that share cache lines take turns, so that each finds them still there. Others go one by one, which
// the hardware's look-ahead follows.
template <typename Goal>
void reduce_along(Source source, const Goal& goal, std::span<typename Goal::Partial> found) {
  if (is_interleaved(source.reduction)) return take_turns(source, goal, found);
  const std::uint64_t first = source.results.first;
  for (std::size_t result = 0; result < found.size(); ++result) {
    source.results = {first + result, 1};
    if constexpr (std::is_same_v<Goal, ExtremeGoal>) {
      if (search_in_place(source, goal, found[result])) continue;
    }
    take_turns(source, goal, found.subspan(result, 1));
  }
}

// A task is one part of the elements of one group of results.
struct Tasks {
  bool across;
  std::uint64_t group_results;
  std::uint64_t groups;
  std::uint64_t part_elements;
  std::uint64_t parts;
};

Tasks tasks_for(const Reduction& reduction) {
  const auto& kept_length = reduction.kept.axes[0].length;
  const bool interleaved = is_interleaved(reduction);
  Tasks tasks{.across = reduction.result_count > 1 &&
                        (reduction.reduced_count < 48 || (interleaved && kept_length.value >= kLaneGroup))};
  const std::uint64_t wanted = tasks.across  ? kMostLanes
                               : interleaved ? kLaneGroup
                                             : divide_up(kTaskElements, reduction.reduced_count);
  tasks.group_results = std::min({wanted, kMostLanes, reduction.result_count});
  tasks.groups = divide_up(reduction.result_count, tasks.group_results);
  tasks.part_elements = std::max(divide_up(kTaskElements, tasks.group_results),
                                 divide_up(reduction.reduced_count, divide_up(kEnoughTasks, tasks.groups)));
  tasks.parts = divide_up(reduction.reduced_count, tasks.part_elements);
  return tasks;
}

template <typename Goal>
void merge_parts(const typename Goal::Partial* partials, std::uint64_t part_count, std::uint64_t result_count,
                 const Placement& placement, const Goal& goal, std::size_t threads) {
  constexpr std::uint64_t kTaskResults = 4096;
  parallel_for(divide_up(result_count, kTaskResults), threads, [&](std::size_t task, std::size_t) {
    const auto [first, count] = piece_of(result_count, kTaskResults, task);
    for (std::uint64_t result = first; result < first + count; ++result) {
      typename Goal::Partial all;
      for (std::uint64_t part = 0; part < part_count; ++part)
        all = merge(all, partials[part * result_count + result]);
      goal.write(placement.place_of(result), all);
    }
  });
}

}  // namespace

template <typename Goal>
void run(const Reduction& reduction, const Goal& goal, int threads) {
  using Partial = typename Goal::Partial;
  const Tasks tasks = tasks_for(reduction);
  const std::uint64_t elements = reduction.result_count * reduction.reduced_count;
  const std::size_t seats = std::min<std::size_t>(thread_count(threads), divide_up(elements, kTaskElements));
  std::vector<Partial> partials(tasks.parts > 1 ? tasks.parts * reduction.result_count : 0);
  std::vector<Workspace> workspaces(seats);

  // Tasks are handed out in bundles, since a counter shared between cores is slow beside a short task.
  const std::uint64_t task_count = tasks.groups * tasks.parts;
  const std::uint64_t bundle = std::max<std::uint64_t>(kTaskElements / divide_up(elements, task_count), 1);
  parallel_for(divide_up(task_count, bundle), seats, [&](std::size_t number, std::size_t seat) {
    std::array<Partial, kMostLanes> storage;
    const auto [first, count] = piece_of(task_count, bundle, number);
    for (std::uint64_t task = first; task < first + count; ++task) {
      const std::uint64_t part = task / tasks.groups;
      const Range results = piece_of(reduction.result_count, tasks.group_results, task % tasks.groups);
      const Range part_elements = piece_of(reduction.reduced_count, tasks.part_elements, part);
      const auto found = std::span(storage).first(results.count);
      std::ranges::fill(found, Partial{});
      const Source source{reduction, workspaces[seat], panel_loops(), {}, results, part_elements};
      (tasks.across ? reduce_across<Goal> : reduce_along<Goal>)(source, goal, found);
      if (tasks.parts > 1) {
        std::ranges::copy(found, &partials[part * reduction.result_count + results.first]);
        continue;
      }
      for (std::size_t i = 0; i < found.size(); ++i)
        goal.write(reduction.placement.place_of(results.first + i), found[i]);
    }
  });
  if (tasks.parts > 1)
    merge_parts(partials.data(), tasks.parts, reduction.result_count, reduction.placement, goal, seats);
}

template void run(const Reduction&, const ExtremeGoal&, int);
template void run(const Reduction&, const StatisticsGoal&, int);

void merge_partials(const Statistics* partials, std::uint64_t part_count, std::uint64_t result_count,
                    const StatisticsGoal& goal, int threads) {
  merge_parts(partials, part_count, result_count, Placement::in_order(), goal, thread_count(threads));
}

}  // namespace monitor::kernels::cpu::reduce
