// Reductions on the host. Their bits do not depend on the number of threads.
#pragma once

#include "kernels/core/reduction.hpp"
#include "kernels/core/statistics.hpp"

namespace monitor::kernels::cpu::reduce {

// Goal is ExtremeGoal or StatisticsGoal. `threads` is as in a Context.
template <typename Goal>
void run(const Reduction& reduction, const Goal& goal, int threads);

// Of partials laid out as [part][result].
void merge_partials(const Statistics* partials, std::uint64_t part_count, std::uint64_t result_count,
                    const StatisticsGoal& goal, int threads);

}  // namespace monitor::kernels::cpu::reduce
