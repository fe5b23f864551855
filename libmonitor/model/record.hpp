// A run and its steps, as the daemon receives, judges and stores them.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/core/tensor_scan.hpp"
#include "libmonitor/model/damage.hpp"
#include "libmonitor/model/placement.hpp"
#include "libmonitor/model/rank_facts.hpp"
#include "libmonitor/model/schema.hpp"

namespace monitor::model {

// One process's part of a job. With a step number, job, attempt and rank are the key of a record.
struct RunInfo {
  std::string id;  // 16 lower-case hexadecimal digits, drawn by the client
  std::string name;
  std::string job;
  std::int32_t attempt = 0;
  std::int32_t rank = 0;
  std::string host;
  std::int64_t pid = 0;
  std::string command;
  std::int64_t started_ns = 0;  // since 1970, as all times are
  std::optional<std::string> slurm_job;
  std::int32_t world_size = 1;
};

// The first three are the values of monitor_ending.
enum class Ending : std::uint8_t { finished, interrupted, exception, vanished };

constexpr auto names_of(Ending) { return std::array{"finished", "interrupted", "exception", "vanished"}; }

struct RunEnd {
  Ending ending = Ending::finished;
  std::optional<std::string> error;  // the trainer's own words: any bytes
};

// What a step's figures do not show.
struct StepMarks {
  bool loss_inferred = false;
  bool spiked = false;   // skipped for its norm
  bool gave_up = false;  // the scaler has met an overflow at its floor
};

using TensorResult = kernels::TensorScan;

// Holds the stored values' partials; unscale.hpp turns them into figures.
struct StepRecord {
  std::uint64_t sequence = 0;  // counts the run's steps from 1; a jump is a gap
  std::int64_t step = 0;       // the trainer's number, which may repeat or go back
  std::int64_t time_ns = 0;
  Placement placement = Placement::daemon;
  std::optional<double> loss;  // may be NaN or infinite, like the scalars
  std::optional<double> scale_before;
  std::optional<double> scale_after;  // known only when the library's scaler decided
  std::optional<bool> skipped;        // known then, and when the trainer says that it skips overflows
  StepMarks marks;
  kernels::Totals totals;                // of the gradients
  std::shared_ptr<const Schema> schema;  // never null, but empty when a full ring dropped it
  std::vector<double> scalars;           // one for each of schema->scalar_names
  std::vector<TensorResult> tensors;     // one for each of schema->tensors, or none when detail was dropped
  std::vector<Damage> damage;            // of the few tensors that the scan searched, the most telling first
  RankFacts ranks;
};

}  // namespace monitor::model
