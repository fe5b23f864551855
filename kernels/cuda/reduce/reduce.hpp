// Reductions on the current device. Each queues one or two kernels on the context's stream.
#pragma once

#include <cstddef>

#include "kernels/core/context.hpp"
#include "kernels/core/reduction.hpp"
#include "kernels/core/statistics.hpp"
#include "kernels/cuda/reduce/plan.hpp"

namespace monitor::kernels::cuda::reduce {

template <typename Partial>
std::size_t scratch_bytes(const Plan& plan) {
  return plan.parts == 1 ? 0 : plan.parts * plan.result_count * sizeof(Partial);
}

// Goal is ExtremeGoal, SpreadGoal or StatisticsGoal.
template <typename Goal>
void run(const Plan& plan, DType dtype, const Goal& goal, const Context& context);

// Of partials laid out as [part][result].
void merge_partials(const Statistics* partials, std::uint64_t part_count, std::uint64_t result_count,
                    const StatisticsGoal& goal, const Context& context);

}  // namespace monitor::kernels::cuda::reduce
