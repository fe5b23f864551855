// The ranks of a job, side by side. Every other call shows them merged into one run.
#pragma once

#include "libmonitor/query/rows.hpp"

namespace monitor::query {

struct RankRow {
  std::int32_t rank = 0;
  std::optional<RunState> state;  // empty for a rank that no daemon has seen, which then has nothing else
  std::optional<Ending> ending;
  std::string id;  // as its trainer knows it
  std::string host;
  std::int64_t pid = 0;
  std::string device;  // "cpu", or "GPU-" and the UUID
  std::uint64_t steps = 0;
  std::optional<std::int64_t> last_step;
  std::int64_t updated_ns = 0;
  // Norms and non-finite steps are the rank's own: of its gradients before the all-reduce if those are
  // scanned, and otherwise of the shards and replicas that it holds. Where it has no bucket, it has no
  // record.
  bool is_before_reduce = false;
  std::vector<Bucket> buckets;
};

// Of one attempt, by default the last. All ranks' buckets have one width and the same bounds.
struct RankSeries {
  std::uint64_t width = 1;
  std::vector<RankRow> ranks;  // every rank of the job, rising; one for a run of one process
};

// One process's history file, as daemons tell each other of it.
struct FileRow {
  RunRow row;
  std::string run_id;  // the file's own, or that of the first attempt that it continues
};

}  // namespace monitor::query
