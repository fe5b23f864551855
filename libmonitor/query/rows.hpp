// What readers ask and what the daemon answers. A field's name is its JSON key. Figures are unscaled.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "kernels/core/figures.hpp"
#include "kernels/core/histogram.hpp"
#include "libmonitor/model/events.hpp"
#include "libmonitor/model/rule.hpp"
#include "libmonitor/model/summary.hpp"

namespace monitor::query {

using model::Alert;
using model::Decision;
using model::Ending;
using model::name_of;
using model::Rule;
using model::Scalar;
using model::ScaleDecision;
using model::Severity;

// `damaged` is a history file that cannot be read.
enum class RunState : std::uint8_t { running, stalled, finished, died, damaged };

constexpr auto names_of(RunState) { return std::array{"running", "stalled", "finished", "died", "damaged"}; }

// One process's stretch of a run. A run that was never resumed has one.
struct AttemptRow {
  std::int32_t attempt = 0;
  std::string id;  // as its trainer knows it
  RunState state = RunState::running;
  std::optional<Ending> ending;
  std::uint64_t steps = 0;
  std::optional<std::int64_t> first_step;
  std::optional<std::int64_t> last_step;
  std::string host;
  std::int64_t started_ns = 0;
  std::int64_t updated_ns = 0;
};

// The id and the start are the first attempt's, steps and counts cover all, and the rest is the last one's.
struct RunRow {
  std::string id;
  std::string name;
  RunState state = RunState::running;
  std::uint64_t steps = 0;                 // recorded; grows whenever there is something new to read
  std::uint64_t gap_steps = 0;             // lost
  std::optional<std::int64_t> first_step;  // the lowest and highest step numbers
  std::optional<std::int64_t> last_step;
  std::uint64_t warnings = 0;
  std::uint64_t criticals = 0;
  std::string job;
  std::int32_t attempt = 0;
  std::int32_t rank = 0;
  std::string host;
  std::int64_t pid = 0;
  std::string command;
  std::int64_t started_ns = 0;
  std::int64_t updated_ns = 0;         // when the last step was stored
  std::optional<std::string> problem;  // why it is damaged
  std::optional<std::string> slurm_job;
  std::optional<Ending> ending;      // empty while the run is open
  std::optional<std::string> error;  // such as a traceback
  std::vector<AttemptRow> attempts;  // oldest first
  std::int32_t world_size = 1;
  std::int32_t rank_count = 1;  // how many of those ranks have been seen
  std::int32_t restarts = 0;    // the attempt as the launcher counts it
  std::string device;  // for a job, as in RankRow; these and `host`, `pid` and `rank` are its lowest rank's
  bool is_before_reduce = false;
};

// Step numbers, both ends included.
struct StepRange {
  std::int64_t from = std::numeric_limits<std::int64_t>::min();
  std::int64_t to = std::numeric_limits<std::int64_t>::max();
  std::optional<std::int32_t> attempt;  // default: all
};

// Whether a step's per-tensor figures are stored, were thinned by retention, or never reached the daemon.
enum class Detail : std::uint8_t { whole, thinned, dropped };

constexpr auto names_of(Detail) { return std::array{"whole", "thinned", "dropped"}; }

struct StepRow {
  std::int64_t step = 0;
  std::optional<double> loss;  // may be NaN or infinite
  std::optional<double> loss_scale;
  std::optional<double> grad_norm;  // empty when an element is not finite or there is no gradient
  std::uint64_t non_finite_count = 0;
  std::optional<bool> skipped;  // empty when the trainer has not told
  std::string placement;
  std::string placement_reason;
  std::uint64_t gap_before = 0;  // steps lost between the previous row and this one
  Detail detail = Detail::whole;
  std::uint64_t sequence = 0;
  std::int64_t time_ns = 0;
  std::vector<Scalar> scalars;
  bool loss_inferred = false;
  bool spiked = false;  // skipped for its norm
  std::int32_t attempt = 0;
  bool complete = true;                  // false when the figures lack some rank
  std::optional<model::Coverage> ranks;  // for a job
};

inline constexpr std::uint64_t kMaxStepRows = 10'000;

// Steps in the order they were recorded. The next page is `after` the last row's sequence.
struct StepsQuery {
  StepRange range;
  std::uint64_t after = 0;
  std::uint64_t limit = kMaxStepRows;
};

// The least and greatest finite value.
struct Extent {
  double min = 0;
  double max = 0;
};

struct Bucket {
  std::int64_t first_step = 0;  // the lowest and highest step in it
  std::int64_t last_step = 0;
  std::uint64_t steps = 0;  // recorded
  std::optional<Extent> loss;
  std::optional<Extent> grad_norm;
  std::optional<Extent> loss_scale;
  std::uint64_t non_finite_steps = 0;       // with a non-finite gradient
  std::uint64_t non_finite_loss_steps = 0;  // with a NaN or infinite loss
  std::uint64_t skipped_steps = 0;
  std::uint64_t absent_steps = 0;  // with no gradient at all
  std::uint64_t gap_steps = 0;     // a gap is counted at the step number just before the next recorded one
  std::uint64_t incomplete_steps = 0;  // that lack some rank
};

inline constexpr std::uint64_t kMaxBuckets = 4096;

// Buckets are `width` steps wide, a power of two, and start at multiples of it, so they keep still while a
// run grows or a plot pans. The outer two may reach past the range. Empty ones are left out.
struct Series {
  std::uint64_t width = 1;
  std::vector<Bucket> buckets;  // rising
};

// An absent tensor has no counts, figures or histogram.
struct TensorRow {
  std::string name;
  std::vector<std::int64_t> shape;
  std::string dtype;
  std::string kind;
  bool absent = false;
  std::int64_t step = 0;
  std::optional<std::uint64_t> count, nan_count, pos_inf_count, neg_inf_count, zero_count, subnormal_count;
  kernels::Figures figures;                     // in JSON its fields are the row's own
  std::optional<kernels::Histogram> histogram;  // empty when not asked for, or dropped
  std::vector<std::int64_t> global_shape;       // these two are empty for a whole tensor
  std::vector<std::int64_t> shard_offset;
  bool complete = true;  // false when the step lacks some rank
  std::int32_t attempt = 0;
};

struct TensorsQuery {
  std::optional<std::int64_t> step;  // default: the latest with detail
  std::optional<std::string> name;   // only this tensor
  bool histograms = true;
  std::optional<std::int32_t> attempt;  // default: the last that has the step
  bool pooled = false;                  // one histogram of all gradients, which is far smaller than their own
};

struct StepTensors {
  std::optional<std::int64_t> step;  // empty when no such step is recorded
  Detail detail = Detail::whole;
  std::optional<std::int64_t> nearest_whole_step;  // set when this step has no detail and another has
  std::optional<double> loss_scale;
  std::vector<TensorRow> tensors;
  std::int32_t attempt = 0;
  kernels::Histogram pooled;  // empty unless asked for
};

struct WorkerRow {
  std::int64_t pid = 0;
  std::string device;
};

// A connected run. Its placement is that of its last step, and empty before the first.
struct ConnectionRow {
  std::string id;
  std::string name;
  std::optional<std::string> placement;
  std::optional<std::string> reason;
};

struct Status {
  std::int64_t pid = 0;
  std::string host;
  std::string version;
  std::string history;
  std::string log;
  std::vector<WorkerRow> workers;
  std::vector<ConnectionRow> runs;
};

}  // namespace monitor::query
