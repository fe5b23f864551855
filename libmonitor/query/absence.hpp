// Why a question about a step has no answer, in the same words from the daemon and from a reader.
#pragma once

#include <algorithm>

#include "kernels/core/formatted.hpp"
#include "libmonitor/query/rows.hpp"

namespace monitor::query {

inline std::string why_no_attempt(const RunRow& run, std::int32_t attempt) {
  return formatted("run {} has no attempt {}: `monitorctl show` lists them", run.id, attempt);
}

inline std::string why_no_step(const RunRow& run, std::int64_t step, std::optional<std::int32_t> attempt) {
  const auto asked = std::ranges::find(run.attempts, attempt, &AttemptRow::attempt);
  if (attempt && asked == run.attempts.end()) return why_no_attempt(run, *attempt);
  const auto first = attempt ? asked->first_step : run.first_step;
  const auto last = attempt ? asked->last_step : run.last_step;
  return formatted("{}run {} has no record of step {}: {}{}",
                   attempt ? formatted("attempt {} of ", *attempt) : "", run.id, step,
                   first && last ? formatted("its steps go from {} to {}", *first, *last) : "it has no steps",
                   run.gap_steps > 0 ? formatted(", with {} lost", run.gap_steps) : "");
}

}  // namespace monitor::query
