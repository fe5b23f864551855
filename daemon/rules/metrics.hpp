// The figures that rules can watch beyond model/metrics.hpp. All are NaN where the figure does not exist.
#pragma once

#include <limits>

#include "libmonitor/model/baseline.hpp"
#include "libmonitor/model/metrics.hpp"
#include "libmonitor/model/summary.hpp"

namespace monitor::daemon {

inline constexpr double kNoFigure = std::numeric_limits<double>::quiet_NaN();

// A bool for plain data, which is stored as its bytes: whatever a file holds there is a value.
class Flag {
 public:
  Flag(bool is_set = false) : byte_(is_set ? 1 : 0) {}
  operator bool() const { return byte_ != 0; }

 private:
  std::uint8_t byte_;
};

// How much of what a run has learned it has lost again, by its smoothed loss.
class Progress {
 public:
  void add(double loss);
  [[nodiscard]] double lost() const;

 private:
  static constexpr std::uint32_t kSmoothingSteps = 16;

  model::Baseline smooth_{kSmoothingSteps};
  double first_ = kNoFigure;
  double best_ = std::numeric_limits<double>::infinity();
  double noise_at_best_ = 0;
  Flag was_negative_;
};

// What step figures need of a run's past, up to and including the current step. Plain data.
struct Past {
  void add(const model::StepSummary& step);

  std::uint64_t steps = 0;
  std::int64_t step = 0;
  std::int64_t time_ns = 0;
  double pause_s = kNoFigure;  // before this step
  double longest_pause_s = 0;
  double scale = kNoFigure;
  double scale_change = kNoFigure;
  double highest_scale = 0;
  double clean_scale = 0;       // the last at which every gradient was finite
  double bad_step = kNoFigure;  // 1 or 0, or none for an overflow at a scale that has yet to prove itself
  std::uint64_t bad_steps = 0;  // a bit for each of the last 64
  std::uint64_t most_gradients = 0;
  Flag has_grown;  // this step has many more gradients than any before, as after unfreezing
  Progress progress;
};

// How long a trainer has sent no step, and for how much of that time, up to now, it has not run at all.
struct Silence {
  double idle_s = kNoFigure;
  double blocked_s = kNoFigure;
};

// When a figure can be read.
enum class Moment : std::uint8_t { step, silence, end };

// What an alert on a step's figure points at.
enum class Blame : std::uint8_t {
  nothing,
  damaged_tensor,
  largest_gradient,
  ending,
  origin,
  outlier,
  mismatch,
  missing
};

// Only the parts of the metric's moment are set.
struct StepFacts {
  const Past& past;
  const model::StepRecord* record = nullptr;
  const model::StepSummary* step = nullptr;
  Silence silence;
  const model::RunEnd* end = nullptr;
};

// A phrase with a value in it ends with "{}". One without says it all, and is for a figure that is 1 or 0.
struct StepMetric {
  std::string_view name;
  double (*read)(const StepFacts&);
  std::string_view phrase;
  Blame blame = Blame::nothing;
  Moment moment = Moment::step;
};

// A tensor's figure that takes more than the tensor's own scan, or that only rules have a use for.
struct PlacedMetric {
  std::string_view name;
  double (*read)(const model::StepRecord&, std::size_t place);  // of a tensor that has values
  double when_absent = kNoFigure;
  std::string_view phrase;  // follows the tensor's name, for a figure that is 1 or 0
};

// The metric `scalar.NAME` is the trainer's scalar NAME.
inline constexpr std::string_view kScalarPrefix = "scalar.";

std::span<const StepMetric> step_metrics();
std::span<const PlacedMetric> placed_metrics();

}  // namespace monitor::daemon
