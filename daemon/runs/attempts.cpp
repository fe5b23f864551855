#include "daemon/runs/attempts.hpp"

#include <algorithm>
#include <set>

#include "libmonitor/query/json.hpp"

namespace monitor::daemon {

query::RunRow join(std::span<const query::RunRow> attempts) {
  query::RunRow run = attempts.back();
  run.id = attempts.front().id;
  run.started_ns = attempts.front().started_ns;
  for (const query::RunRow& earlier : attempts.first(attempts.size() - 1)) {
    run.steps += earlier.steps;
    run.gap_steps += earlier.gap_steps;
    run.warnings += earlier.warnings;
    run.criticals += earlier.criticals;
    run.first_step = std::min(run.first_step, earlier.first_step);
    run.last_step = std::max(run.last_step, earlier.last_step);
  }
  for (const query::RunRow& row : attempts) {
    run.attempts.push_back({row.attempt, row.id, row.state, row.ending, row.steps, row.first_step,
                            row.last_step, row.host, row.started_ns, row.updated_ns});
  }
  return run;
}

Fit fit_of(const query::RunRow& run, const model::RunInfo& process, std::int64_t first_step) {
  if (!run.first_step || !run.last_step || run.rank != process.rank ||
      !query::reads_alike(run.name, process.name)) {
    return Fit::none;
  }
  // A launcher's restart is the same run even without a checkpoint.
  if (process.attempt > run.attempt && query::reads_alike(run.job, process.job)) return Fit::seamless;
  // Fresh runs count from 0 or 1. One that begins where the run began keeps nothing of it.
  if (first_step <= 1 || first_step <= *run.first_step) return Fit::none;
  return first_step - 1 <= *run.last_step ? Fit::seamless : Fit::after_a_gap;
}

bool is_same_model(const std::vector<query::TensorName>& earlier, const model::Schema& schema) {
  if (earlier.empty()) return true;
  std::set<std::string_view> known;
  for (const query::TensorName& tensor : earlier) known.insert(tensor.name);
  const auto shared = std::ranges::count_if(
      schema.tensors, [&](const model::TensorInfo& tensor) { return known.contains(tensor.name); });
  return schema.tensors.empty() || 2 * shared > std::min(std::ssize(schema.tensors), std::ssize(known));
}

}  // namespace monitor::daemon
