// Reads a rank's file, in this daemon's folder or through another daemon.
#pragma once

#include "daemon/history/reader.hpp"
#include "daemon/jobs/launches.hpp"
#include "daemon/runs/runs.hpp"
#include "libmonitor/model/merge.hpp"

namespace monitor::daemon {

// In place of a run, this and a file's id name that file alone.
inline constexpr std::string_view kFilePrefix = "file:";

inline constexpr std::uint64_t kMostBatchBytes = std::uint64_t{64} << 20;

struct BatchQuery {
  std::uint64_t after = 0;  // a sequence number
  std::uint64_t skipped_alerts = 0;
  std::uint64_t bytes = 0;  // it ends with the step that passes this size; 0 for the config and scale instead
  query::StepRange detailed;   // other steps come without their tensors, and it ends with the last of these
  bool only_detailed = false;  // no other steps come
  bool lists_blocks = false;
};

struct Batch {
  std::vector<model::RankStep> steps;
  std::vector<model::Alert> alerts;
  std::string config;
  std::optional<double> earlier_scale;  // of the attempt before, if this one began with another
  std::vector<history::WholeSteps> blocks;
};

// Those of this daemon's folder, or else of the peers that answer. Throws when none does.
std::vector<Member> list_files(Runs& runs, const std::vector<std::string>& peers);

Batch read_batch(Runs& runs, const Member& member, const BatchQuery& query);

// A batch for each member, read on so many threads, or for 0 on all cores.
std::vector<Batch> read_batches(Runs& runs, std::span<const std::pair<const Member*, BatchQuery>> wanted,
                                int threads);

// One step's tensors, merged straight from the ranks' files. Empty unless all that have the step have kept
// them.
std::optional<query::StepTensors> merge_tensors(Runs& runs, const Launch& launch, std::int64_t step,
                                                const query::TensorsQuery& query);

// The answer to another daemon's read_batch().
std::string encode(const Batch& batch);

query::RankSeries read_ranks(Runs& runs, const Launch& launch, query::StepRange range, std::uint64_t buckets);

}  // namespace monitor::daemon
