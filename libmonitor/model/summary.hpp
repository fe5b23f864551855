// The part of a step that is kept for ever: everything but its per-tensor detail.
#pragma once

#include "libmonitor/model/record.hpp"

namespace monitor::model {

struct Scalar {
  std::string name;
  double value = 0;
};

struct StepSummary {
  std::uint64_t sequence = 0;
  std::uint64_t gap_before = 0;  // steps lost since the previous record
  std::int64_t step = 0;
  std::int64_t time_ns = 0;
  Placement placement = Placement::daemon;
  bool has_detail = false;
  std::optional<double> loss;
  std::optional<double> scale_before;
  std::optional<double> scale_after;
  std::optional<bool> skipped;
  StepMarks marks;
  std::uint64_t clean_steps = 0;  // in a row at this scale, this one included
  kernels::Totals totals;
  std::optional<std::string> bad_tensor;  // the name for totals.first_bad_tensor, unless the schema was lost
  std::vector<std::int64_t> bad_coordinates;
  std::vector<Damage> damage;
  std::uint64_t bad_steps = 0;        // with a non-finite gradient, in a row, this one included
  std::optional<double> clean_scale;  // of the latest step that had none
  double largest_gradient = 0;        // the greatest finite magnitude, as stored; 0 without detail
  std::vector<Scalar> scalars;
  RankFacts ranks;
};

// Before a run's first step, `previous` is a default summary.
StepSummary summarize(const StepRecord& record, const StepSummary& previous);

// Unscaled. Empty when an element is not finite or there is no gradient.
std::optional<double> grad_norm_of(const StepSummary& step);

// What divides the stored values of a tensor: only gradients carry the loss scale.
double divisor_for(const TensorInfo& tensor, std::optional<double> loss_scale);

// How many elements are not finite and where the first one is, for a step that has some.
std::string describe_damage(const StepSummary& step);

}  // namespace monitor::model
