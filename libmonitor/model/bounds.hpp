// What holds for every true record, whatever its tensors' values. Whoever decodes a client's memory or a file
// checks it, so that the code behind can do arithmetic on steps, times and indices without care.
#pragma once

#include <algorithm>

#include "kernels/core/tensor_view.hpp"
#include "libmonitor/model/merge.hpp"

namespace monitor::model {

inline constexpr std::int64_t kMaxStep = std::int64_t{1} << 54;        // a run may count on from 2^53
inline constexpr std::uint64_t kMaxSequence = std::uint64_t{1} << 44;  // the history's keys hold it
inline constexpr std::int64_t kMaxTimeNs = std::int64_t{1} << 62;
inline constexpr std::int64_t kMaxIndex = std::int64_t{1} << 60;

constexpr bool is_up_to(std::int64_t value, std::int64_t most) { return value >= 0 && value <= most; }
constexpr bool is_step(std::int64_t step) { return step >= -kMaxStep && step <= kMaxStep; }
constexpr bool is_time(std::int64_t time_ns) { return is_up_to(time_ns, kMaxTimeNs); }
constexpr bool is_index(std::int64_t index) { return is_up_to(index, kMaxIndex); }
constexpr bool is_rank(std::int64_t rank) { return is_up_to(rank, kMaxWorldSize - 1); }

// A process that is alone may give itself any rank.
constexpr bool is_place_in_job(std::int32_t attempt, std::int32_t rank, std::int64_t world_size) {
  return attempt >= 0 && rank >= 0 && (world_size == 1 || (rank < world_size && world_size <= kMaxWorldSize));
}

inline bool is_valid(const TensorInfo& tensor) {
  if (!kernels::is_dtype(static_cast<int>(tensor.dtype)) || !is_tensor_kind(static_cast<int>(tensor.kind)) ||
      !std::ranges::all_of(tensor.shape, is_index) ||
      tensor.global_shape.size() != tensor.shard_offset.size()) {
    return false;
  }
  if (tensor.global_shape.empty()) return true;
  if (tensor.global_shape.size() != tensor.shape.size()) return false;
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (!kernels::lies_within(tensor.shard_offset[axis], tensor.shape[axis], tensor.global_shape[axis]))
      return false;
  }
  return true;
}

inline bool is_valid(const Damage& damage) {
  return std::ranges::all_of(damage.axes, [&](const DamagedAxis& axis) {
    return is_up_to(axis.axis, std::ssize(damage.shape) - 1) && axis.width > 0 &&
           std::ranges::all_of(std::array{axis.length, axis.width, axis.affected, axis.first, axis.last},
                               is_index) &&
           std::ranges::all_of(axis.worst, is_index, &DamagedSlice::index);
  });
}

inline bool is_valid(const Coverage& coverage) {
  const auto are_ranks = [](const std::vector<std::int32_t>& ranks) {
    return std::ranges::all_of(ranks, is_rank);
  };
  return is_up_to(coverage.world_size, kMaxWorldSize) && is_up_to(coverage.rank_count, kMaxWorldSize) &&
         are_ranks(coverage.missing) && are_ranks(coverage.damaged) &&
         (!coverage.mismatch || (!coverage.mismatch->ranks.empty() && are_ranks(coverage.mismatch->ranks)));
}

inline bool is_valid(const StepSummary& step) {
  return step.sequence <= kMaxSequence && step.gap_before < step.sequence && is_step(step.step) &&
         is_time(step.time_ns) &&
         std::ranges::all_of(
             step.damage, [](const Damage& each) { return is_valid(each); }) &&
         (!step.ranks.coverage || is_valid(*step.ranks.coverage));
}

}  // namespace monitor::model
