// A process's own facts, as the daemon gets them and as its row shows them.
#pragma once

#include "libmonitor/model/record.hpp"
#include "libmonitor/query/rows.hpp"

namespace monitor::query {

template <class To, class From>
To with_facts_of(const From& run) {
  return {.id = run.id,
          .name = run.name,
          .job = run.job,
          .attempt = run.attempt,
          .rank = run.rank,
          .host = run.host,
          .pid = run.pid,
          .command = run.command,
          .started_ns = run.started_ns,
          .slurm_job = run.slurm_job,
          .world_size = run.world_size};
}

inline RunRow first_row_of(const model::RunInfo& run) { return with_facts_of<RunRow>(run); }
inline model::RunInfo info_of(const RunRow& row) { return with_facts_of<model::RunInfo>(row); }

}  // namespace monitor::query
