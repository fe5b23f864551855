// Which files are attempts of one run. Each process writes a file of its own, since the attempt before may
// have run on another host, and a later attempt's file names the run that it resumes.
#pragma once

#include <span>

#include "libmonitor/query/trends.hpp"

namespace monitor::daemon {

// The run that a new process continues.
struct Resumed {
  std::string run_id;
  std::int32_t attempt = 0;  // the new one's number
  model::StepSummary last_step;
};

// One row from those of a run's files, oldest first: the first one's id, the last one's state, and the sums.
query::RunRow join(std::span<const query::RunRow> attempts);

// How well a process that begins at `first_step` fits as the next attempt of `run`.
enum class Fit : std::uint8_t { none, after_a_gap, seamless };
Fit fit_of(const query::RunRow& run, const model::RunInfo& process, std::int64_t first_step);

// Scripts are often named alike, and then only their tensors tell two models apart.
bool is_same_model(const std::vector<query::TensorName>& earlier, const model::Schema& schema);

}  // namespace monitor::daemon
